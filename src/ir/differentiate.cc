// Reverse-mode automatic differentiation of a graph of primitives.

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

// MXNet differentiates integer arithmetic too, and moves the gradients of bools about. Only a
// rule of its own takes a gradient across rounding to an integer.
bool passes_gradient(const Node& node, DType from, DType to) {
  if (node.as<CustomGradient>() != nullptr) return true;
  if (node.as<StopGradient>() != nullptr) return false;
  if (to == DType::kBool) return from == DType::kBool && node.as<Map>() == nullptr;
  return is_floating(to) || !is_floating(from);
}

ValueMap<bool> find_varying(const Graph& graph, const Values& sources) {
  ValueMap<bool> varies(graph);
  for (const Value source : sources) varies[source] = true;
  for (const Node& node : graph.nodes()) {
    for (const Value output : node.outputs()) {
      const auto moves_output = [&](Value input) {
        return varies[input] && passes_gradient(node, input.dtype(), output.dtype());
      };
      if (std::ranges::any_of(node.inputs, moves_output)) varies[output] = true;
    }
  }
  return varies;
}

bool starts_gradient(const Node& node) {
  const auto* custom = node.as<CustomGradient>();
  return custom != nullptr && custom->starts_gradient;
}

// The gradient of a range of one axis of a value.
struct Piece {
  int axis;
  Dim begin;
  Value gradient;
};

std::optional<Piece> piece_of(const Node& node, Value gradient) {
  const auto* slice = node.as<Slice>();
  if (slice == nullptr || slice->step != Shape::filled(slice->step.rank(), 1)) return std::nullopt;
  const Shape& whole = node.inputs[0].shape();
  int axis = 0;
  while (axis < whole.rank() && surely_equal(whole.dim(axis), slice->shape.dim(axis))) ++axis;
  if (axis == whole.rank() || !surely_equal(whole.without(axis), slice->shape.without(axis)) ||
      slice->shape.is_empty()) {
    return std::nullopt;
  }
  return Piece{axis, slice->begin.dim(axis), gradient};
}

// Takes out pieces that don't overlap, and joins them. Padding each step of a sequence with zeros
// instead would take time in proportion to the square of its length.
Value join_some(std::vector<Piece>& pieces, Value whole) {
  const int axis = pieces[0].axis;
  Values parts;
  Dim end;
  const auto fill_up_to = [&](const Dim& position) {
    if (surely_equal(position, end)) return;
    parts.push_back(
        constant(whole.graph(), {whole.dtype(), whole.shape().with(axis, position - end)}, 0));
  };
  std::vector<Piece> left;
  for (const Piece& piece : pieces) {
    if (piece.axis != axis || piece.begin < end) {
      left.push_back(piece);
      continue;
    }
    fill_up_to(piece.begin);
    parts.push_back(piece.gradient);
    end = piece.begin + piece.gradient.dim(axis);
  }
  fill_up_to(whole.dim(axis));
  pieces = std::move(left);
  return concatenate(parts, axis);
}

}  // namespace

Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources) {
  if (sources.empty()) return {};
  Graph& graph = sources[0].graph();
  const ValueMap<bool> varies = find_varying(graph, sources);
  ValueMap<Value> gradients(graph);
  const auto accumulate = [&](Value value, Value gradient) {
    if (!gradient || !varies[value]) return;
    expect(gradient.type() == value.type(), "a gradient has its value's type");
    gradients[value] = gradients[value] ? gradients[value] + gradient : gradient;
  };

  ValueMap<std::vector<Piece>> pieces(graph);
  const auto add_pieces = [&](Value value) {
    std::ranges::stable_sort(pieces[value], {},
                             [](const Piece& piece) { return piece.begin.hint(); });
    while (!pieces[value].empty()) accumulate(value, join_some(pieces[value], value));
  };

  std::vector<bool> leads_to_head(graph.nodes().size());
  for (int i = 0; i < std::ssize(heads); ++i) {
    accumulate(heads[i], head_gradients[i]);
    leads_to_head[heads[i].node().id] = true;
  }
  for (int id = static_cast<int>(leads_to_head.size()) - 1; id >= 0; --id) {
    if (!leads_to_head[id]) continue;
    const Node& node = graph.nodes()[id];
    for (const Value input : node.inputs) leads_to_head[input.node().id] = true;
    graph.origin = node.origin;
    for (const Value output : node.outputs()) add_pieces(output);
    Values arriving = gradients.at(node.outputs());
    if (starts_gradient(node) && !arriving[0]) arriving[0] = zeros_like(node.output());
    if (std::ranges::all_of(arriving, [](Value gradient) { return !gradient; })) continue;
    if (const std::optional<Piece> piece = piece_of(node, arriving[0])) {
      pieces[node.inputs[0]].push_back(*piece);
      continue;
    }
    const Values leaving = input_gradients(node, arriving);
    for (int i = 0; i < std::ssize(leaving); ++i) accumulate(node.inputs[i], leaving[i]);
  }

  Values results;
  for (const Value source : sources) {
    results.push_back(gradients[source] ? gradients[source] : zeros_like(source));
  }
  return results;
}

Values gradients_through(FunctionRef<Values(const Values&)> function, const Values& inputs,
                         const Values& result_gradients) {
  Graph own;
  Values operands;
  for (const Value x : inputs) operands.push_back(own.add_input(x.type()));
  Values given = inputs;
  Values arriving;
  for (const Value grad : result_gradients)
    arriving.push_back(grad ? own.add_input(given.emplace_back(grad).type()) : grad);
  own.outputs = differentiate(function(operands), arriving, operands);
  return inlined(own, inputs[0].graph(), given);
}

}  // namespace emmex::ir
