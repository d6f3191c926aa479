// The pass that fuses epilogues into int8 and bfloat16 GEMMs. Quantized operators and mixed
// precision spell out each op after a GEMM in float32. A LowPrecisionConv absorbs them, so that its
// sums go from registers straight to 8 or 16 bits. Roundings to bfloat16 between those ops drop
// out.

#include <algorithm>

#include "base/element.h"
#include "ir/build.h"
#include "ir/low_precision.h"
#include "ir/math.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::LowPrecisionConv;
using ir::Opcode;
using ir::Value;
using ir::Values;
using enum LowPrecisionConv::Operand;

bool is_gemm(const ir::Node& node) { return node.as<ir::Conv>() || node.as<ir::MatMul>(); }

bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }
bool is_real(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBfloat16; }

// The 8-bit or bfloat16 value that `x` was cast from, or else `x` itself.
Value before_widening(Value x) {
  if (x.node().as<ir::Cast>() == nullptr || x.dtype() != DType::kFloat32) return x;
  const Value source = x.node().inputs[0];
  return is_byte(source.dtype()) || source.dtype() == DType::kBfloat16 ? source : x;
}

Value number(Value beside, const Shape& shape, double value) {
  return ir::constant(beside.graph(), {DType::kFloat32, shape}, value);
}

// What x repeats along all axes but one, as a float32 vector of that axis's size or of one element.
Value repeated_in(Value x, int axis) {
  if (const auto* constant = x.node().as<ir::Constant>())
    return number(x, {1}, rounded_to(x.dtype(), constant->value));
  const Value source = x.node().as<ir::Broadcast>() ? x.node().inputs[0] : x;
  const Dim size = source.shape().count();
  if (size != 1 && (axis < 0 || !surely_equal(source.dim(axis), size))) return {};
  return cast(flat(source), DType::kFloat32);
}

// A LowPrecisionConv, taken apart to absorb one more op.
class LowPrecisionGemm {
 public:
  explicit LowPrecisionGemm(Value result)
      : conv_(*result.node().as<LowPrecisionConv>()),
        in_(result.node().inputs),
        shape_(result.shape()) {
    if (in_.size() > kScale) return;
    in_.push_back(number(result, {shape_.dim(1)}, 1));
    in_.push_back(number(result, {shape_.dim(1)}, 0));
  }

  Value build() const { return ir::apply(conv_, in_); }

  bool convert(DType dtype) {
    conv_.dtype = dtype;
    return true;
  }

  bool clamp(const ir::Activation& limits) {
    conv_.low = std::clamp(conv_.low, limits.low, limits.high);
    conv_.high = std::clamp(conv_.high, limits.low, limits.high);
    return limits.kind == ir::Activation::Kind::kClamp;
  }

  bool is_within(DType dtype) const {
    return conv_.low >= lowest_of(dtype) && conv_.high <= highest_of(dtype);
  }

  bool multiply(Value other) {
    const Value factor = repeated_in(other, channel_axis_in(other.shape()));
    if (!factor || (has_residual() && factor.shape().size() > 1)) return false;
    if (is_clamped()) {
      const auto* constant = factor.node().as<ir::Constant>();
      if (constant == nullptr || !(constant->value > 0) || std::isinf(constant->value))
        return false;
      conv_.low *= static_cast<float>(constant->value);
      conv_.high *= static_cast<float>(constant->value);
    }
    in_[kScale] = in_[kScale] * factor;
    in_[kBias] = in_[kBias] * factor;
    if (has_residual()) in_[kFactor] = in_[kFactor] * reshape(factor, {});
    return true;
  }

  bool add(Value other) {
    if (is_clamped()) return false;
    if (const Value addend = repeated_in(other, channel_axis_in(other.shape()))) {
      in_[kBias] = in_[kBias] + addend;
      return true;
    }
    if (has_residual() || other.node().as<ir::Broadcast>()) return false;
    Value factor = is_map(other, Opcode::kMultiply) && other.dtype() == DType::kFloat32
                       ? repeated_in(other.node().inputs[1], -1)
                       : Value();
    if (factor) other = other.node().inputs[0];
    factor = factor ? reshape(factor, {}) : number(other, {}, 1);
    in_.insert(in_.end(), {reshape(before_widening(other), shape_), factor});
    return true;
  }

 private:
  bool has_residual() const { return in_.size() > kResidual; }
  bool is_clamped() const { return conv_.low > -INFINITY || conv_.high < INFINITY; }

  // A dense layer's result is reshaped to have the channels last.
  int channel_axis_in(const Shape& shape) const {
    if (surely_equal(shape, shape_)) return 1;
    const bool is_rows = surely_equal(shape_.count(), shape_.dim(0) * shape_.dim(1));
    return is_rows && shape.rank() > 0 && surely_equal(shape.dim(shape.rank() - 1), shape_.dim(1))
               ? shape.rank() - 1
               : -1;
  }

  LowPrecisionConv conv_;
  Values in_;
  Shape shape_;
};

class LowPrecisionFuser {
 public:
  LowPrecisionFuser(const ir::Graph& graph, const backend::Backend& backend)
      : backend_(backend),
        uses_(ir::use_counts(graph)),
        is_factor_(graph),
        found_(graph),
        renamed_(graph) {
    for (const ir::Node* node : ir::live_nodes(graph)) {
      for (const Value input : node->inputs) is_factor_[input] |= is_gemm(*node);
    }
  }

