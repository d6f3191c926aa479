#include "passes/traced_checkpoint.h"

#include <algorithm>
#include <set>

#include "array/tracer/layer_scope.h"
#include "base/collections.h"
#include "base/error.h"
#include "emmex/autograd.h"
#include "emmex/ops/elementwise.h"
#include "graph/editing.h"
#include "graph/open_dimensions.h"
#include "io/formats/checkpoint.h"
#include "io/formats/listing.h"

namespace emmex::passes {
namespace {

using tracer::Proxies;
using tracer::Proxy;
using Shapes = std::vector<Shape>;

class Exporter {
 public:
  explicit Exporter(const TracedFunction& function) : function_(function) {
    for (const auto& [name, array] : function.inputs) {
      variables_.push_back(typed_variable(name, array.dtype()));
      taken_.insert(name);
    }
    for (const auto& [name, array] : function.weights) names_.try_emplace(&array.state(), name);
  }

  Checkpoint traced(const Shapes& shapes) const {
    const autograd::Scope no_tape(false, false);
    Proxies inputs;
    std::vector<std::pair<Symbol, Shape>> open_inputs;
    for (const auto& [name, example] : function_.inputs) {
      const Shape& shape = shapes[inputs.size()];
      open_inputs.emplace_back(variables_[inputs.size()], shape);
      inputs.push_back(Proxy::placeholder({example.dtype(), shape}));
    }
    const Proxies outputs = function_.trace(inputs);
    const tracer::Work work(outputs);
    const Symbol recorded = work.symbol();
    Checkpoint result;
    std::unordered_map<const graph::Node*, graph::Entry> replacements;
    const auto write_table = [&](ir::Value value) -> std::optional<Symbol> {
      const std::optional<NDArray> table = tracer::table_of(value);
      if (!table) return std::nullopt;
      Symbol variable = stored(Proxy::of(*table, true), result);
      replacements[variable.heads()[0].node.get()] = variable.heads()[0];
      return variable;
    };
    const Symbol graph = without_formulas(recorded, function_.types, open_inputs, write_table);
    const graph::NodeOrder before(recorded);
    const graph::NodeOrder after(graph);
    // What only a check reads is gone.
    const std::set<const graph::Node*> used(after.variables().begin(), after.variables().end());
    // These are read for their open dimensions.
    for (const Symbol& input : variables_)
      replacements[input.heads()[0].node.get()] = input.heads()[0];
    for (auto next = work.sources().begin(); const graph::Node* variable : before.variables()) {
      const Proxy& source = *next++;
      if (!used.contains(variable)) continue;
      const std::size_t input = std::ranges::find(inputs, source) - inputs.begin();
      const Symbol named = input < inputs.size() ? variables_[input] : stored(source, result);
      const bool is_cast = input < inputs.size() && held(source.type()).dtype != source.dtype();
      replacements[variable] = (is_cast ? op::cast(named, {DType::kFloat32}) : named).heads()[0];
    }
    std::vector<graph::Entry> heads = graph::substituted(graph, replacements).heads();
    for (std::size_t i = 0; i < heads.size(); ++i) {
      if (held(outputs[i].type()).dtype != outputs[i].dtype())
        heads[i] = op::cast(Symbol({heads[i]}), {DType::kBool}).heads()[0];
    }
    result.symbol = Symbol(heads);
    return result;
  }

  Checkpoint open(const std::vector<graph::OpenInput>& inputs) const {
    Checkpoint given = traced(map_to_vector(inputs, &graph::OpenInput::example));
    const auto is_fixed = [](const graph::OpenInput& x) {
      return x.batch_axis < 0 && x.shape.is_known();
    };
    if (std::ranges::all_of(inputs, is_fixed)) return given;
    Checkpoint result;
    with_open_shapes(inputs, [&](const graph::OpenShapes& open) { result = traced(open.shapes); });
    // Symbols stand for sizes from 2 on, and a model may treat 1 apart, as squeeze() does.
    if (output_shapes(result) != output_shapes(given))
      fail("the model treats the example's sizes unlike others; export it for fixed ones");
    return result;
  }

