#pragma once

// Building, differentiating and pruning the Loop primitive.

#include "ir/graph.h"

namespace emmex::ir {

/// The inputs of a Loop, or of one of its steps, which gets one item of each sequence.
struct LoopInputs {
  Values states{};
  Values sequences{};
  Values captured{};
};

/// The results of a step, or of a Loop, which stacks the rows along a new first axis.
struct LoopResults {
  Values states{};
  Values rows{};
};

struct LoopOptions {
  Dim count;
  bool is_reversed = false;
  Loop::Gate gate = Loop::Gate::kNone;
};

/// `step` is called once, with values of a new graph: it must read no others. A state keeps its
/// type from step to step. There must be an input.
LoopResults loop(const LoopInputs& inputs, const LoopOptions& options,
                 FunctionRef<LoopResults(const LoopInputs&)> step);

/// A node's inputs, or its body's, by their roles.
LoopInputs loop_inputs(const Loop& p, const Values& inputs);

/// Adds one step to the graph, with a selection by the gate in place of skipping it.
Values gated_step(const Loop& p, Graph& graph, const Values& inputs);

std::vector<Type> loop_types(const Loop& p, const Values& inputs);
/// A Loop in the other direction, which computes each step again from its states.
Values loop_gradients(const Loop& p, const Values& inputs, const Values& results,
                      const Values& gradients);

/// Adds the Loop without the states and rows that the wanted results don't need, and returns no
/// value for those.
Values pruned_loop(const Loop& p, const Values& inputs, std::vector<bool> is_wanted);

}  // namespace emmex::ir
