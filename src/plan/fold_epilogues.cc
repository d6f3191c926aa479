// The pass that folds a bias, a scale, a residual and an activation into the MatMul or Conv before
// them. BatchNorm in inference is a bias, a scale and a bias, so it vanishes into its convolution.

#include <algorithm>

#include "ir/build.h"
#include "ir/math.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Opcode;
using ir::Value;

// A MatMul or a forward Conv, taken apart.
struct Gemm {
  ir::Primitive primitive;
  Value data;
  Value weight;
  Value bias;
  Value residual;
  ir::Activation activation;
  int channel_axis = 0;
  int weight_channel_axis = 0;

  Value build() {
    const ir::Epilogue epilogue = {static_cast<bool>(bias), static_cast<bool>(residual),
                                   activation};
    if (auto* conv = std::get_if<ir::Conv>(&primitive)) conv->epilogue = epilogue;
    if (auto* matmul = std::get_if<ir::MatMul>(&primitive)) matmul->epilogue = epilogue;
    ir::Values inputs = {data, weight};
    if (bias) inputs.push_back(bias);
    if (residual) inputs.push_back(residual);
    return ir::apply(primitive, inputs);
  }
};

std::optional<Gemm> gemm_of(Value x) {
  const ir::Node& node = x.node();
  const auto* conv = node.as<ir::Conv>();
  const auto* matmul = node.as<ir::MatMul>();
  if (matmul == nullptr && (conv == nullptr || conv->role != ir::Conv::Role::kForward)) return {};
  const ir::Epilogue epilogue = conv != nullptr ? conv->epilogue : matmul->epilogue;
  return Gemm{node.primitive,
              node.inputs[0],
              node.inputs[1],
              epilogue.bias ? node.inputs[2] : Value(),
              epilogue.residual ? node.inputs.back() : Value(),
              epilogue.activation,
              conv != nullptr ? 1 : x.rank() - 1,
              conv != nullptr ? 0 : x.rank() - 1};
}

// A weight stays fixed where it is repeated to a size that changes.
Value unrepeated(Value x) { return x.node().as<ir::Broadcast>() ? x.node().inputs[0] : x; }

// The vector that x repeats along all its other axes, if it is one.
Value vector_along(Value x, int axis) {
  const Value source = unrepeated(x);
  const Dim channels = x.dim(axis);
  const bool is_vector =
      surely_equal(source.dim(axis), channels) && surely_equal(source.shape().count(), channels);
  return is_vector ? ir::reshape(source, {channels}) : Value();
}

// Whether a sum subtracts x, as BatchNorm does its mean.
bool is_negated(Value x) {
  while (x.node().as<ir::Broadcast>() || x.node().as<ir::Reshape>()) x = x.node().inputs[0];
  return is_map(x, Opcode::kNegate);
}

// Folding the scale into the weights rounds the sums before the mean is subtracted. That is no
// worse than their own rounding unless they are exact, as where a dense layer or a first
// convolution picks raw features. Those keep the scale as a separate op, which costs a network up
// to 2%.
bool must_center_first(const Gemm& gemm) {
  if (!std::holds_alternative<ir::Conv>(gemm.primitive)) return true;
  Value source = gemm.data;
  while (is_view(source.node()) || source.node().as<ir::Cast>()) source = source.node().inputs[0];
  return source.node().as<ir::Input>() != nullptr;
}

// The other operand has as many elements as the GEMM's result, but may not have its shape.
bool absorb(Gemm& gemm, Opcode op, Value other, const Shape& shape, bool may_scale) {
  if (gemm.activation || gemm.residual || (op != Opcode::kAdd && op != Opcode::kMultiply))
    return false;
  const bool keeps_rows = gemm.channel_axis == shape.rank() - 1 && other.rank() > 0 &&
                          surely_equal(other.dim(-1), shape.dim(shape.rank() - 1));
  const Value vector = surely_equal(other.shape(), shape) ? vector_along(other, gemm.channel_axis)
                       : keeps_rows                       ? vector_along(other, other.rank() - 1)
                                                          : Value();
  if (op == Opcode::kMultiply) {
    if (!vector || !may_scale) return false;
    gemm.weight =
        gemm.weight * ir::along_axis(vector, gemm.weight_channel_axis, gemm.weight.rank());
    if (gemm.bias) gemm.bias = gemm.bias * vector;
  } else if (vector) {
    gemm.bias = gemm.bias ? gemm.bias + vector : vector;
  } else {
    if (other.node().as<ir::Broadcast>() || other.node().as<ir::Constant>()) return false;
    gemm.residual = ir::reshape(other, shape);
  }
  return true;
}

