#include "interop/torchscript/tensors/pending.h"

#include <algorithm>
#include <unordered_map>

#include "array/tape.h"
#include "base/error.h"
#include "base/generation.h"
#include "base/key.h"
#include "base/lru_cache.h"
#include "base/numpy_mode.h"
#include "emmex/sparse.h"

namespace emmex::torchscript {
namespace {

constexpr std::size_t kMostTypeRuleBytes = std::size_t{8} << 20;
constexpr std::size_t kMostProgramBytes = std::size_t{64} << 20;
// About what a node of a Symbol takes.
constexpr std::size_t kOperationBytes = 1024;

struct Compiled {
  graph::Program program;
  /// For each of its inputs, a position among the arrays that the key numbers.
  std::vector<std::size_t> inputs;
};

std::string key_of_call(const ops::Call& call) {
  std::string key;
  ops::append_key(call, key);
  for (const double scalar : ops::launch_scalars(call)) append_to_key(key, scalar);
  return key;
}

// Only lowering tells every operator's types.
std::vector<ir::Type> lowered_types(const ops::Call& call, const Proxies& inputs) {
  ir::Graph graph;
  ir::Values values;
  for (const Proxy& input : inputs) values.push_back(graph.add_input(input.slot().type));
  ops::Environment environment(graph, /*training=*/false, /*feeds_scalars=*/false);
  const ir::Values outputs = ops::lower(call, call.op->name, environment, values).outputs;
  std::vector<ir::Type> types(call.visible_output_count());
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = outputs.at(i).type();
  return types;
}

std::shared_ptr<const std::vector<ir::Type>> result_types(const ops::Call& call, std::string key,
                                                          const Proxies& inputs) {
  static auto* const cache = new LruCache<const std::vector<ir::Type>>(kMostTypeRuleBytes);
  append_to_key(key, follows_mxnet_2());
  append_to_key(key, has_numpy_shapes());
  for (const Proxy& input : inputs) {
    append_to_key(key, input.dtype());
    append_to_key(key, input.shape());
  }
  auto types = cache->find(key);
  if (types == nullptr) {
    types = std::make_shared<const std::vector<ir::Type>>(lowered_types(call, inputs));
    cache->insert(std::move(key), types);
  }
  return types;
}

std::shared_ptr<const Compiled> compiled(const Capture& capture, const Proxies& arrays) {
  std::unordered_map<const Proxy::Slot*, std::size_t> positions;
  for (const Proxy& array : arrays) positions.emplace(&array.slot(), positions.size());
  Compiled result = {graph::Program(capture.symbol), {}};
  for (const Proxy& variable : capture.variables)
    result.inputs.push_back(positions.at(&variable.slot()));
  return std::make_shared<const Compiled>(std::move(result));
}

}  // namespace

Proxy Proxy::of(const NDArray& array) {
  if (storage_of(array) != Storage::kDense)
    fail(ErrorKind::kNotImplemented, "scripts don't take sparse arrays");
  return Proxy({.type = array.state().type,
                .array = array,
                .is_borrowed = true,
                .is_tracked = autograd::has_history(array)});
}

Proxy Proxy::placeholder(ir::Type type) {
  return Proxy({.type = std::move(type), .is_borrowed = true, .is_symbolic = true});
}

Proxies Pending::add(const ops::Call& call, const Proxies& inputs) {
  Operation operation = {call, key_of_call(call), inputs, {}};
  const auto types = result_types(call, operation.key, inputs);
  Proxy::Slot slot = {.operation = static_cast<int>(operations_.size())};
  for (const Proxy& input : inputs) {
    slot.is_tracked |= input.slot().is_tracked;
    slot.is_symbolic |= input.slot().is_symbolic;
    ++input.slot().readers;
  }
  for (const ir::Type& type : *types) {
    slot.type = type;
    operation.outputs.emplace_back(slot);
    ++slot.output;
  }
  return operations_.emplace_back(std::move(operation)).outputs;
}

std::vector<bool> Pending::operations_behind(const Proxies& heads) const {
  std::vector<bool> is_needed(operations_.size());
  const auto need = [&](const Proxy& proxy) {
    if (proxy.slot().operation >= 0) is_needed[proxy.slot().operation] = true;
  };
  std::ranges::for_each(heads, need);
  for (std::size_t i = operations_.size(); i-- > 0;) {
    if (is_needed[i]) std::ranges::for_each(operations_[i].inputs, need);
  }
  return is_needed;
}

// It holds no shapes but those among the operators' options, as a Program takes inputs of any.
std::string Pending::key_of(const Proxies& heads, Proxies& arrays) const {
  std::string key;
  std::unordered_map<const Proxy::Slot*, int> positions;
  const auto append = [&](const Proxy& proxy) {
    const Proxy::Slot& slot = proxy.slot();
    append_to_key(key, slot.operation);
    if (slot.operation >= 0) return append_to_key(key, slot.output);
    const auto [known, is_new] = positions.try_emplace(&slot, static_cast<int>(arrays.size()));
    if (is_new) arrays.push_back(proxy);
    append_to_key(key, known->second);
  };
  append_to_key(key, heads.size());
  std::ranges::for_each(heads, append);
  const std::vector<bool> is_needed = operations_behind(heads);
  for (std::size_t i = 0; i < operations_.size(); ++i) {
    append_to_key(key, static_cast<bool>(is_needed[i]));
    if (!is_needed[i]) continue;
    key += operations_[i].key;
    std::ranges::for_each(operations_[i].inputs, append);
  }
  return key;
}

Capture Pending::capture(const Proxies& heads) const {
  std::vector<std::shared_ptr<graph::Node>> nodes(operations_.size());
  std::unordered_map<const Proxy::Slot*, graph::Entry> variables;
  std::unordered_map<const graph::Node*, Proxy> proxies;
  const auto entries_of = [&](const Proxies& wanted) {
    std::vector<graph::Entry> entries;
    for (const Proxy& proxy : wanted) {
      if (proxy.slot().operation >= 0) {
        entries.push_back({nodes[proxy.slot().operation], proxy.slot().output});
        continue;
      }
      graph::Entry& variable = variables[&proxy.slot()];
      if (variable.node == nullptr) {
        variable.node = graph::make_variable(text("array{}", proxies.size()), {});
        proxies[variable.node.get()] = proxy;
      }
      entries.push_back(variable);
    }
    return entries;
  };
  const std::vector<bool> is_needed = operations_behind(heads);
  for (std::size_t i = 0; i < operations_.size(); ++i) {
    if (is_needed[i])
      nodes[i] = graph::make_node(operations_[i].call, entries_of(operations_[i].inputs));
  }
  Capture result = {Symbol(entries_of(heads)), {}};
  const graph::NodeOrder order(result.symbol);
  for (const graph::Node* variable : order.variables())
    result.variables.push_back(proxies.at(variable));
  return result;
}

void Pending::flush() {
  static auto* const cache = new LruCache<const Compiled>(cache_budget(kMostProgramBytes));
  Proxies heads;
  for (const Operation& operation : operations_) {
    for (const Proxy& output : operation.outputs) {
      if (output.holders() > output.slot().readers + 1) heads.push_back(output);
    }
  }
  if (!heads.empty()) {
    Proxies arrays;
    std::string key = key_of(heads, arrays);
    std::shared_ptr<const Compiled> work = cache->find(key);
    if (work == nullptr) {
      work = compiled(capture(heads), arrays);
      // Even the smallest Program keeps Plans and their kernels in another cache.
      cache->insert(std::move(key), work, std::max<std::size_t>(size(), 64) * kOperationBytes);
    }
    std::vector<NDArray> inputs;
    inputs.reserve(work->inputs.size());
    for (const std::size_t position : work->inputs) inputs.push_back(arrays[position].slot().array);
    const std::vector<NDArray> results = run(work->program, std::move(inputs), {},
                                             {.training = training_, .allows_tf32_matmul = false});
    for (std::size_t i = 0; i < heads.size(); ++i) {
      heads[i].slot().array = results[i];
      heads[i].slot().operation = -1;
    }
  }
  for (const Operation& operation : operations_) {
    for (const Proxy& input : operation.inputs) input.slot().readers = 0;
  }
  operations_.clear();
  training_ = false;
}

}  // namespace emmex::torchscript
