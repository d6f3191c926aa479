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

/// What depends on symbolic dimensions in a Schedule, whose own numbers are their hints.
struct OpenParts {
  /// Null where those sizes need a kernel that reads its inputs packed in another way.
  using KernelMaker = std::function<std::shared_ptr<const backend::Kernel>(const Sizes&)>;

  /// Pairs of a slot and its size.
  std::vector<std::pair<int, Dim>> slot_bytes;
  /// By Operand::open_offset.
  Dims offsets_bytes;
  /// By KernelStep::open_kernel. Equal steps, as of a model's equal layers, share one.
  std::vector<KernelMaker> kernels;
};

/// A graph after the passes, with its layouts and with the kernels that no symbolic dimension
/// reaches. It is immutable, so many threads may make Plans of it.
struct PlanTemplate {
  /// A buffer can hold zeros or a copy lazily.
  enum class Shortcut { kNone, kZeros, kFirstInput };

  PlanTemplate(const ir::Graph& graph, const backend::Backend& backend, PlanOptions options = {});

  /// The second stage: compiles the open kernels, and places memory. None as for a KernelMaker.
  std::optional<Schedule> schedule_for(const Sizes& sizes) const&;
  /// The same without a copy, for a template that has no open parts.
  Schedule only_schedule() &&;

  const backend::Backend& backend;
  Passes passes;
  Role role;
  std::size_t input_count;
  /// What the only output is, if that.
  Shortcut shortcut = Shortcut::kNone;
  Schedule schedule;
  OpenParts open;
  std::shared_ptr<const std::vector<Derivation>> derivations;
  std::vector<backend::Layout> output_layouts;
};

}  // namespace emmex::plan
