#include "interop/onnx/import/interpreter.h"

#include <algorithm>

#include "base/collections.h"
#include "base/shape_env.h"
#include "graph/formula.h"
#include "interop/onnx/import/node_call.h"
#include "interop/onnx/import/stages.h"

namespace emmex::onnx {
namespace {

constexpr std::size_t kMaxNesting = 64;
const Lowerings& lowerings() {
  static const Lowerings all = [] {
    Lowerings table;
    for (const auto add :
         {add_attention, add_control_flow, add_creation, add_elementwise, add_indexing, add_layout,
          add_normalization, add_matmul, add_quantization, add_recurrent, add_reductions,
          add_resizing, add_selection, add_windows})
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

// A symbolic size if there is any.
Dim largest_size_in(const tracer::Work& work) {
  Dim largest;
  const auto note = [&](const Dim& size) {
    if (!largest.is_symbolic() && (size.is_symbolic() || size > largest)) largest = size;
  };
  for (const auto& operation : work.operations()) {
    for (const auto& output : operation->outputs) {
      if (const auto slot = output.lock()) note(slot->type.shape.count());
    }
    if (const graph::Formula* const formula = graph::formula_of(operation->call)) {
      for (const ir::Node* node : live_nodes(formula->primitives))
        note(node->as<ir::Size>() ? node->as<ir::Size>()->count : node->types[0].shape.count());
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

Interpreter::Interpreter(const Model& model, Mode mode, const Limits& limits)
    : model_(model), mode_(mode), limits_(limits) {}

Proxies Interpreter::trace(const Graph& graph, const Proxies& arrays, Attributes attributes,
                           int depth) {
  function_attributes_ = std::move(attributes);
  outer_depth_ = depth;
  Scope scope;
  std::size_t next = 0;
  for (const Port& input : graph.inputs) scope[input.name] = arrays.at(next++);
  for (const Initializer& given : graph.initializers) {
    if (is_floating(given.array.dtype())) weights_.insert(&arrays.at(next).slot());
    scope[given.name] = arrays.at(next++);
  }
  const Proxies outputs = trace_nodes(graph, std::move(scope));
  if (std::ranges::count(outputs, Proxy()) > 0) fail("an output of the graph has no value");
  return outputs;
}

Elements Interpreter::elements(const Proxy& proxy) {
  const Elements* const found = known_.compute(proxy, KnownValues::Need::kRequired);
  return found != nullptr ? *found : elements_of(evaluate({proxy})[0]);
}

// Data ends the Plan: all that is still needed is computed once, and the rest of the graph becomes
// a Plan of its own.
std::vector<NDArray> Interpreter::evaluate(const Proxies& proxies) {
  if (std::ranges::none_of(proxies, [](const Proxy& x) { return x.slot().array.is_none(); }))
    return map_to_vector(proxies, [](const Proxy& x) { return x.slot().array; });
  if (mode_ == Mode::kLowering) need_data();
  std::optional<tracer::Work> work(std::in_place, proxies, /*starts_at_peeked=*/true);
  for (const Proxy& source : work->sources()) {
    if (source.slot().is_symbolic) throw NeedsData{outermost_node_, source};
  }
  if (const Dim size = largest_size_in(*work); size.is_symbolic()) {
    need_data();
  } else if (size > limits_.computed_elements) {
    fail(ErrorKind::kNotImplemented,
         "a shape or a condition depends on a tensor of {} elements, but the limit is {}", size,
         limits_.computed_elements);
  }
  spend_items(std::ssize(work->operations()));
  if (mode_ == Mode::kExport) return work->peek({});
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
  if (run_body && scopes_.size() == 1 && std::ranges::count(inputs, Proxy()) == 0)
    return run_elsewhere(body, inputs);
  Scope scope;
  for (std::size_t i = 0; i < inputs.size(); ++i) scope[body.inputs[i].name] = inputs[i];
  for (const Initializer& given : body.initializers)
    scope[given.name] = Proxy::of(given.array, /*is_weight=*/true);
  const Proxies outputs = trace_nodes(body, std::move(scope));
  if (std::ranges::count(outputs, Proxy()) > 0) fail("an output of its body has no value");
  return outputs;
}

Proxies Interpreter::run_elsewhere(const Graph& body, const Proxies& inputs) {
  spend_steps(1);
  Body own = {*outermost_node_,
              body,
              function_attributes_,
              outer_depth_ + static_cast<int>(scopes_.size()),
              map_to_vector(body.inputs, &Port::name),
              inputs,
              inputs.size()};
  for (const Initializer& given : body.initializers) {
    own.names.push_back(given.name);
    own.inputs.push_back(Proxy::of(given.array, /*is_weight=*/true));
  }
  for (const std::string& name : captured_by(body)) {
    own.names.push_back(name);
    own.inputs.push_back(proxy_named(name));
  }
  tracer_.flush({});
  return map_to_vector(run_body(own), [](const NDArray& array) { return Proxy::of(array); });
}

void Interpreter::require_steps(std::int64_t passes, std::int64_t steps_each) const {
  if (passes > (limits_.steps - step_count_) / steps_each)
    fail(ErrorKind::kNotImplemented, "the model has more than {} steps to trace", limits_.steps);
}

void Interpreter::spend_steps(std::int64_t count) {
  require_steps(count, 1);
  step_count_ += count;
}

void Interpreter::spend_items(std::int64_t count) {
  if (count > limits_.items - item_count_)
    fail(ErrorKind::kNotImplemented,
         "the model's inputs, attributes and tables have more than {} items to trace",
         limits_.items);
  item_count_ += count;
}

Proxies Interpreter::trace_nodes(const Graph& body, Scope scope) {
  if (outer_depth_ + scopes_.size() > kMaxNesting)
    fail("graphs and functions are nested more than {} deep", kMaxNesting);
  spend_steps(1 + std::ssize(body.nodes));
  spend_items(std::ssize(scope) + std::ssize(body.outputs));
  const bool is_main = scopes_.empty();
  // A flush stores every tensor that still has a name.
  const auto dying = is_main ? last_reads(body) : decltype(last_reads(body))();
  scopes_.push_back(std::move(scope));
  // A loop may try again after NeedsData.
  const std::shared_ptr<void> leave(nullptr, [&](void*) { scopes_.pop_back(); });
  for (const Node& node : body.nodes) {
    const std::string place =
        text("{} '{}'", node.op,
             node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
    if (is_main) outermost_node_ = &node;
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
    fail(ErrorKind::kNotImplemented, "the model has more than {} primitives to trace",
         limits_.primitives);
  results.resize(node.outputs.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!node_call.wants_output(i)) results[i] = {};
  }
  Proxies outputs = node_call.proxies_of(results);
  fold_constants(inputs, outputs);
  return outputs;
}

Proxy Interpreter::folded(const Proxy& proxy) {
  const Elements* const found = known_.compute(proxy, KnownValues::Need::kOptional);
  const bool is_symbolic = found != nullptr && std::ranges::any_of(*found, &Dim::is_symbolic);
  if (found == nullptr || (is_symbolic && proxy.dtype() != DType::kInt64)) return proxy;
  const ir::Type type = {proxy.dtype(), Sizes()(proxy.shape())};
  Proxy result;
  // One number can be part of a fused kernel's code, and a pattern can see it.
  const NDArray array = is_symbolic ? NDArray() : array_of(type, *found);
  const bool is_number = !is_symbolic && array.size() == 1 &&
                         (is_floating(type.dtype) || std::abs((*found)[0].hint()) < INT32_MAX);
  if (is_symbolic || (is_number && (mode_ == Mode::kLowering || type.dtype == DType::kFloat32))) {
    tracer::LayerScope scope(tracer_);
    const ir::Value value = is_symbolic
                                ? reshape(size_vector(scope.graph(), shape_of(*found)), type.shape)
                                : constant(scope.graph(), type, array.item<double>());
    result = scope.proxies_of({value})[0];
  } else {
    result = Proxy::of(array, /*is_weight=*/true);
  }
  known_.add(result, *found);
  return result;
}

// Arithmetic on shapes leaves only its results. An export also stores what follows from larger
// constants, but its weights keep their names, and what repeats a number isn't stored.
void Interpreter::fold_constants(const Proxies& inputs, Proxies& outputs) {
  if (mode_ == Mode::kEager) return;
  bool is_constant = mode_ == Mode::kExport;
  Dim input_size;
  for (const Proxy& input : inputs) {
    if (!input) continue;
    const Proxy::Slot& slot = input.slot();
    const Elements* const found = known_.find(input);
    is_constant &= !slot.is_symbolic && (!slot.producer || slot.producer->inputs.empty()) &&
                   !weights_.contains(&slot) && !input.shape().is_symbolic() &&
                   (found == nullptr || std::ranges::none_of(*found, &Dim::is_symbolic));
    if (is_constant) input_size += input.shape().count();
  }
  for (Proxy& output : outputs) {
    if (!output || !output.slot().producer) continue;
    const Proxy simpler = folded(output);
    const bool stores = simpler == output && is_constant && !output.slot().is_symbolic &&
                        !output.shape().is_symbolic() && output.shape().count() <= input_size;
    output = stores ? Proxy::of(evaluate({output})[0]) : simpler;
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
