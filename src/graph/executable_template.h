#pragma once

// The first stage of compiling a Program: lowering, differentiation and the passes.

#include "graph/executable.h"
#include "plan/plan_template.h"

namespace emmex::graph {

/// A Program's PlanTemplates for a Signature whose dimensions may be symbolic. It is immutable, so
/// many threads may make Executables of it.
class ExecutableTemplate {
 public:
  ExecutableTemplate(const Program& program, const Signature& signature);

  std::shared_ptr<const Executable> for_sizes(const Sizes& sizes) const;
  /// For a Signature without symbolic dimensions.
  std::shared_ptr<const Executable> only_executable() &&;

  /// About how much memory it holds.
  std::size_t own_bytes() const;

 private:
  void compile_with_gradients(ir::Graph& graph, const Signature& signature, bool is_operator);

  std::shared_ptr<Executable::Wiring> wiring_;
  std::vector<ir::Type> output_types_;
  std::optional<plan::PlanTemplate> forward_;
  std::optional<plan::PlanTemplate> backward_;
};

}  // namespace emmex::graph
