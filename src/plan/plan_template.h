#pragma once

// The first stage of compilation, which serves all sizes that pass its guards.

#include <functional>

#include "base/shape_env.h"
#include "plan/schedule.h"

namespace emmex::plan {

/// The passes that only make a Plan faster or smaller. Tests turn them off.
struct Passes {
  bool simplify = true;
  bool merge_matmuls = true;
  bool fold_epilogues = true;
  bool fuse = true;
  bool carry_layouts = true;
  bool hoist = true;
  bool chain_steps = true;
  bool reuse_memory = true;
  bool fuse_low_precision = true;
  bool fuse_layers = true;
};

/// How the profiler shows a Plan.
struct Role {
  /// One call of an operator is one event; a graph has an event for each step.
  bool is_operator = false;
  bool is_backward = false;
};

struct PlanOptions {
  /// Dense; row-major for the inputs past the end of the list.
  std::vector<backend::Layout> input_layouts{};
  /// The inputs that seldom change, so that what follows from them alone is worth keeping.
  std::vector<bool> fixed_inputs{};
  /// This many outputs at the end may have any dense layout; the others are row-major.
  std::size_t free_outputs = 0;
  Passes passes{};
  Role role{};
};

/// A kernel that each size needs anew.
struct OpenKernel {
  using Maker = std::function<std::shared_ptr<const backend::Kernel>(const Sizes&)>;

  Maker make;
  /// How the one for the hints wants each input packed.
  std::vector<std::string> formats;
  ir::Origin origin;
};

/// What depends on symbolic dimensions in a Schedule, whose own numbers are their hints.
struct OpenParts {
  /// Pairs of a slot and its size.
  std::vector<std::pair<int, Dim>> slot_bytes;
  /// By Operand::open_offset.
  Dims offsets_bytes;
  /// By Wiring::open_kernel. Equal steps, as of a model's equal layers, share one.
  std::vector<OpenKernel> kernels;
};

/// The layouts of each step's inputs.
using StepLayouts = std::vector<std::vector<backend::Layout>>;

/// A schedule, and what fills its kDerived slots.
struct Hoisted {
  Schedule schedule;
  std::shared_ptr<const std::vector<Derivation>> derivations;
};

/// A graph after the passes, with its layouts and with the kernels that no symbolic dimension
/// reaches. It is immutable, so many threads may make Plans of it.
struct PlanTemplate {
  /// A buffer can hold zeros or a copy lazily.
  enum class Shortcut { kNone, kZeros, kFirstInput };

  PlanTemplate(const ir::Graph& graph, const backend::Backend& backend, PlanOptions options = {});

  /// The second stage: compiles the open kernels, and places memory.
  Hoisted for_sizes(const Sizes& sizes) const;
  /// The same without a copy, for a template that has no open parts.
  Hoisted only_schedule() &&;

  const backend::Backend& backend;
  Passes passes;
  Role role;
  std::size_t input_count;
  /// What the only output is, if that.
  Shortcut shortcut = Shortcut::kNone;
  Hoisted for_hints;
  OpenParts open;
  std::vector<backend::Layout> output_layouts;

 private:
  Hoisted hoisted(Schedule schedule) const;
  Hoisted finished(Hoisted steps) const;

  // For sizes at which a kernel wants its inputs packed in another way, as when Winograd's method
  // starts to pay.
  Schedule unpacked_;
  StepLayouts step_inputs_;
  std::vector<bool> fixed_inputs_;
  bool packs_any_size_ = true;
};

}  // namespace emmex::plan
