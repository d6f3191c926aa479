#include "c_api/support/predictor.h"

#include "array/binding.h"
#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "io/formats/checkpoint.h"
#include "io/formats/listing.h"

namespace emmex::c_api {
namespace {

BoundGraph bind_model(const Checkpoint& model, Context context, const ByName<Shape>& inputs,
                      const ByName<DType>& types) {
  std::vector<std::string> missing = formats::missing_parameters(model);
  std::erase_if(missing, [&](const std::string& name) { return inputs.contains(name); });
  if (!missing.empty()) fail("the parameters lack {}", formats::listing(missing));

  Binding binding = {.shapes = inputs, .types = types};
  for (const auto& [name, array] : model.arrays) {
    const auto shape = inputs.find(name);
    if (shape == inputs.end()) {
      const DType dtype = value_or(types, name, DType::kUnknown);
      binding.given[name] =
          array.to(context).as_type(dtype == DType::kUnknown ? array.dtype() : dtype);
    } else if (shape->second == array.shape()) {
      binding.given[name] =
          array.copy().to(context);  // An input that was saved, as a state may be.
    }
  }
  const graph::NodeOrder order(model.symbol);
  for (const graph::Node* variable : order.variables()) {
    if (inputs.contains(variable->name) && !variable->attrs.contains("__dtype__"))
      binding.types.emplace(variable->name, DType::kFloat32);
  }
  return allocate_and_bind(model.symbol, {context}, binding);
}

}  // namespace

Checkpoint read_model(const char* json, ByteView params,
                      const std::vector<std::string>& output_nodes) {
  Checkpoint model = {symbol_from_json(string_of(json, "symbol_json_str"))};
  if (!output_nodes.empty()) {
    const Symbol internals = model.symbol.internals();
    const auto output_of = [&](const auto& node) { return internals.output(node + "_output"); };
    model.symbol = Symbol::group(map_to_vector(output_nodes, output_of));
  }
  if (params.empty()) return model;
  try {
    model.arrays = formats::arrays_for(model.symbol, arrays_from_bytes(params));
  } catch (const Error& error) {
    rethrow_at("the parameters", error);
  }
  return model;
}

Predictor::Predictor(Checkpoint model, Context context, const ByName<Shape>& inputs,
                     ByName<DType> types)
    : model_(std::move(model)),
      types_(std::move(types)),
      graph_(bind_model(model_, context, inputs, types_)) {}

Predictor Predictor::reshaped(const ByName<Shape>& inputs) const {
  Predictor result(model_, graph_.placement().context, inputs, types_);
  result.graph_.share_plans_with(graph_);
  return result;
}

const NDArray& Predictor::input(std::string_view name) const {
  for (std::size_t i = 0; const graph::Node* variable : graph_.function().order().variables()) {
    if (variable->name == name) return graph_.arrays()[i];
    ++i;
  }
  fail("the model has no input '{}'", name);
}

const NDArray& Predictor::output(std::size_t index) const {
  if (index >= graph_.outputs().size())
    fail("output {} is out of range for a model of {} outputs", index, graph_.outputs().size());
  return graph_.outputs()[index];
}

}  // namespace emmex::c_api
