#include "ops/quantized/scales.h"

#include "base/element.h"
#include "emmex/ops/matrix.h"
#include "ir/low_precision.h"
#include "ops/window.h"

namespace emmex::ops::quantized {
namespace {

// The largest float32 that int32 holds.
constexpr double kLargestInt32Float = 0x1p31 - 128;

Value number(Value beside, double value) {
  return ir::constant(beside.graph(), {DType::kFloat32, {}}, value);
}

// A calibrated range stays a constant, so that the steps that follow from it are constants too.
Value single(Value x) { return reshape(stop_gradient(x), {}); }

}  // namespace

Value Quantized::step() const { return range.magnitude() / highest_of(integers.dtype()); }

Quantized quantized_input(const ops::Inputs& in, int integers, int minimum) {
  return {in[integers], {single(in[minimum]), single(in[minimum + 1])}};
}

Quantized quantized(Value real, DType dtype, const Range& range) {
  const Value magnitude = range.magnitude();
  const double most = highest_of(dtype);
  const Value scaled = real * where(magnitude > 0, most / magnitude, 0);
  if (dtype != DType::kInt32) return {saturated(scaled, dtype, -most), range};
  return {cast(round(clamp(scaled, -kLargestInt32Float, kLargestInt32Float)), dtype), range};
}

Quantized in_steps_of(Value step, Value integers) {
  return {integers, Range::around_zero(step * highest_of(DType::kInt32))};
}

Range measured_range(Value real) {
  if (real.shape().size() == 0) return {number(real, 0), number(real, 0)};
  const auto extreme = [&](ir::Reduction op) {
    return single(reduce(op, real, ir::all_axes(real.rank())));
  };
  return {minimum(extreme(ir::Reduction::kMin), 0), maximum(extreme(ir::Reduction::kMax), 0)};
}

Range Calibrated::range_of(Value real) const {
  if (min_calib_range && max_calib_range)
    return {number(real, *min_calib_range), number(real, *max_calib_range)};
  if (min_calib_range || max_calib_range)
    fail("min_calib_range and max_calib_range must be given together");
  return measured_range(real);
}

Quantized Calibrated::result_of(Value real, DType calibrated_dtype) const {
  const Range range = range_of(real);
  if (is_calibrated()) return quantized(real, calibrated_dtype, range);
  return quantized(real, DType::kInt32, Range::around_zero(range.magnitude()));
}

ops::Outputs with_range_outputs() { return {{"output"}, {"min_output"}, {"max_output"}}; }

void range_shapes(ops::Shapes& s, int first) {
  for (int port = first; port < s.port_count(); ++port) {
    const bool is_scalar = port < s.output() && s[port] == Shape();
    if (port != s.output() && !is_scalar) s.unify(port, {1});
  }
}

void range_types(ops::Types& t, int first) {
  for (int port = first; port < t.port_count(); ++port) {
    if (port != t.output()) t.unify(port, DType::kFloat32);
  }
}

void check_bytes(const ops::Types& t, int port) {
  if (t[port] != DType::kUnknown && t[port] != DType::kInt8 && t[port] != DType::kUint8)
    fail("{} is {}, but must be int8 or uint8", t.name_of(port), t[port]);
}

void infer_as(const ops::Call& call, ops::Shapes& s) {
  std::vector<Shape> inputs;
  for (int port = 0; port < std::ssize(call.inputs()); ++port) inputs.push_back(s[port]);
  std::vector<Shape> outputs(call.outputs().size(), Shape::unknown());
  outputs[0] = s[s.output()];
  ops::Shapes own(call, inputs, outputs);
  ops::infer(own);
  for (int port = 0; port < own.input_count(); ++port) s.unify(port, own[port]);
  s.unify(s.output(), own[own.output()]);
}

Value lower_as(const ops::Call& call, const Values& inputs) {
  ir::Graph& graph = inputs[0].graph();
  const ir::Origin origin = graph.origin;
  ops::Environment inference(graph, false, false);
  const Value result = ops::lower(call, call.op->name, inference, inputs).outputs[0];
  graph.origin = origin;
  return result;
}

Sums integer_sums(const ops::Call& layer, Value data, Value weight, DType dtype) {
  if (*layer.op->options_type == typeid(op::FullyConnected)) {
    const auto& p = *static_cast<const op::FullyConnected*>(layer.options.get());
    const Shape shape = p.flatten || data.rank() == 0 ? ops::flattened(data.shape()) : data.shape();
    const Shape rows = shape.without(shape.rank() - 1);
    const Value sums =
        low_precision_matmul(reshape(data, {rows.size(), shape.back()}), weight, dtype);
    return {reshape(sums, rows.followed_by({p.num_hidden})), rows.rank()};
  }
  const auto& p = *static_cast<const op::Convolution*>(layer.options.get());
  const ops::ChannelOrder order(p.layout, p.kernel.rank());
  const ir::LowPrecisionConv conv = {ops::window_of(p.kernel, p.stride, p.dilate, p.pad),
                                     p.num_group, dtype};
  const Value sums = ir::apply(conv, {order.channels_first(data), order.channels_first(weight)});
  const Value restored = order.restored(sums);
  return {restored, restored == sums ? 1 : sums.rank() - 1};
}

}  // namespace emmex::ops::quantized
