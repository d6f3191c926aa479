#pragma once

// Tracing a function or a module into a graph.

#include <functional>
#include <string>
#include <vector>

#include "emmex/module.h"

namespace emmex {

/// A graph with the types that it had for some inputs, to be looked at.
struct Graph {
  struct Value {
    /// Unique in the graph.
    int id = 0;
    std::string name;
    DType dtype = DType::kFloat32;
    Shape shape;

    /// Such as "float32(2, 3)".
    std::string type() const;
  };
  struct Node {
    /// An operator's name, or "Constant" for one of the checkpoint's arrays.
    std::string kind;
    Attrs attrs;
    std::vector<Value> inputs;
    std::vector<Value> outputs;
  };

  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// In an order in which they can run.
  std::vector<Node> nodes;
  /// The same graph, to be run or saved. Its variables without arrays are named as the inputs.
  Checkpoint checkpoint;
};

/// One line for each node.
std::string to_string(const Graph& graph);

using TracedFunction = std::function<std::vector<NDArray>(const std::vector<NDArray>& inputs)>;

/// Calls the function once, and returns the operators that led from its inputs to its results.
/// Whatever else those read is a constant, even if the function computed or drew it.
Graph trace_graph(const TracedFunction& function, const std::vector<NDArray>& examples);
/// Traces a function into a module in evaluation mode. It shares the constants: as parameters those
/// that have a gradient attached, and the others as buffers.
Module trace(const std::string& name, const TracedFunction& function,
             const std::vector<NDArray>& examples, const std::string& method = "forward");
/// The graph of a module's method; see Module::to_checkpoint.
Graph graph_of(const Module& module, const std::vector<Dynamic>& examples,
               const CheckpointOptions& options = {});

}  // namespace emmex