  Values rewrite(ir::Graph& target, const ir::Node& node, Values inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) renamed_[node.inputs[i]] = inputs[i];
    Value& found = found_[node.output()];
    found = is_gemm(node) ? of_bfloat16(node, inputs) : absorbed(target, node, inputs);
    if (found) return {reshape(found, node.output().shape())};
    target.origin = node.origin;
    Values outputs = target.add_node(node.primitive, std::move(inputs));
    if (node.as<LowPrecisionConv>()) found = outputs[0];
    if (node.as<ir::Reshape>() && uses_[node.inputs[0]] == 1) found = found_[node.inputs[0]];
    return outputs;
  }

 private:
  Value if_supported(Value gemm) const {
    return backend_.support(gemm.node()) == backend::Support::kKernel ? gemm : Value();
  }

  Value of_bfloat16(const ir::Node& node, const Values& in) const {
    const Value data = before_widening(in[0]);
    const Value weight = before_widening(in[1]);
    if (in[0] == data || data.dtype() != DType::kBfloat16 || weight.dtype() != data.dtype())
      return {};
    if (const auto* conv = node.as<ir::Conv>()) {
      if (conv->role != ir::Conv::Role::kForward) return {};
      return if_supported(ir::apply(LowPrecisionConv{conv->window, conv->groups}, {data, weight}));
    }
    if (data.rank() != 2) return {};
    return if_supported(ir::low_precision_matmul(data, swap_last_axes(weight), DType::kFloat32));
  }

  // The LowPrecisionConv behind `source`, with one more op absorbed; or no value.
  Value extended(ir::Graph& target, const ir::Node& node, Value source,
                 FunctionRef<bool(LowPrecisionGemm&)> step) const {
    if (!found_[source] || uses_[source] > 1) return {};
    target.origin = joined(found_[source].node().origin, node.origin);
    LowPrecisionGemm gemm(found_[source]);
    return step(gemm) ? if_supported(gemm.build()) : Value();
  }

  Value absorbed_cast(ir::Graph& target, const ir::Node& node) const {
    const DType dtype = node.output().dtype();
    const Value source = node.inputs[0];
    const auto convert = [&](LowPrecisionGemm& gemm) { return gemm.convert(dtype); };
    if (is_byte(dtype)) {
      const Value exact = ir::before_rounding(source);
      if (!exact) return {};
      return extended(target, node, exact, [&](LowPrecisionGemm& gemm) {
        return gemm.is_within(dtype) && convert(gemm);
      });
    }
    // A GEMM that reads this cast's result will read the bfloat16 source instead.
    const bool stays_bfloat16 = source.dtype() == DType::kBfloat16 && is_factor_[node.output()];
    if (!is_real(dtype) || is_byte(source.dtype()) || stays_bfloat16) return {};
    if (source.dtype() != DType::kInt32 || !is_map(source, Opcode::kAdd))
      return extended(target, node, source, convert);
    // A quantized layer's bias is added in int32.
    return extended(target, node, source.node().inputs[0], [&](LowPrecisionGemm& gemm) {
      const Value bias = renamed_[source.node().inputs[1]];
      return uses_[source] == 1 && bias.node().as<ir::Broadcast>() && gemm.add(bias) &&
             convert(gemm);
    });
  }

  Value absorbed(ir::Graph& target, const ir::Node& node, const Values& inputs) const {
    if (node.as<ir::Cast>()) return absorbed_cast(target, node);
    if (!node.as<ir::Map>() || !is_real(node.output().dtype())) return {};
    if (const auto step = activation_ending_in(node, uses_)) {
      return extended(target, node, step->source,
                      [&](LowPrecisionGemm& gemm) { return gemm.clamp(step->activation); });
    }
    const bool adds = is_map(node.output(), Opcode::kAdd);
    if (!adds && !is_map(node.output(), Opcode::kMultiply)) return {};
    for (int i = 0; i < 2; ++i) {
      const auto step = [&](LowPrecisionGemm& gemm) {
        return adds ? gemm.add(inputs[1 - i]) : gemm.multiply(inputs[1 - i]);
      };
      if (const Value gemm = extended(target, node, node.inputs[i], step)) return gemm;
    }
    return {};
  }

  const backend::Backend& backend_;
  ir::ValueMap<int> uses_;
  ir::ValueMap<bool> is_factor_;
  // The LowPrecisionConv of the new graph that computes an old value, perhaps in another shape.
  ir::ValueMap<Value> found_;
  ir::ValueMap<Value> renamed_;
};

}  // namespace

GraphPointer fuse_low_precision(const ir::Graph& graph, const backend::Backend& backend) {
  const auto is_low_precision = [](const ir::Node& node) {
    return node.as<LowPrecisionConv>() || node.output().dtype() == DType::kBfloat16;
  };
  if (std::ranges::none_of(graph.nodes(), is_low_precision)) return nullptr;
  LowPrecisionFuser fuser(graph, backend);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, Values inputs) {
    return fuser.rewrite(target, node, std::move(inputs));
  });
}

}  // namespace emmex::plan
