#include "array/tracer/tracer.h"

#include <algorithm>

#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/generation.h"
#include "base/key.h"
#include "base/lru_cache.h"
#include "base/numpy_mode.h"
#include "base/release.h"
#include "emmex/autograd.h"
#include "emmex/sparse.h"
#include "graph/formula.h"

namespace emmex::tracer {
namespace {

constexpr std::size_t kMostTypeRuleBytes = std::size_t{8} << 20;
constexpr std::size_t kMostProgramBytes = std::size_t{64} << 20;
// About what a node of a Symbol takes, and what a primitive takes for each byte of its key.
constexpr std::size_t kOperationBytes = 1024;
constexpr std::size_t kBytesPerKeyByte = 4;

using ResultTypes = std::vector<ir::Type>;

std::shared_ptr<const ResultTypes> types_of(const ir::Values& values) {
  auto types = std::make_shared<ResultTypes>();
  for (const ir::Value value : values) types->push_back(value.type());
  return types;
}

// Only lowering tells every operator's types.
std::shared_ptr<const ResultTypes> result_types(const Operation& operation) {
  static auto* const cache = new LruCache<const ResultTypes>(kMostTypeRuleBytes);
  if (const graph::Formula* const formula = graph::formula_of(operation.call))
    return types_of(formula->primitives.outputs);
  if (std::ranges::any_of(operation.inputs, [](const Proxy& x) { return x.shape().is_symbolic(); }))
    return types_of(operation.lowered()->outputs);
  std::string key = operation.key;
  append_to_key(key, follows_mxnet_2());
  append_to_key(key, has_numpy_shapes());
  append_to_key(key, default_dtype());
  for (const Proxy& input : operation.inputs) {
    append_to_key(key, input.dtype());
    append_to_key(key, input.shape());
  }
  auto types = cache->find(key);
  if (types == nullptr)
    cache->insert(std::move(key), types = types_of(operation.lowered()->outputs));
  return types;
}

// The results that someone holds besides these operations.
Proxies held_results(const Operations& operations) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const Proxy::Slot*, long> readers(operations.size(), &memory);
  for (const auto& operation : operations) {
    for (const Proxy& input : operation->inputs) ++readers[&input.slot()];
  }
  Proxies held;
  for (const auto& operation : operations) {
    for (const auto& output : operation->outputs) {
      std::shared_ptr<Proxy::Slot> slot = output.lock();
      if (slot && slot.use_count() > readers[slot.get()] + 1) held.emplace_back(std::move(slot));
    }
  }
  return held;
}

}  // namespace

Proxy Proxy::of(const NDArray& array, bool is_weight) {
  if (storage_of(array) != Storage::kDense)
    fail(ErrorKind::kNotImplemented, "scripts and ONNX models don't take sparse arrays");
  return Proxy(std::make_shared<Slot>(Slot{.type = array.state().type,
                                           .array = array,
                                           .is_borrowed = true,
                                           .is_weight = is_weight,
                                           .is_tracked = autograd::has_history(array)}));
}

Proxy Proxy::placeholder(ir::Type type) {
  return Proxy(std::make_shared<Slot>(
      Slot{.type = std::move(type), .is_borrowed = true, .is_symbolic = true}));
}

Operation::Operation(ops::Call recorded, Proxies operands)
    : call(std::move(recorded)), inputs(std::move(operands)) {
  if (graph::formula_of(call) != nullptr) return;
  ops::append_key(call, key);
  for (const double scalar : ops::launch_scalars(call)) append_to_key(key, scalar);
}

Operation::~Operation() {
  for (Proxy& input : inputs) release_flat(std::move(input.slot_));
}

std::unique_ptr<ir::Graph> Operation::lowered() const {
  auto graph = std::make_unique<ir::Graph>();
  for (const Proxy& input : inputs) graph->add_input(input.type());
  ops::Environment environment(*graph, /*training=*/false, /*feeds_scalars=*/false);
  graph->outputs = ops::lower(call, call.op->name, environment, graph->inputs()).outputs;
  graph->outputs.resize(call.visible_output_count());
  return graph;
}

void Operation::resolve(const std::vector<NDArray>& results) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::shared_ptr<Proxy::Slot> slot = outputs[i].lock();
    if (slot == nullptr) continue;
    slot->array = results[i];
    slot->producer = nullptr;
  }
}

Proxies record(const ops::Call& call, const Proxies& inputs) {
  const auto operation = std::make_shared<Operation>(call, inputs);
  const auto types = result_types(*operation);
  Proxy::Slot slot = {.producer = operation};
  for (const Proxy& input : inputs) {
    slot.is_tracked |= input.slot().is_tracked;
    slot.is_symbolic |= input.slot().is_symbolic;
  }
  Proxies results;
  for (const ir::Type& type : *types) {
    auto output = std::make_shared<Proxy::Slot>(slot);
    output->type = type;
    operation->outputs.push_back(output);
    results.emplace_back(std::move(output));
    ++slot.output;
  }
  return results;
}

