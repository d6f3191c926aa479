#pragma once

// The compiler passes, in the order in which a Plan applies them, and the analyses that they share.
// Each pass has a file of its name.

#include <optional>

#include "backend/backend.h"
#include "base/rounding.h"
#include "engine/memory.h"
#include "ir/graph.h"
#include "plan/plan_template.h"

namespace emmex::plan {

using GraphPointer = std::unique_ptr<ir::Graph>;

/// Makes one Attention of its matmuls and softmax. Before differentiation, it also has each
/// Recurrent keep what its gradient needs. Null for a graph that has neither.
GraphPointer fuse_layers(const ir::Graph& graph, const backend::Backend& backend,
                         bool is_differentiated);

/// Expands or widens what the back end has no kernel for.
GraphPointer decompose(const ir::Graph& graph, const backend::Backend& backend);

/// Merges equal nodes and chains of views, folds constants, and drops the marks for gradients.
GraphPointer simplify(const ir::Graph& graph);

/// Makes one MatMul of a sum of skinny ones.
GraphPointer merge_matmuls(const ir::Graph& graph);

/// Moves a scale into fixed weights, and a bias, a residual and an activation into a MatMul or
/// Conv.
GraphPointer fold_epilogues(const ir::Graph& graph, const backend::Backend& backend,
                            const std::vector<bool>& fixed_inputs);

/// Turns a MatMul or Conv of widened bfloat16 into a LowPrecisionConv, and fuses into each
/// LowPrecisionConv the scales, biases, residual, clamps and casts that follow it. Null for a graph
/// without int8 or bfloat16 layers.
GraphPointer fuse_low_precision(const ir::Graph& graph, const backend::Backend& backend);

/// Groups elementwise ops and reductions into ir::Fused nodes.
GraphPointer fuse(const ir::Graph& graph, const backend::Backend& backend);

struct LayoutRequest {
  std::vector<backend::Layout> inputs;
  std::vector<bool> fixed_inputs;
  /// The outputs from this one on may have any dense layout; the others are row-major.
  std::size_t first_free_output = 0;
  Passes passes{};
};

struct LaidOut {
  Schedule schedule;
  StepLayouts step_inputs;
  OpenParts open;
  std::vector<backend::Layout> outputs;
};

/// Assigns each value a layout, turns views into strides and the other nodes into steps.
LaidOut choose_layouts(const ir::Graph& graph, const backend::Backend& backend,
                       const LayoutRequest& request);

/// For a step's description.
std::string words(const backend::Layout& layout);

/// Adds a step before each kernel that reads an input packed. Returns whether the steps serve all
/// sizes for which the kernels want the same formats.
bool pack_inputs(Schedule& schedule, const StepLayouts& step_inputs, const Sizes& sizes);
/// The format in which the kernel reads each input; empty for one that isn't packed.
std::vector<std::string> packed_formats(const backend::Kernel& kernel, std::size_t input_count);

// For ir::Loop, whose body is a PlanTemplate of its own.
backend::LayoutChoice loop_layouts(const ir::Node& node);
OpenKernel::Maker loop_kernel(const ir::Loop& p, const std::vector<backend::Layout>& inputs,
                              const backend::Backend& backend, const Passes& passes);

/// Takes the steps that read only fixed inputs out of the schedule; it reads their results from
/// kDerived slots.
std::vector<Derivation> hoist(Schedule& schedule, const std::vector<bool>& fixed_inputs);

/// Joins a step with the only reader of its result, where the back end has a kernel for both.
void chain_steps(Schedule& schedule, const backend::Backend& backend);

inline std::size_t aligned(std::size_t size_bytes) {
  return rounded_up(size_bytes, engine::kAlignmentBytes);
}

/// Assigns each kArena slot an offset. With `reuse`, slots that are never live together share
/// memory.
void place_memory(Schedule& schedule, bool reuse);

/// The values that depend on no inputs but the fixed ones, and on no symbolic dimension.
ir::ValueMap<bool> fixed_values(const ir::Graph& graph, const std::vector<bool>& fixed_inputs);

/// The origin "A + B", for a kernel that does the work of both.
ir::Origin joined(const ir::Origin& first, const ir::Origin& second);

/// Whether a node is a view of its first input, and so needs no kernel.
bool is_view(const ir::Node& node);

inline bool is_map(ir::Value x, ir::Opcode op) {
  return x.node().as<ir::Map>() != nullptr && x.node().as<ir::Map>()->op == op;
}

struct FoundActivation {
  ir::Activation activation;
  ir::Value source;
};

/// The activation whose ops end in this node, if nothing else reads its source or those ops.
std::optional<FoundActivation> activation_ending_in(const ir::Node& node,
                                                    const ir::ValueMap<int>& uses);

}  // namespace emmex::plan
