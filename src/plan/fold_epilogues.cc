// Each step that a product absorbs makes a new product node, and the old one dies. BatchNorm in
// inference is a scale and a bias, so it vanishes into the convolution before it.

#include "ir/build.h"
#include "ir/math.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Opcode;
using ir::Value;

// A MatMul or a forward Conv, taken apart.
struct Product {
  ir::Primitive primitive;
  Value data;
  Value weight;
  Value bias;
  Value residual;
  bool relu = false;
  int channel_axis = 0;
  int weight_channel_axis = 0;

  Value build() {
    const ir::Epilogue epilogue = {static_cast<bool>(bias), static_cast<bool>(residual), relu};
    if (auto* conv = std::get_if<ir::Conv>(&primitive)) conv->epilogue = epilogue;
    if (auto* matmul = std::get_if<ir::MatMul>(&primitive)) matmul->epilogue = epilogue;
    ir::Values inputs = {data, weight};
    if (bias) inputs.push_back(bias);
    if (residual) inputs.push_back(residual);
    return ir::apply(primitive, inputs);
  }
};

std::optional<Product> product_of(Value x) {
  const ir::Node& node = x.node();
  const auto* conv = node.as<ir::Conv>();
  const auto* matmul = node.as<ir::MatMul>();
  if (matmul == nullptr && (conv == nullptr || conv->role != ir::Conv::Role::kForward)) return {};
  const ir::Epilogue epilogue = conv != nullptr ? conv->epilogue : matmul->epilogue;
  return Product{node.primitive,
                 node.inputs[0],
                 node.inputs[1],
                 epilogue.bias ? node.inputs[2] : Value(),
                 epilogue.residual ? node.inputs.back() : Value(),
                 epilogue.relu,
                 conv != nullptr ? 1 : x.rank() - 1,
                 conv != nullptr ? 0 : x.rank() - 1};
}

// The vector that x repeats along all its other axes, if it is one.
Value vector_along(Value x, int axis) {
  const Value source = x.node().as<ir::Broadcast>() ? x.node().inputs[0] : x;
  const std::int64_t channels = x.shape()[axis];
  const bool is_vector = source.shape()[axis] == channels && source.shape().size() == channels;
  return is_vector ? ir::reshape(source, {channels}) : Value();
}

bool absorb(Product& product, Opcode op, Value other, bool may_scale) {
  if (product.relu) return false;
  if (op == Opcode::kRelu) return product.relu = true;
  if (product.residual || (op != Opcode::kAdd && op != Opcode::kMultiply)) return false;
  const Value vector = vector_along(other, product.channel_axis);
  if (op == Opcode::kMultiply) {
    if (!vector || !may_scale) return false;
    product.weight =
        product.weight * ir::along_axis(vector, product.weight_channel_axis, product.weight.rank());
    if (product.bias) product.bias = product.bias * vector;
  } else if (vector) {
    product.bias = product.bias ? product.bias + vector : vector;
  } else {
    if (other.node().as<ir::Broadcast>() || other.node().as<ir::Constant>()) return false;
    product.residual = other;
  }
  return true;
}

}  // namespace

GraphPointer fold_epilogues(const ir::Graph& graph, const backend::Backend& backend,
                            const std::vector<bool>& fixed_inputs) {
  const ir::ValueMap<int> uses = ir::use_counts(graph);
  const ir::ValueMap<bool> is_fixed = fixed_values(graph, fixed_inputs);
  // Scaling weights pays only if the result is kept.
  ir::ValueMap<bool> has_fixed_weight(graph);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, ir::Values inputs) {
    if (product_of(node.output())) has_fixed_weight[node.output()] = is_fixed[node.inputs[1]];
    const auto* map = node.as<ir::Map>();
    for (std::size_t i = 0; map != nullptr && i < inputs.size(); ++i) {
      std::optional<Product> product = product_of(inputs[i]);
      if (!product || uses[node.inputs[i]] > 1 || !backend.takes_epilogue(inputs[i].node()))
        continue;
      const std::size_t other = inputs.size() - 1 - i;
      const bool may_scale = has_fixed_weight[node.inputs[i]] && is_fixed[node.inputs[other]];
      if (!absorb(*product, map->op, inputs[other], may_scale)) continue;
      has_fixed_weight[node.output()] = has_fixed_weight[node.inputs[i]];
      target.origin = joined(inputs[i].node().origin, node.origin);
      return ir::Values{product->build()};
    }
    return target.add_node(node.primitive, std::move(inputs));
  });
}

}  // namespace emmex::plan
