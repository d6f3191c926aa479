#include "interop/onnx/import/translation.h"

#include <algorithm>

#include "array/invoke.h"
#include "interop/onnx/import/step.h"

namespace emmex::onnx {
namespace {

constexpr std::size_t kMaxNesting = 64;

const Lowerings& lowerings() {
  static const Lowerings all = [] {
    Lowerings table;
    for (const auto add :
         {add_control_flow, add_creation, add_elementwise, add_indexing, add_layout, add_losses,
          add_normalization, add_products, add_quantization, add_recurrent, add_reductions,
          add_resizing, add_selection, add_windows})
      add(table);
    return table;
  }();
  return all;
}

// A part of a graph, whose nodes may read the sources.
struct Excerpt {
  struct Item {
    ir::Primitive primitive;
    std::vector<int> inputs;
    int first_value_id;
    ir::Origin origin;
  };

  std::vector<int> sources;
  std::vector<Item> items;
  std::vector<int> outputs;
  /// The elements of the largest value that it computes.
  std::int64_t largest_size;

  ops::Lowered operator()(ops::Environment& environment, const ir::Values& inputs) const {
    std::unordered_map<int, ir::Value> values;
    for (std::size_t i = 0; i < sources.size(); ++i) values[sources[i]] = inputs[i];
    const auto values_at = [&](const std::vector<int>& ids) {
      ir::Values found(ids.size());
      std::ranges::transform(ids, found.begin(), [&](int id) { return values.at(id); });
      return found;
    };
    for (const Item& item : items) {
      environment.graph().origin = item.origin;
      for (int id = item.first_value_id; const ir::Value result : environment.graph().add_node(
                                             item.primitive, values_at(item.inputs)))
        values[id++] = result;
    }
    return {values_at(outputs)};
  }
};

std::vector<int> ids_of(const ir::Values& values) {
  std::vector<int> ids(values.size());
  std::ranges::transform(values, ids.begin(), &ir::Value::id);
  return ids;
}

// What the outputs depend on, back to the values that `is_source` picks.
Excerpt excerpt_of(const ir::Values& outputs, FunctionRef<bool(int id)> is_source) {
  std::set<int> sources;
  std::map<int, const ir::Node*> nodes;
  std::int64_t largest = 0;
  for (ir::Values waiting = outputs; !waiting.empty();) {
    const ir::Value value = waiting.back();
    waiting.pop_back();
    if (is_source(value.id())) {
      sources.insert(value.id());
    } else if (nodes.emplace(value.node().id, &value.node()).second) {
      for (const ir::Type& type : value.node().types)
        largest = std::max(largest, type.shape.size());
      waiting.insert(waiting.end(), value.node().inputs.begin(), value.node().inputs.end());
    }
  }
  Excerpt excerpt = {{sources.begin(), sources.end()}, {}, ids_of(outputs), largest};
  for (const auto& [id, node] : nodes)
    excerpt.items.push_back(
        {node->primitive, ids_of(node->inputs), node->first_value_id, node->origin});
  return excerpt;
}

std::vector<graph::Entry> refuse_replay(const std::vector<graph::Entry>& /*inputs*/) {
  fail(ErrorKind::kNotImplemented,
       "a recorded ONNX model can't become a Symbol; use to_checkpoint");
}

std::int64_t items_in(const Attributes& attributes) {
  std::int64_t count = 0;
  for (const auto& [name, value] : attributes)
    count += 1 + std::ssize(value.integers) + std::ssize(value.reals) + std::ssize(value.texts);
  return count;
}

void collect_missing(const Model& model, const Graph& graph, std::set<std::string>& missing) {
  for (const Node& node : graph.nodes) {
    if (!lowerings().contains(node.op) && !model.functions.contains(node.op))
      missing.insert(node.op);
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph) collect_missing(model, *attribute.graph, missing);
    }
  }
}

}  // namespace

