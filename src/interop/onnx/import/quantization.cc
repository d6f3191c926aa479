// Quantized operators, computed exactly in wider types: they are right, and no faster than floats.

#include "base/element.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

// A scale or a zero point, for the whole tensor, for each position of an axis, or for blocks of it.
Value spread(NodeCall& s, Value numbers, Value x) {
  const std::int64_t block = s.integer("block_size", 0);
  s.pass_over("axis");
  if (numbers.shape().size() == 1) return as_scalar(numbers);
  const int axis = s.axis(x, 1);
  if (block <= 0) return along_axis(numbers, axis, x.rank());
  ops::check_rank(numbers, x.rank(), "a scale for blocks");
  return take(numbers, iota(s.graph(), x.shape()[axis]) / static_cast<double>(block), axis);
}

Value saturated(Value x, Value zero_point) {
  const DType dtype = zero_point.dtype();
  if (is_floating(dtype)) unsupported("quantization to floats");
  return cast(
      clamp(round_half_even(x) + cast(zero_point, x.dtype()), lowest_of(dtype), highest_of(dtype)),
      dtype);
}

Value quantize(NodeCall& s) {
  s.pass_over("saturate");  // It concerns 8-bit floats only.
  const Value x = s[0];
  const std::int64_t precision = s.integer("precision", 0);
  const std::int64_t output = s.integer("output_dtype", 0);
  const DType real = precision != 0 ? dtype_of_code(precision) : ops::as_floating(s[1].dtype());
  const Value zero = s.optional(2)
                         ? spread(s, s[2], x)
                         : s.scalar(0, output != 0 ? dtype_of_code(output) : DType::kUint8);
  return saturated(widened(cast(x, real) / cast(spread(s, s[1], x), real)), zero);
}

Value dequantize(NodeCall& s) {
  const Value x = cast(s[0], DType::kInt64);
  const std::int64_t output = s.integer("output_dtype", 0);
  const Value scale = widened(spread(s, s[1], x));
  const Value centered = s.optional(2) ? x - cast(spread(s, s[2], x), DType::kInt64) : x;
  return cast(cast(centered, scale.dtype()) * scale,
              output != 0 ? dtype_of_code(output) : s[1].dtype());
}

Values quantize_dynamically(NodeCall& s) {
  const Value x = s[0];
  const Value low = minimum(as_scalar(reduce(ir::Reduction::kMin, flat(x), {0})), 0);
  const Value high = maximum(as_scalar(reduce(ir::Reduction::kMax, flat(x), {0})), 0);
  const Value scale = where(equal(high, low), 1, (high - low) / 255);
  const Value zero = saturated(-low / scale, s.scalar(0, DType::kUint8));
  return {saturated(x / scale, zero), scale, zero};
}

// A vector lies along that axis; any other shape broadcasts as it is.
Value aligned(Value numbers, Value x, int axis) {
  if (numbers.shape().size() == 1) return as_scalar(numbers);
  return numbers.rank() == 1 ? along_axis(numbers, checked_axis(axis, x.shape()), x.rank())
                             : numbers;
}

// float64 holds any sum of products of bytes exactly.
Value centered(Value x, Value zero_point, int axis) {
  const Value real = cast(x, DType::kFloat64);
  return zero_point ? real - cast(aligned(zero_point, x, axis), DType::kFloat64) : real;
}

Value requantized(NodeCall& s, Value sums, Value left_scale, Value right_scale) {
  const Value factor = widened(left_scale) * widened(right_scale) / widened(as_scalar(s[6]));
  return saturated(sums * cast(factor, DType::kFloat64), as_scalar(s[7]));
}

Value quantized_product(NodeCall& s) {
  return requantized(s, nn::matmul(centered(s[0], s[2], -2), centered(s[3], s[5], -1)),
                     aligned(s[1], s[0], -2), aligned(s[4], s[3], -1));
}

Value quantized_convolution(NodeCall& s) {
  const Value bias = s.optional(8) ? cast(s[8], DType::kFloat64) : Value();
  const Value sums = convolved(s, centered(s[0], s[2], 1), centered(s[3], s[5], 0), bias);
  return requantized(s, sums, as_scalar(s[1]), aligned(s[4], sums, 1));
}

}  // namespace

void add_quantization(Lowerings& table) {
  table.insert({
      {"ConvInteger",
       [](NodeCall& s) {
         return cast(
             convolved(s, centered(s[0], s.optional(2), 1), centered(s[1], s.optional(3), 0), {}),
             DType::kInt32);
       }},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger",
       [](NodeCall& s) {
         return cast(
             nn::matmul(centered(s[0], s.optional(2), -2), centered(s[1], s.optional(3), -1)),
             DType::kInt32);
       }},
      {"QLinearConv", quantized_convolution},
      {"QLinearMatMul", quantized_product},
      {"QuantizeLinear", quantize},
  });
}

}  // namespace emmex::onnx