// The order is NodeOrder's. Operations wait on a stack of our own, since a chain may be deeper
// than the thread's.
Work::Work(Proxies heads, bool starts_at_peeked) : heads_(std::move(heads)) {
  std::vector<std::pair<const std::shared_ptr<Operation>*, std::size_t>> path;
  const auto visit = [&](const Proxy& proxy) {
    const Proxy::Slot& slot = proxy.slot();
    if (slot.producer && (!starts_at_peeked || slot.array.is_none())) {
      if (positions_.try_emplace(slot.producer.get()).second) path.emplace_back(&slot.producer, 0);
    } else if (positions_.try_emplace(&slot, static_cast<int>(sources_.size())).second) {
      sources_.push_back(proxy);
    }
  };
  for (const Proxy& head : heads_) {
    for (visit(head); !path.empty();) {
      auto& [operation, next_input] = path.back();
      if (next_input < (*operation)->inputs.size()) {
        visit((*operation)->inputs[next_input++]);
        continue;
      }
      positions_[operation->get()] = static_cast<int>(operations_.size());
      operations_.push_back(*operation);
      path.pop_back();
    }
  }
}

Symbol Work::symbol() const {
  std::vector<std::shared_ptr<graph::Node>> variables;
  std::vector<std::shared_ptr<graph::Node>> nodes;
  const auto entries_of = [&](const Proxies& proxies) {
    std::vector<graph::Entry> entries;
    for (const Proxy& proxy : proxies) {
      const auto source = positions_.find(&proxy.slot());
      entries.push_back(source != positions_.end()
                            ? graph::Entry{variables[source->second]}
                            : graph::Entry{nodes[positions_.at(proxy.slot().producer.get())],
                                           proxy.slot().output});
    }
    return entries;
  };
  while (variables.size() < sources_.size())
    variables.push_back(graph::make_variable(text("array{}", variables.size()), {}));
  for (const auto& operation : operations_)
    nodes.emplace_back(graph::make_node(operation->call, entries_of(operation->inputs)))->origin =
        operation->origin;
  return Symbol(entries_of(heads_));
}

// The key holds no shapes but those in options and formulas, as a Program takes inputs of any.
std::shared_ptr<const graph::Program> Work::program() const {
  static auto* const cache = new LruCache<const graph::Program>(cache_budget(kMostProgramBytes));
  std::string key;
  const auto append = [&](const Proxies& proxies) {
    append_to_key(key, proxies.size());
    for (const Proxy& proxy : proxies) {
      const Proxy::Slot& slot = proxy.slot();
      const auto source =
          slot.array.is_none() && slot.producer ? positions_.end() : positions_.find(&slot);
      const bool is_source = source != positions_.end();
      append_to_key(key, is_source ? source->second : positions_.at(slot.producer.get()));
      append_to_key(key, is_source ? -1 - static_cast<int>(slot.is_weight) : slot.output);
    }
  };
  append(heads_);
  for (const auto& operation : operations_) {
    const graph::Formula* const formula = graph::formula_of(operation->call);
    key += formula != nullptr ? formula->key : operation->key;
    if (operation->origin) key += *operation->origin;
    append(operation->inputs);
  }
  auto program = cache->find(key);
  if (program != nullptr) return program;
  std::vector<bool> weights;
  for (const Proxy& source : sources_) weights.push_back(source.slot().is_weight);
  program = std::make_shared<const graph::Program>(symbol(), std::move(weights));
  // Even the smallest Program keeps Plans and their kernels in another cache.
  const std::size_t size_bytes = (std::max<std::size_t>(operations_.size(), 64) * kOperationBytes) +
                                 (key.size() * kBytesPerKeyByte);
  cache->insert(std::move(key), program, size_bytes);
  return program;
}

std::vector<NDArray> Work::run(const RunOptions& options) const {
  std::vector<NDArray> inputs;
  inputs.reserve(sources_.size());
  for (const Proxy& source : sources_) inputs.push_back(source.slot().array);
  return emmex::run(*program(), std::move(inputs), {}, options);
}

std::vector<NDArray> Work::peek(const RunOptions& options) const {
  if (!operations_.empty()) {
    const autograd::Scope no_tape(false, options.training);
    for (auto head = heads_.begin(); const NDArray& result : run(options)) {
      if (head->slot().array.is_none()) head->slot().array = result;
      ++head;
    }
  }
  return map_to_vector(heads_, [](const Proxy& head) { return head.slot().array; });
}

Proxies Tracer::record(const ops::Call& call, const Proxies& inputs) {
  Proxies results = tracer::record(call, inputs);
  if (!results.empty()) recorded_.push_back(results[0].slot().producer);
  return results;
}

Operations Tracer::pending(std::size_t first) const {
  Operations alive;
  for (std::size_t i = first; i < recorded_.size(); ++i) {
    if (auto operation = recorded_[i].lock()) alive.push_back(std::move(operation));
  }
  return alive;
}

void Tracer::flush(const RunOptions& options) {
  const Proxies heads = held_results(pending());
  if (!heads.empty()) {
    for (auto head = heads.begin(); const NDArray& result : Work(heads).run(options)) {
      head->slot().array = result;
      head++->slot().producer = nullptr;
    }
  }
  recorded_.clear();
}

}  // namespace emmex::tracer
