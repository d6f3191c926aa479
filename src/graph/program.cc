#include "graph/program.h"

#include <algorithm>
#include <ranges>

#include "base/collections.h"
#include "base/error.h"
#include "base/key.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/selection.h"
#include "graph/editing.h"
#include "graph/executable_cache.h"
#include "graph/formula.h"
#include "graph/gradient.h"
#include "graph/inference.h"
#include "ir/build.h"
#include "ir/gradient.h"

namespace emmex::graph {
namespace {

bool is_weight(const ops::Input& input) {
  return input.role == ops::InputRole::kWeight || input.role == ops::InputRole::kState;
}

std::vector<bool> weights_of(const Symbol& symbol, const NodeOrder& order) {
  std::vector<bool> serves_as_data(order.nodes().size());
  for (const Entry& head : symbol.heads())
    serves_as_data[order.index_of(*head.node)] = !head.node->is_variable();
  for (const auto& node : std::views::reverse(order.nodes())) {
    // A variable that is only cast or quantized before it serves as a weight is a weight too.
    if (node->is_variable() || (node->inputs.size() == 1 && !serves_as_data[order.index_of(*node)]))
      continue;
    const std::vector<ops::Input> declared = node->call.inputs();
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (!is_weight(declared[i])) serves_as_data[order.index_of(*node->inputs[i].node)] = true;
    }
  }
  std::vector<bool> weights;
  for (const Node* variable : order.variables())
    weights.push_back(!serves_as_data[order.index_of(*variable)]);
  return weights;
}

ops::Lowered lower_symbol(const Symbol& symbol, const NodeOrder& order,
                          ops::Environment& environment, const ir::Values& inputs) {
  ir::Values values(order.entry_count());
  std::vector<Shape> known;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[order.entry_id(*order.variables()[i], 0)] = inputs[i];
    known.push_back(inputs[i].shape());
  }
  // An operator without inputs may leave dimensions for the rest of the graph to decide.
  const std::vector<Shape> shapes = infer_entry_shapes(order, known);
  const auto value_of = [&](const Entry& entry) {
    const ir::Value value = values[order.entry_id(entry)];
    if (!value)
      fail("{}: its hidden output '{}' can't be read", place_of(*entry.node), name_of(entry));
    return value;
  };

  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    ir::Values operands;
    for (const Entry& input : node->inputs) operands.push_back(value_of(input));
    const int first = order.entry_id(*node, 0);
    const ops::Lowered lowered = ops::lower(node->call, place_of(*node), environment, operands,
                                            {DType::kUnknown, shapes[first]});
    std::ranges::copy(lowered.outputs, values.begin() + first);
    for (const auto& [input, value] : lowered.updates)
      values[order.entry_id(node->inputs[input])] = value;
  }

  ops::Lowered result;
  for (const Entry& head : symbol.heads()) result.outputs.push_back(value_of(head));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const ir::Value last = values[order.entry_id(*order.variables()[i], 0)];
    if (last != inputs[i]) result.updates.push_back({i, last});
  }
  return result;
}

}  // namespace

Program::Program(const ops::Call& call, const std::optional<ir::Type>& expected) {
  key_ = expected ? "into" : "op";
  if (expected) {
    append_to_key(key_, expected->dtype);
    append_to_key(key_, expected->shape);
  }
  ops::append_key(call, key_);
  replay_ = [call](std::vector<Entry> inputs) {
    return outputs_of(make_node(call, std::move(inputs)));
  };
  lower_ = [call, expected](ops::Environment& environment, const ir::Values& inputs) {
    ops::Lowered lowered = ops::lower(call, call.op->name, environment, inputs,
                                      expected.value_or(ops::unknown_type()));
    lowered.outputs.resize(call.visible_output_count());
    return lowered;
  };
  weights_ = [call] {
    return map_to_vector(call.inputs(), [&](const ops::Input& input) { return is_weight(input); });
  };
}

Program::Program(const Symbol& symbol, std::vector<bool> weights) {
  const auto order = std::make_shared<const NodeOrder>(symbol);
  lower_ = [symbol, order](ops::Environment& environment, const ir::Values& inputs) {
    return lower_symbol(symbol, *order, environment, inputs);
  };
  weights_ = [symbol, order, flagged = std::move(weights)] {
    std::vector<bool> all = weights_of(symbol, *order);
    for (std::size_t i = 0; i < flagged.size(); ++i) all[i] = all[i] || flagged[i];
    return all;
  };
  replay_ = [symbol, order](std::vector<Entry> inputs) {
    std::unordered_map<const Node*, Entry> replacements;
    for (std::size_t i = 0; i < inputs.size(); ++i) replacements[order->variables()[i]] = inputs[i];
    return substituted(without_formulas(symbol), replacements).heads();
  };
  own_keys_ = std::make_shared<OwnKeys>();
}

Program::Program(Lowering lowering, std::vector<bool> weights)
    : own_keys_(std::make_shared<OwnKeys>()),
      lower_(std::move(lowering)),
      weights_([weights = std::move(weights)] { return weights; }) {}

Program Program::view(std::int64_t first, const Shape& shape) {
  Program result;
  result.key_ = "view";
  append_to_key(result.key_, first);
  append_to_key(result.key_, shape);
  result.replay_ = [=](std::vector<Entry> inputs) {
    const Symbol flat = op::reshape(Symbol(std::move(inputs)), {.shape = {-1}});
    return op::reshape(op::slice_axis(flat, {0, first, first + shape.size()}), {.shape = shape})
        .heads();
  };
  result.lower_ = [=](ops::Environment& /*environment*/, const ir::Values& inputs) {
    const ir::Value flat = ir::flat(inputs[0]);
    return ops::Lowered{{ir::reshape(ir::slice_axis(flat, 0, first, first + shape.size()), shape)}};
  };
  return result;
}

Program Program::gradient(const std::vector<bool>& wanted) const {
  Program result;
  result.own_keys_ = own_keys_;
  result.key_ = "gradient";
  append_to_key(result.key_, wanted.size());
  for (const bool flag : wanted) append_to_key(result.key_, flag);
  result.key_ += key_;
  result.lower_ = [forward = lower_, wanted](ops::Environment& environment, const ir::Values& all) {
    const auto first_gradient = all.begin() + std::ssize(wanted);
    ir::Values sources;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) sources.push_back(all[i]);
    }
    const ir::Values outputs = forward(environment, {all.begin(), first_gradient}).outputs;
    return ops::Lowered{ir::differentiate(outputs, {first_gradient, all.end()}, sources)};
  };
  if (!replay_) return result;
  result.replay_ = [forward = replay_, wanted](const std::vector<Entry>& all) {
    return replay_gradient(forward, wanted, all);
  };
  return result;
}

std::vector<Entry> Program::replay(std::vector<Entry> inputs) const {
  if (!replay_) fail(ErrorKind::kNotImplemented, "this recorded work can't become a Symbol");
  return replay_(std::move(inputs));
}

std::shared_ptr<const Executable> Program::compile(const Signature& signature) const {
  std::string key;
  key.reserve(256);
  key += key_;
  return cached_executable(*this, std::move(key), own_keys_.get(), signature);
}

}  // namespace emmex::graph
