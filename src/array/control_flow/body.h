#pragma once

// The subgraphs and conditions of control-flow operators.

#include "array/cached_op.h"
#include "ops/inference.h"

namespace emmex::control_flow {

/// A subgraph of a control-flow node, with the place of each of its variables among the node's
/// inputs.
class Body {
 public:
  Body(const Symbol& graph, const Shape& places, std::int64_t input_count,
       std::int64_t output_count);

  const std::vector<int>& places() const { return places_; }

  /// Null if it holds an opaque operator.
  const graph::Program* program() const { return function_.whole_program(); }

  /// Takes all of the node's inputs.
  std::vector<NDArray> operator()(const std::vector<NDArray>& inputs,
                                  const ops::OpaqueInputs& run) const;

  // Each completes what is known of the node's inputs and of the body's outputs.
  void infer(std::vector<Shape>& inputs, std::vector<Shape>& outputs) const;
  void infer(std::vector<DType>& inputs, std::vector<DType>& outputs) const;

 private:
  template <class T>
  std::vector<T> chosen(const std::vector<T>& inputs) const;
  template <class T>
  void take(const std::vector<T>& entries, std::vector<T>& inputs, std::vector<T>& outputs) const;

  CachedOp function_;
  std::vector<int> places_;
};

/// Waits for the only element.
bool is_true(const NDArray& condition);

}  // namespace emmex::control_flow
