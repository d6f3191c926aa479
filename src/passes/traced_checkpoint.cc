#include "passes/traced_checkpoint.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "emmex/autograd.h"
#include "emmex/ops/elementwise.h"
#include "graph/editing.h"
#include "io/formats/checkpoint.h"
#include "passes/dynamic_batch.h"

namespace emmex::passes {
namespace {

using tracer::Proxies;
using tracer::Proxy;
using BatchSize = std::optional<std::int64_t>;

class Exporter {
 public:
  explicit Exporter(const TracedFunction& function) : function_(function) {
    for (const auto& [name, array] : function.inputs) {
      variables_.push_back(typed_variable(name, array.dtype()));
      taken_.insert(name);
    }
    for (const auto& [name, array] : function.weights) names_.try_emplace(&array.state(), name);
  }

  // Without a batch size, for that of the examples.
  Checkpoint traced(BatchSize batch_size = {}) const {
    const autograd::Scope no_tape(false, false);
    Proxies inputs;
    for (const auto& [name, example] : function_.inputs)
      inputs.push_back(Proxy::placeholder({example.dtype(), shape_for(example, batch_size)}));
    const Proxies outputs = function_.trace(inputs);
    const tracer::Work work(outputs);
    const Symbol recorded = work.symbol();
    const Symbol graph = without_formulas(recorded, function_.types);
    const graph::NodeOrder before(recorded);
    const graph::NodeOrder after(graph);
    // What only a check reads is gone.
    const std::set<const graph::Node*> used(after.variables().begin(), after.variables().end());
    Checkpoint result;
    std::unordered_map<const graph::Node*, graph::Entry> replacements;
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

  Checkpoint dynamic() const {
    const Checkpoint given = traced();
    std::vector<Checkpoint> probes;
    for (const std::int64_t size : kProbedBatchSizes) {
      try {
        probes.push_back(traced(size));
      } catch (const Error& error) {
        rethrow_at(text("for a batch of {} rather than the example's", size), error);
      }
    }
    Checkpoint result =
        with_dynamic_batch(probes, shapes_of(probes[0], kProbedBatchSizes[0]), variables_[0]);
    const auto output_shapes = [&](const Checkpoint& graph) {
      return graph.symbol.infer_shapes(shapes_of(graph, std::nullopt)).outputs;
    };
    if (output_shapes(result) != output_shapes(given))
      fail("the model treats the example's batch size unlike others; export it for a fixed one");
    return result;
  }

  void state_input_shapes(BatchSize batch_size) const {
    for (auto variable = variables_.begin(); const auto& [name, example] : function_.inputs) {
      const Shape shape = held({example.dtype(), shape_for(example, batch_size)}).shape;
      variable++->heads()[0].node->attrs["__shape__"] = to_string(shape);
    }
  }

 private:
  ir::Type held(const ir::Type& type) const {
    return function_.types == graph::EntryTypes::kClassic ? graph::classic_type(type) : type;
  }

  Shape shape_for(const NDArray& input, BatchSize batch_size) const {
    const Shape& shape = input.shape();
    return batch_size && shape.rank() > 0 && shape[0] == function_.inputs[0].value.shape()[0]
               ? shape.with(0, *batch_size)
               : shape;
  }

  ByName<Shape> shapes_of(const Checkpoint& graph, BatchSize batch_size) const {
    ByName<Shape> shapes = formats::shapes_of(graph.arrays);
    const std::vector<std::string> used = graph.symbol.arguments();
    for (const auto& [name, array] : function_.inputs) {
      if (std::ranges::count(used, name) > 0)
        shapes[name] = held({array.dtype(), shape_for(array, batch_size)}).shape;
    }
    return shapes;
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

}  // namespace

Symbol typed_variable(const std::string& name, DType dtype) {
  return Symbol::variable(name, {{"__dtype__", std::to_string(static_cast<int>(dtype))}});
}

Checkpoint checkpoint_of(const TracedFunction& function, bool dynamic_batch) {
  const Exporter exporter(function);
  const bool is_dynamic =
      dynamic_batch && !function.inputs.empty() && function.inputs[0].value.shape().rank() > 0;
  Checkpoint result = is_dynamic ? exporter.dynamic() : exporter.traced();
  if (function.types == graph::EntryTypes::kClassic)
    exporter.state_input_shapes(is_dynamic ? BatchSize(0) : std::nullopt);
  return result;
}

}  // namespace emmex::passes