std::set<std::string> missing_operators(const Model& model) {
  std::set<std::string> missing;
  collect_missing(model, model.graph, missing);
  for (const auto& [name, body] : model.functions) collect_missing(model, body, missing);
  return missing;
}

Translation::Translation(const Model& model, const std::vector<NDArray>& arrays,
                         const TranslationLimits& limits)
    : model_(model), limits_(limits) {
  Scope scope;
  for (const Port& input : model.graph.inputs)
    scope[input.name] = add_array(arrays.at(arrays_.size()));
  for (const Initializer& given : model.graph.initializers)
    scope[given.name] = add_array(arrays.at(arrays_.size()));
  graph_.outputs = add_nodes(model.graph, std::move(scope));
  if (std::ranges::count(graph_.outputs, ir::Value()) > 0)
    fail("an output of the graph has no value");
}

ir::Value Translation::add_array(const NDArray& array) {
  const ir::Value value = graph_.add_input({array.dtype(), array.shape()});
  positions_[value.id()] = static_cast<int>(arrays_.size());
  computed_[value.id()] = arrays_.emplace_back(array.detach());
  return value;
}

ir::Value Translation::constant(const NDArray& array) {
  if (array.size() != 1 || array.dtype() != DType::kFloat32) return add_array(array);
  // One number can be part of a fused kernel's code.
  float number = 0;
  array.read_bytes(std::as_writable_bytes(std::span(&number, 1)));
  return ir::constant(graph_, {array.dtype(), array.shape()}, number);
}

std::vector<NDArray> Translation::evaluate(const ir::Values& values) {
  const Excerpt excerpt = excerpt_of(values, [&](int id) { return computed_.contains(id); });
  if (excerpt.largest_size > limits_.computed_elements)
    fail(ErrorKind::kNotImplemented,
         "a shape or a condition depends on a tensor of {} elements, but the limit is {}",
         excerpt.largest_size, limits_.computed_elements);
  spend_items(std::ssize(excerpt.items));
  std::vector<NDArray> sources;
  for (const int id : excerpt.sources) {
    sources.push_back(computed_.at(id));
    if (positions_.contains(id)) inspected_.insert(positions_.at(id));
  }
  std::vector<NDArray> results;
  if (excerpt.items.empty()) {
    for (const ir::Value value : values) results.push_back(computed_.at(value.id()));
    return results;
  }
  results = run(graph::Program(excerpt, {}, refuse_replay), std::move(sources), {}, {});
  for (std::size_t i = 0; i < values.size(); ++i) computed_[values[i].id()] = results[i];
  return results;
}

graph::Program Translation::program(int varying) const {
  Excerpt excerpt = excerpt_of(graph_.outputs, [&](int id) { return positions_.contains(id); });
  excerpt.sources = ids_of(graph_.inputs());
  std::vector<bool> weights(arrays_.size(), true);
  std::fill_n(weights.begin(), varying, false);
  return {std::move(excerpt), std::move(weights), refuse_replay};
}

ir::Value Translation::apply(Layer layer) {
  const ops::Call call = ops::parse_call(ops::operator_named(layer.op), layer.attrs,
                                         static_cast<int>(layer.inputs.size()));
  const ir::Origin origin = graph_.origin;
  const int first_new = graph_.value_count();
  ops::Environment environment(graph_, false, false);
  const ir::Value result = ops::lower(call, *origin, environment, layer.inputs).outputs[0];
  if (result.id() >= first_new) layers_.emplace(result.id(), std::move(layer));
  return result;
}

const Layer* Translation::layer_of(ir::Value value) const {
  const auto found = layers_.find(value.id());
  return found != layers_.end() ? &found->second : nullptr;
}

ir::Value Translation::value_named(const std::string& name) const {
  if (name.empty()) return {};
  for (std::size_t depth = scopes_.size(); depth-- > 0;) {
    if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end())
      return found->second;
  }
  fail("nothing before it gives '{}'", name);
}

