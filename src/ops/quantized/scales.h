#pragma once

// Quantized values in a lowering. An integer stands for that many steps, and the larger end of a
// value's range is at the largest integer of its dtype: 127, 255 or 2^31 - 1.

#include <optional>

#include "ops/registry.h"

namespace emmex::ops::quantized {

using ir::Value;
using ir::Values;

/// Two float32 of rank 0.
struct Range {
  Value low;
  Value high;

  Value magnitude() const { return maximum(abs(low), abs(high)); }
  static Range around_zero(Value magnitude) { return {-magnitude, magnitude}; }
};

struct Quantized {
  Value integers;
  Range range;

  Value step() const;
  /// As float32.
  Value real() const { return cast(integers, DType::kFloat32) * step(); }
  /// As an operator's three outputs.
  Values outputs() const { return {integers, reshape(range.low, {1}), reshape(range.high, {1})}; }
};

/// An input, with its minimum and its maximum at two neighbouring places.
Quantized quantized_input(const ops::Inputs& in, int integers, int minimum);
/// The nearest integers; int8 is kept from -127 to 127.
Quantized quantized(Value real, DType dtype, const Range& range);
/// int32 values with that scale.
Quantized in_steps_of(Value step, Value integers);
/// The minimum and the maximum, extended to include zero.
Range measured_range(Value real);

/// The parameters with which calibration fixes an output's range.
struct Calibrated {
  std::optional<double> min_calib_range{};
  std::optional<double> max_calib_range{};

  bool is_calibrated() const { return min_calib_range && max_calib_range; }
  /// The calibrated range, or else the measured one.
  Range range_of(Value real) const;
  /// As 8 bits if it is calibrated, and else as int32, which is to be requantized.
  Quantized result_of(Value real, DType calibrated_dtype) const;
};

/// For options that derive from Calibrated.
template <class Options>
ops::Params calibration_params() {
  using Member = std::optional<double> Options::*;
  return {ops::param(Member{&Options::min_calib_range}, "min_calib_range",
                     "The low end of the output's range, as calibration found it."),
          ops::param(Member{&Options::max_calib_range}, "max_calib_range", "Its high end.")};
}

// For the operators' rules.

ops::Outputs with_range_outputs();
/// The inputs from `first` on, and all outputs but the first, are each one float32.
void range_shapes(ops::Shapes& s, int first);
void range_types(ops::Types& t, int first);
/// Throws if the port's dtype is known, and neither int8 nor uint8.
void check_bytes(const ops::Types& t, int port);

/// A call of the float operator that a quantized one stands for.
template <class Options>
ops::Call float_call(std::string_view op, const Options& options) {
  return {&ops::operator_named(op), std::make_shared<const Options>(options)};
}
/// Infers the first inputs and the first output by the float operator's rule.
void infer_as(const ops::Call& call, ops::Shapes& s);
/// Lowers the float operator in inference mode, and returns its first output.
Value lower_as(const ops::Call& call, const Values& inputs);

/// The sums of a Convolution or a FullyConnected without its bias, and their axis of channels.
struct Sums {
  Value value;
  int channel_axis;

  /// A vector or one number, shaped to broadcast along that axis.
  Value spread(Value vector) const { return along_axis(vector, channel_axis, value.rank()); }
};
Sums integer_sums(const ops::Call& layer, Value data, Value weight, DType dtype);

}  // namespace emmex::ops::quantized
