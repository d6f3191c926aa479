#pragma once

// Runs a graph stage by stage. Most models are one stage, and each is a Program for all sizes.

#include <memory>

#include "interop/onnx/import/stages.h"

namespace emmex::onnx {

/// Many threads may run it.
class Runner {
 public:
  /// What a graph's nodes need besides their inputs.
  struct Context {
    std::shared_ptr<const Model> model;
    /// Those of the function that the graph is part of.
    Attributes attributes{};
    /// Of graphs and functions.
    int depth = 0;
    /// Whether the graph is a stage that failed as one Program.
    bool is_retry = false;
  };

  /// It takes an array for each of `inputs`, which are all the names that the nodes read and don't
  /// define. `weights` and `isolated` are as for stages_of.
  Runner(const Context& context, const Graph& graph, const Names& inputs,
         const ByName<bool>& weights, const std::set<const Node*>& isolated = {});

  /// Autograd records it like a list of operators.
  std::vector<NDArray> run(std::vector<NDArray> arrays) const;

  std::size_t stage_count() const { return calls_.size(); }

 private:
  class Step;

  struct Call {
    /// Twin stages share it.
    std::shared_ptr<const Step> step;
    std::vector<int> inputs;
    std::vector<NDArray> fillers;
    std::size_t first_output = 0;
    /// The arrays that nothing reads after it.
    std::vector<int> last_reads;
  };

  std::vector<Call> calls_;
  // Arrays are numbered: the inputs, and then each call's outputs.
  std::size_t array_count_ = 0;
  std::vector<int> outputs_;
};

}  // namespace emmex::onnx
