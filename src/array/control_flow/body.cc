#include "array/control_flow/body.h"

#include "base/collections.h"
#include "base/error.h"
#include "graph/inference.h"

namespace emmex::control_flow {

Body::Body(const Symbol& graph, const Shape& places, std::int64_t input_count,
           std::int64_t output_count)
    : function_(graph) {
  if (graph.output_count() != output_count)
    fail("a subgraph must have {} outputs, but has {}", output_count, graph.output_count());
  const std::int64_t variable_count = std::ssize(function_.order().variables());
  if (places.rank() != variable_count)
    fail("a subgraph has {} variables, but {} are placed", variable_count, places.rank());
  for (const std::int64_t place : places) {
    if (place < 0 || place >= input_count)
      fail("a subgraph reads input {}, but there are {}", place, input_count);
    places_.push_back(static_cast<int>(place));
  }
}

template <class T>
std::vector<T> Body::chosen(const std::vector<T>& inputs) const {
  return map_to_vector(places_, [&](int place) { return inputs[place]; });
}

template <class T>
void Body::take(const std::vector<T>& entries, std::vector<T>& inputs,
                std::vector<T>& outputs) const {
  const graph::NodeOrder& order = function_.order();
  for (std::size_t i = 0; i < places_.size(); ++i)
    inputs[places_[i]] = entries[order.entry_id(*order.variables()[i], 0)];
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = entries[order.entry_id(function_.symbol().heads()[i])];
}

std::vector<NDArray> Body::operator()(const std::vector<NDArray>& inputs,
                                      const ops::OpaqueInputs& run) const {
  CachedOp::States states;
  return function_(chosen(inputs), {}, {.context = run.context, .training = run.training}, states);
}

void Body::infer(std::vector<Shape>& inputs, std::vector<Shape>& outputs) const {
  take(graph::infer_entry_shapes(function_.symbol(), function_.order(), chosen(inputs), outputs),
       inputs, outputs);
}

void Body::infer(std::vector<DType>& inputs, std::vector<DType>& outputs) const {
  take(graph::infer_entry_types(function_.order(), chosen(inputs), DType::kUnknown), inputs,
       outputs);
}

bool is_true(const NDArray& condition) {
  if (condition.size() != 1)
    fail("a condition must have one element, but is {}", condition.shape());
  return condition.item<bool>();
}

}  // namespace emmex::control_flow