ir::Values Translation::inline_graph(const Graph& body, const ir::Values& inputs) {
  if (inputs.size() != body.inputs.size())
    fail("its body takes {} inputs, but must take {}", body.inputs.size(), inputs.size());
  Scope scope;
  for (std::size_t i = 0; i < inputs.size(); ++i) scope[body.inputs[i].name] = inputs[i];
  for (const Initializer& given : body.initializers) scope[given.name] = constant(given.array);
  const ir::Origin origin = graph_.origin;
  ir::Values outputs = add_nodes(body, std::move(scope));
  graph_.origin = origin;
  if (std::ranges::count(outputs, ir::Value()) > 0) fail("an output of its body has no value");
  return outputs;
}

void Translation::require_steps(std::int64_t passes, std::int64_t steps_each) const {
  if (passes > (limits_.steps - step_count_) / steps_each)
    fail(ErrorKind::kNotImplemented, "the model has more than {} steps with its loops unrolled",
         limits_.steps);
}

void Translation::spend_steps(std::int64_t count) {
  require_steps(count, 1);
  step_count_ += count;
}

void Translation::spend_items(std::int64_t count) {
  if (count > limits_.items - item_count_)
    fail(
        ErrorKind::kNotImplemented,
        "the model's inputs, attributes and tables have more than {} items with its loops unrolled",
        limits_.items);
  item_count_ += count;
}

ir::Values Translation::add_nodes(const Graph& body, Scope scope) {
  if (scopes_.size() > kMaxNesting)
    fail("graphs and functions are nested more than {} deep", kMaxNesting);
  spend_steps(1 + std::ssize(body.nodes));
  spend_items(std::ssize(scope) + std::ssize(body.outputs));
  scopes_.push_back(std::move(scope));
  for (const Node& node : body.nodes) {
    const std::string place =
        text("{} '{}'", node.op,
             node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
    const auto first = static_cast<int>(graph_.nodes().size());
    graph_.origin = std::make_shared<const std::string>(place);
    try {
      ir::Values outputs = lower(node);
      if (std::ssize(graph_.nodes()) > limits_.primitives)
        fail(ErrorKind::kNotImplemented,
             "the model has more than {} primitives with its loops unrolled", limits_.primitives);
      outputs.resize(node.outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (node.outputs[i].empty()) continue;
        if (!outputs[i]) fail(ErrorKind::kNotImplemented, "its output {} is not supported", i);
        scopes_.back()[node.outputs[i]] = outputs[i];
      }
      if (scopes_.size() == 1)
        records_.push_back({&node, outputs, first, static_cast<int>(graph_.nodes().size())});
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(place)) throw;
      rethrow_at(place, error);
    }
  }
  ir::Values outputs;
  for (const Port& output : body.outputs) outputs.push_back(value_named(output.name));
  scopes_.pop_back();
  return outputs;
}

ir::Values Translation::lower(const Node& node) {
  ir::Values inputs;
  for (const std::string& name : node.inputs) inputs.push_back(value_named(name));
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.reference.empty()) attributes.emplace(name, attribute);
    const auto given = function_attributes_.find(attribute.reference);
    if (given != function_attributes_.end()) attributes.emplace(name, given->second);
  }
  spend_items(std::ssize(node.inputs) + std::ssize(node.outputs) + items_in(attributes));
  if (const auto function = model_.functions.find(node.op); function != model_.functions.end())
    return call(function->second, inputs, std::move(attributes));
  Step step(*this, node, std::move(inputs), std::move(attributes));
  const ir::Values outputs = lowerings().at(node.op)(step);
  step.require_all_read();
  return outputs;
}

ir::Values Translation::call(const Graph& function, const ir::Values& inputs,
                             Attributes attributes) {
  spend_items(items_in(function.defaults));
  attributes.insert(function.defaults.begin(), function.defaults.end());
  ir::Values all = inputs;
  all.resize(std::max(all.size(), function.inputs.size()));
  function_attributes_.swap(attributes);
  ir::Values outputs = inline_graph(function, all);
  function_attributes_.swap(attributes);
  return outputs;
}

}  // namespace emmex::onnx
