#include "interop/onnx/import/interpreter.h"

#include <algorithm>

#include "graph/formula.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

constexpr std::size_t kMaxNesting = 64;
// Where more than this shapes the trace, it is data, which won't come again.
constexpr std::size_t kMostInspectedBytes = 1 << 16;

const Lowerings& lowerings() {
  static const Lowerings all = [] {
    Lowerings table;
    for (const auto add : {add_control_flow, add_creation, add_elementwise, add_indexing,
                           add_layout, add_normalization, add_matmul, add_quantization,
                           add_recurrent, add_reductions, add_resizing, add_selection, add_windows})
      add(table);
    return table;
  }();
  return all;
}

using LastReaders = std::unordered_map<std::string_view, const Node*>;

void note_reads(const Node& node, const Node& reader, LastReaders& last) {
  for (const std::string& name : node.inputs) last[name] = &reader;
  for (const auto& [name, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    for (const Node& inner : attribute.graph->nodes) note_reads(inner, reader, last);
    for (const Port& output : attribute.graph->outputs) last[output.name] = &reader;
  }
}

// For each node, the names that nothing reads after it.
std::vector<std::vector<std::string_view>> last_reads(const Graph& graph) {
  LastReaders last;
  for (const Node& node : graph.nodes) note_reads(node, node, last);
  for (const Port& output : graph.outputs) last.erase(output.name);
  std::vector<std::vector<std::string_view>> names(graph.nodes.size());
  for (const auto& [name, node] : last) names[node - graph.nodes.data()].push_back(name);
  return names;
}

std::int64_t largest_size_in(const tracer::Work& work) {
  std::int64_t largest = 0;
  for (const auto& operation : work.operations()) {
    for (const auto& output : operation->outputs) {
      if (const auto slot = output.lock()) largest = std::max(largest, slot->type.shape.size());
    }
    if (const graph::Formula* const formula = graph::formula_of(operation->call)) {
      for (const ir::Node* node : live_nodes(formula->primitives))
        largest = std::max(largest, node->types[0].shape.size());
    }
  }
  return largest;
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

Interpreter::Interpreter(const Model& model, Proxies arrays, const Limits& limits)
    : model_(model),
      arrays_(std::move(arrays)),
      limits_(limits),
      is_export_(
          std::ranges::any_of(arrays_, [](const Proxy& x) { return x.slot().is_symbolic; })) {
  for (int i = 0; const Proxy& array : arrays_) positions_[&array.slot()] = i++;
}

Proxies Interpreter::trace() {
  Scope scope;
  std::size_t next = 0;
  for (const Port& input : model_.graph.inputs) scope[input.name] = arrays_.at(next++);
  for (const Initializer& given : model_.graph.initializers) scope[given.name] = arrays_.at(next++);
  const Proxies outputs = trace_nodes(model_.graph, std::move(scope));
  if (std::ranges::count(outputs, Proxy()) > 0) fail("an output of the graph has no value");
  return outputs;
}

std::optional<std::set<int>> Interpreter::inspected() const {
  return has_run_ ? std::nullopt : std::optional(inspected_);
}

std::optional<int> Interpreter::position_of(const Proxy& source) const {
  const auto found = positions_.find(&source.slot());
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

// Shapes and flags are peeked at, which leaves the trace whole. Data ends the Plan: all that is
// still needed is computed once, and the rest of the model becomes a Plan of its own.
std::vector<NDArray> Interpreter::evaluate(const Proxies& proxies) {
  std::optional<tracer::Work> work(std::in_place, proxies, /*starts_at_peeked=*/true);
  if (const std::int64_t size = largest_size_in(*work); size > limits_.computed_elements)
    fail(ErrorKind::kNotImplemented,
         "a shape or a condition depends on a tensor of {} elements, but the limit is {}", size,
         limits_.computed_elements);
  spend_items(std::ssize(work->operations()));
  bool reads_data = false;
  for (const Proxy& source : work->sources()) {
    const std::optional<int> position = position_of(source);
    if (source.slot().is_symbolic)
      fail(ErrorKind::kNotImplemented,
           "a shape or a branch depends on the elements of '{}', which a fixed graph can't express",
           model_.graph.inputs.at(position.value_or(0)).name);
    if (position && inspected_.insert(*position).second)
      inspected_bytes_ += source.type().size_bytes();
    const bool is_result = !source.slot().is_borrowed && !source.slot().producer;
    reads_data |= is_result || (position && inspected_bytes_ > kMostInspectedBytes);
  }
  has_run_ |= reads_data;
  if (!reads_data || is_export_ || work->operations().empty()) return work->peek({});
  work.reset();  // Or the flush would store what it holds.
  tracer_.flush({});
  return tracer::Work(proxies).peek({});
}

Proxy Interpreter::proxy_named(const std::string& name) const {
  if (name.empty()) return {};
  for (std::size_t depth = scopes_.size(); depth-- > 0;) {
    if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end())
      return found->second;
  }
  fail("nothing before it defines '{}'", name);
}

Proxies Interpreter::inline_graph(const Graph& body, const Proxies& inputs) {
  if (inputs.size() != body.inputs.size())
    fail("its body takes {} inputs, but must take {}", body.inputs.size(), inputs.size());
  Scope scope;
  for (std::size_t i = 0; i < inputs.size(); ++i) scope[body.inputs[i].name] = inputs[i];
  for (const Initializer& given : body.initializers)
    scope[given.name] = Proxy::of(given.array, /*is_weight=*/true);
  const Proxies outputs = trace_nodes(body, std::move(scope));
  if (std::ranges::count(outputs, Proxy()) > 0) fail("an output of its body has no value");
  return outputs;
}

void Interpreter::require_steps(std::int64_t passes, std::int64_t steps_each) const {
  if (passes > (limits_.steps - step_count_) / steps_each)
    fail(ErrorKind::kNotImplemented, "the model has more than {} steps with its loops unrolled",
         limits_.steps);
}

void Interpreter::spend_steps(std::int64_t count) {
  require_steps(count, 1);
  step_count_ += count;
}

void Interpreter::spend_items(std::int64_t count) {
  if (count > limits_.items - item_count_)
    fail(
        ErrorKind::kNotImplemented,
        "the model's inputs, attributes and tables have more than {} items with its loops unrolled",
        limits_.items);
  item_count_ += count;
}

Proxies Interpreter::trace_nodes(const Graph& body, Scope scope) {
  if (scopes_.size() > kMaxNesting)
    fail("graphs and functions are nested more than {} deep", kMaxNesting);
  spend_steps(1 + std::ssize(body.nodes));
  spend_items(std::ssize(scope) + std::ssize(body.outputs));
  const bool is_main = scopes_.empty();
  // A flush stores every tensor that still has a name.
  const auto dying = is_main ? last_reads(body) : decltype(last_reads(body))();
  scopes_.push_back(std::move(scope));
  for (const Node& node : body.nodes) {
    const std::string place =
        text("{} '{}'", node.op,
             node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
    try {
      const std::size_t first = tracer_.size();
      Proxies outputs = trace_node(node, place);
      outputs.resize(node.outputs.size());
      if (is_main) {
        if (observer) observer(node, outputs, tracer_.pending(first));
        for (const std::string_view name : dying[&node - body.nodes.data()]) scopes_[0].erase(name);
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (node.outputs[i].empty()) continue;
        if (!outputs[i]) fail(ErrorKind::kNotImplemented, "its output {} is not supported", i);
        scopes_.back()[node.outputs[i]] = outputs[i];
      }
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(place)) throw;
      rethrow_at(place, error);
    }
  }
  Proxies outputs;
  for (const Port& output : body.outputs) outputs.push_back(proxy_named(output.name));
  scopes_.pop_back();
  return outputs;
}

Proxies Interpreter::trace_node(const Node& node, const std::string& place) {
  Proxies inputs;
  for (const std::string& name : node.inputs) inputs.push_back(proxy_named(name));
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.reference.empty()) attributes.emplace(name, attribute);
    const auto given = function_attributes_.find(attribute.reference);
    if (given != function_attributes_.end()) attributes.emplace(name, given->second);
  }
  spend_items(std::ssize(node.inputs) + std::ssize(node.outputs) + items_in(attributes));
  if (const auto function = model_.functions.find(node.op); function != model_.functions.end())
    return call(function->second, std::move(inputs), std::move(attributes));
  NodeCall node_call(*this, node, inputs, std::move(attributes));
  node_call.graph().origin = std::make_shared<const std::string>(place);
  Values results = lowerings().at(node.op)(node_call);
  node_call.require_all_read();
  primitive_count_ +=
      std::ssize(node_call.graph().nodes()) - std::ssize(node_call.graph().inputs());
  if (primitive_count_ > limits_.primitives)
    fail(ErrorKind::kNotImplemented,
         "the model has more than {} primitives with its loops unrolled", limits_.primitives);
  results.resize(node.outputs.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!node_call.wants_output(i)) results[i] = {};
  }
  Proxies outputs = node_call.proxies_of(results);
  if (is_export_) fold_constants(inputs, outputs);
  return outputs;
}

// Arithmetic on shapes leaves an export only its results, which may hold for any batch size where
// the shapes don't. Weights keep their names, and what repeats a number isn't stored.
void Interpreter::fold_constants(const Proxies& inputs, Proxies& outputs) {
  std::int64_t input_size = 0;
  for (const Proxy& input : inputs) {
    if (!input) continue;
    const auto& producer = input.slot().producer;
    if (input.slot().is_symbolic || (producer && !producer->inputs.empty()) ||
        (position_of(input) && is_floating(input.dtype())))
      return;
    input_size += input.shape().size();
  }
  for (Proxy& output : outputs) {
    if (output && output.slot().producer && !output.slot().is_symbolic &&
        output.shape().size() <= input_size)
      output = Proxy::of(evaluate({output})[0]);
  }
}

Proxies Interpreter::call(const Graph& function, Proxies inputs, Attributes attributes) {
  spend_items(items_in(function.defaults));
  attributes.insert(function.defaults.begin(), function.defaults.end());
  inputs.resize(std::max(inputs.size(), function.inputs.size()));
  function_attributes_.swap(attributes);
  const Proxies outputs = inline_graph(function, inputs);
  function_attributes_.swap(attributes);
  return outputs;
}

}  // namespace emmex::onnx
