// The public Executor, over a BoundGraph.

#include "emmex/executor.h"

#include <set>

#include "array/bound_graph.h"
#include "base/collections.h"
#include "base/error.h"

namespace emmex {
namespace {

template <class T>
ByName<T> each_array(const ByName<NDArray>& arrays, T (*property)(const NDArray&)) {
  ByName<T> result;
  for (const auto& [name, array] : arrays) {
    if (array.is_none()) fail("'{}' is bound to a handle to no array", name);
    result.emplace(name, property(array));
  }
  return result;
}

Context context_of(const ByName<NDArray>& arrays) {
  return arrays.empty() || arrays.begin()->second.is_none() ? cpu()
                                                            : arrays.begin()->second.context();
}

BoundGraph bind_by_name(const Symbol& symbol, const ByName<NDArray>& arrays,
                        const ByName<Gradient>& gradients) {
  const graph::NodeOrder order(symbol);
  std::vector<NDArray> ordered_arrays;
  std::vector<Gradient> ordered_gradients;
  std::set<std::string_view> names;
  for (const graph::Node* variable : order.variables()) {
    ordered_arrays.push_back(value_or(arrays, variable->name, {}));
    ordered_gradients.push_back(value_or(gradients, variable->name, {{}, GradReq::kNull}));
    if (!names.insert(variable->name).second &&
        ordered_gradients.back().request != GradReq::kNull) {
      fail("two variables are named '{}', so its gradient is ambiguous; use one Symbol for both",
           variable->name);
    }
  }
  for (const auto& [name, array] : arrays) {
    if (!names.contains(name)) fail("the symbol has no variable '{}'", name);
  }
  for (const auto& [name, gradient] : gradients) {
    if (!names.contains(name)) fail("there is a gradient for '{}', but no such variable", name);
  }
  return {symbol, {context_of(arrays)}, std::move(ordered_arrays), std::move(ordered_gradients)};
}

}  // namespace

struct Executor::State {
  BoundGraph graph;
  ByName<NDArray> arrays;
  ByName<Gradient> gradients;
  bool was_training = false;
};

Executor::Executor(const Symbol& symbol, ByName<NDArray> arrays, ByName<Gradient> gradients)
    : state_(new State{bind_by_name(symbol, arrays, gradients), std::move(arrays),
                       std::move(gradients)}) {}

Executor Executor::simple_bind(const Symbol& symbol, ByName<NDArray> given, GradReq request) {
  const Inferred<Shape> shapes = symbol.infer_shapes(
      each_array<Shape>(given, [](const NDArray& array) { return array.shape(); }));
  const Inferred<DType> types = symbol.infer_types(
      each_array<DType>(given, [](const NDArray& array) { return array.dtype(); }));
  const Context context = context_of(given);
  ByName<Gradient> gradients;
  for (std::size_t i = 0; const std::string& name : symbol.arguments()) {
    const auto zeros = [&] {
      return NDArray::zeros(shapes.arguments[i], types.arguments[i], context);
    };
    if (!given.contains(name)) {
      given.emplace(name, zeros());
      if (request != GradReq::kNull) gradients.emplace(name, Gradient{zeros(), request});
    }
    ++i;
  }
  for (std::size_t i = 0; const std::string& name : symbol.auxiliary_states()) {
    if (!given.contains(name)) {
      given.emplace(name,
                    NDArray::zeros(shapes.auxiliary_states[i], types.auxiliary_states[i], context));
    }
    ++i;
  }
  return {symbol, std::move(given), std::move(gradients)};
}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

const std::vector<NDArray>& Executor::forward(bool training) {
  state_->graph.forward(training);
  state_->was_training = training;
  return outputs();
}

void Executor::backward(const std::vector<NDArray>& head_gradients) {
  if (!state_->graph.has_gradients())
    fail("backward has nothing to compute: no gradient was bound");
  state_->graph.backward(head_gradients, state_->was_training);
}

const std::vector<NDArray>& Executor::outputs() const { return state_->graph.outputs(); }
const ByName<NDArray>& Executor::arrays() const { return state_->arrays; }
const ByName<Gradient>& Executor::gradients() const { return state_->gradients; }

}  // namespace emmex
