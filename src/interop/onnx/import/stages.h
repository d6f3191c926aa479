#pragma once

// Cuts a graph where a shape or a branch depends on data.

#include <set>

#include "interop/onnx/model.h"

namespace emmex::onnx {

/// Some of a graph's nodes, as a graph without initializers. Its inputs are in order of first use.
struct Stage {
  Graph graph;
  /// For each input, whether its elements may decide a shape.
  std::vector<bool> is_inspected;
  /// Whether it is one node that isn't compiled: it has to see its inputs' elements, or it joins
  /// many selections, whose sizes would never pass the same guards twice.
  bool is_eager = false;
};

/// The names that a graph reads from the graphs around it.
Names captured_by(const Graph& graph);

/// The stages, in an order in which they can run. Nodes share one if the same cuts lie before them,
/// so a new size after one cut leaves what comes after the others alone. `weights` are the names
/// that seldom change, with whether each is small enough to give a shape. The `isolated` nodes are
/// eager.
std::vector<Stage> stages_of(const Graph& graph, const ByName<bool>& weights,
                             const std::set<const Node*>& isolated);

}  // namespace emmex::onnx
