#include "array/custom.h"

#include <algorithm>

#include "array/families.h"
#include "array/sparse/parts.h"
#include "array/state.h"
#include "base/collections.h"
#include "base/function_ref.h"
#include "base/lru_cache.h"
#include "base/profiler.h"
#include "ops/registry.h"

namespace emmex::custom {
namespace {

using ops::Shapes;
using ops::Types;

LruCache<const Factory>& factories() {
  static auto* const instance = new LruCache<const Factory>(kUnbounded);
  return *instance;
}

struct Custom {
  std::string op_type{};
  std::shared_ptr<const Property> property{};
};

Custom read_options(const Attrs& attrs) {
  Attrs parameters = attrs;
  std::erase_if(parameters, [](const auto& attr) { return ops::is_annotation(attr.first); });
  const auto op_type = parameters.extract("op_type");
  if (op_type.empty()) fail("parameter 'op_type' is required");
  const std::shared_ptr<const Factory> factory = factories().find(op_type.mapped());
  if (factory == nullptr) {
    fail("no custom operator '{}' is registered; import the code that defines it first",
         op_type.mapped());
  }
  return {op_type.mapped(), (*factory)(parameters)};
}

std::vector<ops::Input> inputs_of(const Custom& p) {
  std::vector<ops::Input> inputs;
  for (const std::string& name : p.property->input_names) inputs.push_back({name});
  for (const std::string& name : p.property->state_names)
    inputs.push_back({name, ops::InputRole::kState});
  return inputs;
}

std::vector<ops::Output> outputs_of(const Custom& p) {
  if (p.property->output_names.empty()) fail("an operator needs at least one output");
  std::vector<ops::Output> outputs;
  for (const std::string& name : p.property->output_names) outputs.push_back({name});
  return outputs;
}

// A Property lists the states after the outputs, and the ports have them before.
template <class Ports, class T>
void ask(const Property& property, void (Property::*infer)(std::vector<T>&) const, Ports& ports) {
  ir::Axes order = ir::all_axes(ports.port_count());
  std::rotate(order.begin() + std::ssize(property.input_names), order.begin() + ports.input_count(),
              order.end());
  std::vector<T> values = map_to_vector(order, [&](int port) { return ports[port]; });
  (property.*infer)(values);
  for (std::size_t i = 0; i < order.size(); ++i) ports.unify(order[i], values[i]);
}

// Users' rules take their first input for granted.
void infer_shapes(const Custom& p, Shapes& s) {
  if (p.property->input_names.empty() || s[0].has_rank())
    ask(*p.property, &Property::infer_shapes, s);
}

void infer_types(const Custom& p, Types& t) {
  if (p.property->input_names.empty() || t[0] != DType::kUnknown)
    ask(*p.property, &Property::infer_types, t);
}

// The Property must outlive the Operator that it made.
struct Instance {
  std::shared_ptr<const Property> property;
  std::unique_ptr<Operator> op;
};

// The profiler counts the time in the user's code, and the operators that it calls, under its name.
void call_as(const std::string& name, FunctionRef<void()> pass) {
  if (!profiler::is_on(profiler::kImperative | profiler::kSymbolic)) return pass();
  const auto restore = [outer = std::exchange(profiler::custom_operator(), name)](
                           std::string* current) { *current = outer; };
  const std::unique_ptr<std::string, decltype(restore)> scope(&profiler::custom_operator(),
                                                              restore);
  const profiler::Span span("Custom Operator", name + "::pure_python");
  pass();
}

std::vector<NDArray> zero_gradients(const Property& property, const Arrays& arrays) {
  const std::vector<Storage> storages = std::ranges::any_of(arrays.inputs, sparse::is_sparse)
                                            ? property.gradient_storages(arrays)
                                            : std::vector(arrays.inputs.size(), Storage::kDense);
  std::vector<NDArray> zeros;
  zeros.reserve(arrays.inputs.size());
  for (const NDArray& input : arrays.inputs)
    zeros.push_back(
        sparse::zeros(storages[zeros.size()], input.shape(), input.dtype(), input.context()));
  return zeros;
}

std::vector<Storage> storages_of_outputs(const Property& property, std::vector<Storage> storages) {
  const auto first = std::ssize(property.input_names);
  storages.insert(storages.begin() + first, property.output_names.size(), Storage::kDense);
  property.infer_storages(storages);
  return {storages.begin() + first, storages.begin() + first + std::ssize(property.output_names)};
}

ops::OpaqueResult run(const Custom& p, ops::OpaqueInputs& in) {
  if (in.state == nullptr)
    in.state =
        std::make_shared<Instance>(Instance{p.property, p.property->create(in.context, in.arrays)});
  const auto instance = std::static_pointer_cast<Instance>(in.state);
  const auto first_state = in.arrays.begin() + std::ssize(p.property->input_names);
  Arrays arrays = {.inputs = {in.arrays.begin(), first_state},
                   .states = {first_state, in.arrays.end()}};
  const auto storages = storages_of_outputs(*p.property, map_to_vector(in.arrays, storage_of));
  ops::OpaqueResult result;
  for (const auto& [dtype, shape] : in.output_types) {
    if (!shape.is_known() || dtype == DType::kUnknown)
      fail("'{}' leaves the shape or dtype of an output unknown", p.op_type);
    arrays.outputs.push_back(
        sparse::zeros(storages[arrays.outputs.size()], shape, dtype, in.context));
    result.outputs.push_back(arrays.outputs.back().detach());
  }
  call_as(p.op_type, [&] { instance->op->forward(arrays, in.training); });
  result.backward = [instance, arrays, name = "_backward_" + p.op_type, wanted = in.wants_gradient](
                        const std::vector<NDArray>& arriving, bool training) {
    std::vector<NDArray> leaving = zero_gradients(*instance->property, arrays);
    call_as(name, [&] { instance->op->backward(arrays, arriving, leaving, wanted, training); });
    leaving.resize(wanted.size());
    return leaving;
  };
  // The backward pass may write the states.
  result.saved = arrays.inputs;
  result.saved.insert(result.saved.end(), arrays.outputs.begin(), arrays.outputs.end());
  return result;
}

}  // namespace

bool is_registered(const std::string& op_type) { return factories().find(op_type) != nullptr; }

bool is_custom(const ops::Call& call) { return *call.op->options_type == typeid(Custom); }

std::vector<Storage> output_storages(const ops::Call& call, std::vector<Storage> inputs) {
  return storages_of_outputs(*static_cast<const Custom*>(call.options.get())->property,
                             std::move(inputs));
}

void register_type(const std::string& op_type, Factory factory) {
  factories().insert(op_type, std::make_shared<const Factory>(std::move(factory)));
}

}  // namespace emmex::custom

void emmex::ops::add_custom_ops(Registry& ops) {
  using custom::Custom;
  ops.add(
      op::Function<Custom>("Custom"),
      {.aliases = {"_npi_Custom"},
       .doc = "Runs an operator that the program has registered; all other parameters go to that.",
       .list_inputs = custom::inputs_of,
       .outputs = custom::outputs_of,
       .params = {required(&Custom::op_type, "op_type", "The name under which it was registered.")},
       .read_options = custom::read_options,
       .infer = custom::infer_shapes,
       .types = custom::infer_types,
       .run = custom::run});
}