  // In a checkpoint, 0 is an unknown dimension.
  void state_shapes(const std::vector<graph::OpenInput>& inputs) const {
    for (auto variable = variables_.begin(); const graph::OpenInput& input : inputs) {
      Shape shape = held({DType::kFloat32, input.shape}).shape;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (axis == input.batch_axis || shape[axis] == kUnknownDimension) shape[axis] = 0;
      }
      variable++->heads()[0].node->attrs["__shape__"] = to_string(shape);
    }
  }

 private:
  ir::Type held(const ir::Type& type) const {
    return function_.types == graph::EntryTypes::kClassic ? graph::classic_type(type) : type;
  }

  Shapes output_shapes(const Checkpoint& graph) const {
    ByName<Shape> shapes = formats::shapes_of(graph.arrays);
    const std::vector<std::string> used = graph.symbol.arguments();
    for (const auto& [name, array] : function_.inputs) {
      if (std::ranges::count(used, name) > 0)
        shapes[name] = held({array.dtype(), array.shape()}).shape;
    }
    return graph.symbol.infer_shapes(shapes).outputs;
  }

  // Adds the source's array to the checkpoint, and returns its variable.
  Symbol stored(const Proxy& source, Checkpoint& checkpoint) const {
    const NDArray& array = source.slot().array;
    const auto known = names_.find(&array.state());
    std::string name =
        known != names_.end() ? known->second : text("constant{}", checkpoint.arrays.size());
    const auto is_weights = [&](const auto& weight) { return weight.name == name; };
    while (checkpoint.arrays.contains(name) || taken_.contains(name) ||
           (known == names_.end() && std::ranges::any_of(function_.weights, is_weights)))
      name += "_";
    const auto [dtype, shape] = held(source.type());
    const bool is_changed = dtype != array.dtype() || shape != array.shape();
    checkpoint.arrays[name] = is_changed ? array.as_type(dtype).view(shape) : array;
    const Symbol variable = typed_variable(name, dtype);
    if (function_.types == graph::EntryTypes::kClassic)
      variable.heads()[0].node->attrs["__shape__"] = to_string(shape);
    return variable;
  }

  const TracedFunction& function_;
  std::vector<Symbol> variables_;
  std::set<std::string> taken_;
  std::unordered_map<const NDArray::State*, std::string> names_;
};

std::vector<graph::OpenInput> open_inputs(const std::vector<Named<NDArray>>& examples,
                                          const CheckpointOptions& options) {
  const std::vector<std::string> names = map_to_vector(examples, &Named<NDArray>::name);
  for (const auto& [name, shape] : options.shapes) {
    if (std::ranges::count(names, name) == 0)
      fail("'{}' is none of the model's inputs: {}", name, formats::listing(names));
  }
  return map_to_vector(examples, [&](const Named<NDArray>& input) {
    const Shape example = input.value.shape();
    const Shape shape =
        options.shapes.contains(input.name) ? options.shapes.at(input.name) : example;
    if (!std::ranges::equal(shape, example,
                            [](auto a, auto b) { return a == b || a == kUnknownDimension; }))
      fail("'{}' is to be {}, but its example is {}", input.name, shape, example);
    const Shape first = examples[0].value.shape();
    const bool is_batched =
        options.dynamic_batch && first.rank() > 0 && example.rank() > 0 && example[0] == first[0];
    return graph::OpenInput{input.name, shape, is_batched ? 0 : -1, example};
  });
}

}  // namespace

Symbol typed_variable(const std::string& name, DType dtype) {
  return Symbol::variable(name, {{"__dtype__", std::to_string(static_cast<int>(dtype))}});
}

Checkpoint checkpoint_of(const TracedFunction& function, const CheckpointOptions& options) {
  const Exporter exporter(function);
  const std::vector<graph::OpenInput> inputs = open_inputs(function.inputs, options);
  Checkpoint result = exporter.open(inputs);
  if (function.types == graph::EntryTypes::kClassic) exporter.state_shapes(inputs);
  return result;
}

}  // namespace emmex::passes
