#include "emmex/executor.h"

#include <array>

#include "array/state.h"
#include "base/error.h"
#include "graph/executable.h"
#include "graph/inference.h"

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

ByName<Shape> shapes_of(const ByName<NDArray>& arrays) {
  return each_array<Shape>(arrays, [](const NDArray& array) { return array.shape(); });
}

ByName<DType> types_of(const ByName<NDArray>& arrays) {
  return each_array<DType>(arrays, [](const NDArray& array) { return array.dtype(); });
}

Context context_of(const ByName<NDArray>& arrays) {
  return arrays.empty() ? cpu() : arrays.begin()->second.context();
}

void check_gradient(const std::string& name, const Gradient& gradient,
                    const ByName<NDArray>& arrays) {
  const auto bound = arrays.find(name);
  if (bound == arrays.end()) fail("there is a gradient for '{}', but no such variable", name);
  if (gradient.request == GradReq::kNull) return;
  if (gradient.array.is_none() || gradient.array.state().type != bound->second.state().type) {
    fail("the gradient of '{}' must be {} {}, as its array is", name, bound->second.dtype(),
         bound->second.shape());
  }
}

}  // namespace

struct Executor::State {
  graph::Program program;
  ByName<NDArray> arrays;
  ByName<Gradient> gradients;
  std::vector<NDArray> outputs{};

  graph::Signature signature{};
  graph::Regions inputs{};
  graph::Regions targets{};
  // By training mode, then by whether there is a backward pass; compiled on first use.
  std::array<std::array<std::shared_ptr<const graph::Executable>, 2>, 2> executables{};

  struct Pass {
    bool training;
    graph::LaunchValues values{};
    std::optional<graph::Regions> saved{};
  };
  std::optional<Pass> last_pass{};

  const graph::Executable& executable(bool training, bool with_backward) {
    auto& compiled = executables[training ? 1 : 0][with_backward ? 1 : 0];
    if (compiled == nullptr) {
      compiled = program.compile({signature.context, signature.inputs, training,
                                  with_backward ? signature.gradients : std::vector<GradReq>()});
    }
    return *compiled;
  }

  void run_forward(Pass& pass, bool with_backward) {
    graph::Regions saved =
        executable(pass.training, with_backward).forward(inputs, regions_of(outputs), pass.values);
    if (with_backward) pass.saved = std::move(saved);
  }
};

Executor::Executor(const Symbol& symbol, ByName<NDArray> arrays, ByName<Gradient> gradients)
    : state_(new State{graph::Program(symbol), std::move(arrays), std::move(gradients)}) {
  State& state = *state_;
  const ByName<Shape> shapes = shapes_of(state.arrays);
  for (const auto& [name, gradient] : state.gradients) check_gradient(name, gradient, state.arrays);
  state.signature.context = context_of(state.arrays);
  const graph::NodeOrder order(symbol);
  ByName<int> namesakes;
  for (const graph::Node* variable : order.variables()) {
    const auto bound = state.arrays.find(variable->name);
    if (bound == state.arrays.end()) fail("no array is bound to '{}'", variable->name);
    state.signature.inputs.push_back(bound->second.state().type);
    state.inputs.push_back(bound->second.state().region);

    const auto wanted = state.gradients.find(variable->name);
    const GradReq request =
        wanted == state.gradients.end() ? GradReq::kNull : wanted->second.request;
    state.signature.gradients.push_back(request);
    if (request == GradReq::kNull) continue;
    if (++namesakes[variable->name] > 1) {
      fail("two variables are named '{}', so its gradient is ambiguous; use one Symbol for both",
           variable->name);
    }
    state.targets.push_back(wanted->second.array.state().region);
  }
  const std::vector<Shape> output_shapes = symbol.infer_shapes(shapes).outputs;
  const std::vector<DType> output_types = symbol.infer_types(types_of(state.arrays)).outputs;
  for (std::size_t i = 0; i < output_shapes.size(); ++i) {
    state.outputs.push_back(
        NDArray::zeros(output_shapes[i], output_types[i], state.signature.context));
  }
}

Executor Executor::simple_bind(const Symbol& symbol, ByName<NDArray> given, GradReq request) {
  const Inferred<Shape> shapes = symbol.infer_shapes(shapes_of(given));
  const Inferred<DType> types = symbol.infer_types(types_of(given));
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
  state_->last_pass.reset();
  State::Pass pass = {training};
  state_->run_forward(pass, training && !state_->targets.empty());
  state_->last_pass = std::move(pass);
  return state_->outputs;
}

void Executor::backward(const std::vector<NDArray>& head_gradients) {
  State& state = *state_;
  if (state.targets.empty()) fail("backward has nothing to compute: no gradient was bound");
  if (!state.last_pass) fail("backward needs a forward pass before it");
  if (!head_gradients.empty() && head_gradients.size() != state.outputs.size()) {
    fail("there are {} outputs, but {} head gradients", state.outputs.size(),
         head_gradients.size());
  }
  const graph::Executable& executable = state.executable(state.last_pass->training, true);
  graph::Regions arriving(state.outputs.size());
  for (int i = 0; i < std::ssize(arriving); ++i) {
    const NDArray& output = state.outputs[i];
    if (!head_gradients.empty() && !head_gradients[i].is_none()) {
      if (head_gradients[i].state().type != output.state().type) {
        fail("output {} is {} {}, but its gradient is {} {}", i, output.dtype(), output.shape(),
             head_gradients[i].dtype(), head_gradients[i].shape());
      }
      arriving[i] = head_gradients[i].state().region;
    } else if (executable.reads_gradient_of(i)) {
      arriving[i] = NDArray::ones(output.shape(), output.dtype(), output.context()).state().region;
    }
  }
  // An inference pass keeps nothing for a backward pass, so it is run again to do so.
  if (!state.last_pass->saved) state.run_forward(*state.last_pass, true);
  executable.backward(*state.last_pass->saved, arriving, state.targets);
}

const std::vector<NDArray>& Executor::outputs() const { return state_->outputs; }
const ByName<NDArray>& Executor::arrays() const { return state_->arrays; }
const ByName<Gradient>& Executor::gradients() const { return state_->gradients; }

}  // namespace emmex
