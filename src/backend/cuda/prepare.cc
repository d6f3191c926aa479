#include "backend/cuda/prepare.h"

#include <algorithm>

#include "backend/cuda/libraries/kernels.h"
#include "ir/attention_pattern.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

using ir::Value;
using ir::Values;

bool is_view(const ir::Node& node) {
  return is_one_of<ir::Reshape, ir::Transpose, ir::Slice, ir::Broadcast>(node.primitive);
}

// Rewrites a graph, with a look at what lies behind each node.
class Rewriter {
 public:
  explicit Rewriter(const ir::Graph& graph)
      : graph_(graph), uses_(ir::use_counts(graph)), renamed_(graph) {}

  /// `better` returns a node's replacement, or none.
  std::unique_ptr<ir::Graph> run(FunctionRef<Value(const ir::Node&)> better) {
    return ir::rewrite(graph_, [&](ir::Graph& target, const ir::Node& node, Values inputs) {
      for (std::size_t i = 0; i < inputs.size(); ++i) renamed_[node.inputs[i]] = inputs[i];
      const Value replacement = better(node);
      return replacement ? Values{replacement} : target.add_node(node.primitive, std::move(inputs));
    });
  }

  /// The new graph's value for one that an earlier node, or the present one, reads.
  Value renamed(Value x) const { return renamed_[x]; }
  const ir::ValueMap<int>& uses() const { return uses_; }

  /// The new value in `dtype`, if it has that or is views of a widening from it; else none.
  Value in_low_precision(Value x, DType dtype) const {
    if (x.dtype() == dtype) return renamed_[x];
    const ir::Node& node = x.node();
    if (node.as<ir::Cast>())
      return node.inputs[0].dtype() == dtype && x.dtype() == DType::kFloat32
                 ? renamed_[node.inputs[0]]
                 : Value();
    const Value source = is_view(node) ? in_low_precision(node.inputs[0], dtype) : Value();
    return source ? ir::apply(node.primitive, {source}) : Value();
  }

 private:
  const ir::Graph& graph_;
  ir::ValueMap<int> uses_;
  ir::ValueMap<Value> renamed_;
};

// A float32 value that is about to be rounded, from a kernel on 16-bit operands; or none.
Value computed_in_low_precision(const Rewriter& graph, Value x, DType dtype) {
  const ir::Node& node = x.node();
  int uses = 0;
  for (const Value output : node.outputs()) uses += graph.uses()[output];
  if (x.dtype() != DType::kFloat32 || x.index() != 0 || uses != 1) return {};
  if (is_view(node)) {
    const Value source = computed_in_low_precision(graph, node.inputs[0], dtype);
    return source ? ir::apply(node.primitive, {source}) : Value();
  }
  if (!is_one_of<ir::MatMul, ir::Softmax, ir::Normalize>(node.primitive)) return {};
  Values operands;
  for (const Value input : node.inputs) {
    if (!operands.emplace_back(graph.in_low_precision(input, dtype))) return {};
  }
  return operands[0].graph().add_node(node.primitive, operands)[0];
}

Value kept_in_low_precision(const Rewriter& graph, const ir::Node& node) {
  const DType dtype = node.types[0].dtype;
  if (!node.as<ir::Cast>() || !is_short_float(dtype)) return {};
  return computed_in_low_precision(graph, node.inputs[0], dtype);
}

Value as_attention(const Rewriter& graph, const ir::Node& node, const backend::Backend& backend) {
  const ir::Type& type = node.types[0];
  std::optional<ir::FoundAttention> found =
      is_short_float(type.dtype) ? attention_ending_in(node, graph.uses()) : std::nullopt;
  if (!found) return {};
  Values operands;
  for (const Value x : found->operands) {
    if (!operands.emplace_back(graph.in_low_precision(x, type.dtype))) return {};
  }
  if (found->batch.rank() != 2) found->batch = {1, found->batch.count()};
  return found->build(operands, type.shape, [&](const ir::Node& fused) {
    return backend.support(fused) == backend::Support::kKernel;
  });
}

Value as_complex(Value x, const ir::Fft& p) {
  const Value y = ir::apply(ir::Fft{p.is_inverse, false},
                            {p.is_inverse ? x : ir::stack({x, zeros_like(x)}, 2)});
  return p.is_inverse ? index_axis(y, 2, 0) : y;
}

Value with_padding_apart(const Rewriter& graph, const ir::Node& node, ir::Conv conv) {
  const ir::Window window = conv.window;
  if (pads_evenly(window, conv.data_shape) || !is_floating(node.inputs[0].dtype())) return {};
  const Shape before = Shape{0, 0}.followed_by(window.pad_begin);
  const Shape after = Shape{0, 0}.followed_by(window.pad_end);
  conv.window.pad_begin = conv.window.pad_end = Shape::filled(window.rank(), 0);
  for (int axis = 0; axis < before.rank(); ++axis)
    conv.data_shape[axis] += before[axis] + after[axis];
  Values inputs;
  for (const Value input : node.inputs) inputs.push_back(graph.renamed(input));
  if (conv.role == ir::Conv::Role::kDataGradient) {
    const ir::Slice inside = {before, Shape::filled(before.rank(), 1), node.types[0].shape};
    return ir::apply(inside, {ir::apply(conv, inputs)});
  }
  inputs[0] = ir::pad(inputs[0], before, after);
  return ir::apply(conv, inputs);
}

}  // namespace

std::unique_ptr<ir::Graph> prepare(const ir::Graph& graph, const backend::Backend& backend) {
  Rewriter first(graph);
  const std::unique_ptr<ir::Graph> low_precision =
      first.run([&](const ir::Node& node) { return kept_in_low_precision(first, node); });
  Rewriter second(*low_precision);
  return second.run([&](const ir::Node& node) {
    if (const auto* conv = node.as<ir::Conv>()) return with_padding_apart(second, node, *conv);
    if (const auto* fft = node.as<ir::Fft>())
      return as_complex(second.renamed(node.inputs[0]), *fft);
    return node.as<ir::MatMul>() ? as_attention(second, node, backend) : Value();
  });
}

}  // namespace emmex::cuda