// Two clamps in a row become one.
bool absorb(Gemm& gemm, const ir::Activation& next) {
  ir::Activation& own = gemm.activation;
  if (!own) {
    own = next;
    return true;
  }
  if (own.kind != ir::Activation::Kind::kClamp || next.kind != own.kind) return false;
  own.low = std::clamp(own.low, next.low, next.high);
  own.high = std::clamp(own.high, next.low, next.high);
  return true;
}

class Folder {
 public:
  Folder(const ir::Graph& graph, const backend::Backend& backend,
         const std::vector<bool>& fixed_inputs)
      : backend_(backend),
        uses_(ir::use_counts(graph)),
        is_fixed_(fixed_values(graph, fixed_inputs)),
        found_(graph) {}

  ir::Values rewrite(ir::Graph& target, const ir::Node& node, ir::Values inputs) {
    Found& result = found_[node.output()];
    if (node.as<ir::Reshape>() && uses_[node.inputs[0]] == 1) result = found_[node.inputs[0]];
    if (node.as<ir::Map>()) {
      if (const Value folded = fold(target, node, inputs))
        return {ir::reshape(folded, node.output().shape())};
    }
    const ir::Values outputs = target.add_node(node.primitive, std::move(inputs));
    if (gemm_of(outputs[0]) && backend_.takes_epilogue(node))
      result = {outputs[0], is_fixed_[node.inputs[1]]};
    return outputs;
  }

 private:
  // The MatMul or Conv of the new graph that computes an old value, perhaps in another shape.
  struct Found {
    Value gemm;
    // Scaling weights pays only if they are fixed, so that the result is cached.
    bool may_scale_weight = false;
  };

  template <class Absorb>
  Value fold_into(ir::Graph& target, Value source, const ir::Node& node, Absorb absorb_step) {
    Found found = found_[source];
    if (!found.gemm) return {};
    Gemm gemm = gemm_of(found.gemm).value_or(Gemm());
    if (!absorb_step(gemm, found)) return {};
    target.origin = joined(found.gemm.node().origin, node.origin);
    found_[node.output()] = {gemm.build(), found.may_scale_weight};
    return found_[node.output()].gemm;
  }

  Value fold(ir::Graph& target, const ir::Node& node, const ir::Values& inputs) {
    if (const auto step = activation_ending_in(node, uses_)) {
      return fold_into(target, step->source, node,
                       [&](Gemm& gemm, const Found&) { return absorb(gemm, step->activation); });
    }
    for (int i = 0; i < 2 && inputs.size() == 2; ++i) {
      if (uses_[node.inputs[i]] > 1) continue;
      const auto absorb_step = [&](Gemm& gemm, Found& found) {
        const bool may_scale = found.may_scale_weight && is_fixed_[unrepeated(node.inputs[1 - i])];
        if (is_negated(inputs[1 - i]) && must_center_first(gemm)) found.may_scale_weight = false;
        return absorb(gemm, node.as<ir::Map>()->op, inputs[1 - i], found.gemm.shape(), may_scale);
      };
      if (const Value folded = fold_into(target, node.inputs[i], node, absorb_step)) return folded;
    }
    return {};
  }

  const backend::Backend& backend_;
  ir::ValueMap<int> uses_;
  ir::ValueMap<bool> is_fixed_;
  ir::ValueMap<Found> found_;
};

}  // namespace

GraphPointer fold_epilogues(const ir::Graph& graph, const backend::Backend& backend,
                            const std::vector<bool>& fixed_inputs) {
  Folder folder(graph, backend, fixed_inputs);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, ir::Values inputs) {
    return folder.rewrite(target, node, std::move(inputs));
  });
}

}  // namespace emmex::plan
