// Between float32 and quantized values.

#include "ir/low_precision.h"
#include "ops/families.h"
#include "ops/quantized/entropy.h"
#include "ops/quantized/scales.h"

namespace emmex::ops::quantized {
namespace {

using ops::param;

constexpr std::string_view kTypeDoc = "The output's dtype.";

struct Quantize {
  enum class Type { kInt8, kUint8 };
  Type out_type = Type::kUint8;

  DType dtype() const { return out_type == Type::kInt8 ? DType::kInt8 : DType::kUint8; }
};

struct Requantize : Calibrated {
  enum class Type { kAuto, kInt8, kUint8 };
  Type out_type = Type::kInt8;

  DType dtype() const {
    const bool suits_unsigned = is_calibrated() && min_calib_range >= 0;
    const bool is_unsigned = out_type == Type::kAuto ? suits_unsigned : out_type == Type::kUint8;
    return is_unsigned ? DType::kUint8 : DType::kInt8;
  }
};

struct Dequantize {
  enum class Type { kFloat32 };
  Type out_type = Type::kFloat32;
};

struct CalibrateEntropy {
  std::int64_t num_quantized_bins = 255;
};

void with_ranges(Shapes& s) {
  ops::shape_of_data(s);
  range_shapes(s, 1);
}

template <class Options>
void requested_types(const Options& p, Types& t) {
  t.unify(t.output(), p.dtype());
  range_types(t, 1);
}

// Signed integers reach equally far on both sides.
Values outputs_as(DType dtype, Value real, const Range& range) {
  const bool is_signed = dtype == DType::kInt8;
  return quantized(real, dtype, is_signed ? Range::around_zero(range.magnitude()) : range)
      .outputs();
}

Value as_float32(Value x) {
  if (!is_floating(x.dtype())) fail("data is {}, but must be floating-point", x.dtype());
  return cast(stop_gradient(x), DType::kFloat32);
}

Values lower_quantize(const Quantize& p, Inputs& in) {
  return outputs_as(p.dtype(), as_float32(in[0]), quantized_input(in, 0, 1).range);
}

// Bytes are taken for quantized already: over the calibrated range, or in steps of 1.
Values lower_quantize_v2(const Requantize& p, Inputs& in) {
  const DType given = in[0].dtype();
  if (given != DType::kInt8 && given != DType::kUint8) {
    const Value real = as_float32(in[0]);
    return outputs_as(p.dtype(), real, p.range_of(real));
  }
  const Calibrated whole = given == DType::kInt8 ? Calibrated{-127, 127} : Calibrated{0, 255};
  const Quantized bytes = {in[0], p.is_calibrated() ? p.range_of(in[0]) : whole.range_of(in[0])};
  return given == p.dtype() ? bytes.outputs() : outputs_as(p.dtype(), bytes.real(), bytes.range);
}

Values lower_requantize(const Requantize& p, Inputs& in) {
  const Value real = quantized_input(in, 0, 1).real();
  const Range range = p.range_of(real);
  return outputs_as(p.dtype(), real, {zeros_like(range.low), range.magnitude()});
}

Values lower_asymmetric(const Calibrated& p, Inputs& in) {
  const Value real = as_float32(in[0]);
  const Range range = p.range_of(real);
  const Value scale = where(range.high > range.low, 255 / (range.high - range.low), 1);
  const Value shift = 255 - range.high * scale;
  return {saturated(real * scale + shift, DType::kUint8), reshape(scale, {1}), reshape(shift, {1})};
}

Values lower_entropy(const CalibrateEntropy& p, Inputs& in) {
  const auto find = [levels = p.num_quantized_bins](ir::HostArrays given, ir::HostArrays out) {
    const Threshold best =
        entropy_threshold(given[0].elements<double>(), given[1].elements<double>(), levels);
    out[0].elements<float>()[0] = static_cast<float>(best.value);
    out[1].elements<float>()[0] = static_cast<float>(best.divergence);
  };
  const auto as_float64 = [](Value x) { return cast(stop_gradient(x), DType::kFloat64); };
  check_histogram(in[0].shape().size(), in[1].shape().size(), p.num_quantized_bins);
  return ir::host(text("entropy {}", p.num_quantized_bins), {as_float64(in[0]), as_float64(in[1])},
                  {2, {DType::kFloat32, {1}}}, find);
}

void add_calibration_op(ops::Registry& registry) {
  registry.add(
      op::Function<CalibrateEntropy>("_contrib_calibrate_entropy"),
      {.doc = "Finds the range whose quantization changes a histogram around zero the least.",
       .inputs = {"hist", "hist_edges"},
       .outputs =
           [](const CalibrateEntropy&) { return ops::Outputs{{"threshold"}, {"divergence"}}; },
       .params = {param(&CalibrateEntropy::num_quantized_bins, "num_quantized_bins",
                        "The number of levels.")
                      .at_least(1)},
       .infer =
           [](Shapes& s) {
             s.unify(s.output(), {1});
             range_shapes(s, 2);
           },
       .types =
           [](Types& t) {
             t.unify(t.output(), DType::kFloat32);
             range_types(t, 2);
           },
       .lower = lower_entropy});
}

}  // namespace

void add_conversion_ops(ops::Registry& registry) {
  const std::vector<ops::InputRule> with_range = {"data", "min_range", "max_range"};
  const auto three = [] { return ops::numbered_outputs(3); };
  const ops::Params choice =
      ops::Params{param(&Requantize::out_type, "out_type",
                        "The output's dtype; 'auto' is uint8 for a calibrated range from 0 up.")
                      .one_of({"auto", "int8", "uint8"})} +
      calibration_params<Requantize>();
  registry.add(
      op::Function<Quantize>("_contrib_quantize"),
      {.doc = "Quantizes over a given range, and returns the integers with their range.",
       .inputs = with_range,
       .outputs = three,
       .params = {param(&Quantize::out_type, "out_type", kTypeDoc).one_of({"int8", "uint8"})},
       .infer = with_ranges,
       .types = requested_types<Quantize>,
       .lower = lower_quantize});
  registry.add(op::Function<Requantize>("_contrib_quantize_v2"),
               {.doc = "Quantizes over the calibrated range, or else over the data's own.",
                .outputs = three,
                .params = choice,
                .infer = with_ranges,
                .types = requested_types<Requantize>,
                .lower = lower_quantize_v2});
  registry.add(
      op::Function<Requantize>("_contrib_requantize"),
      {.doc = "Converts int32 to 8 bits, over the calibrated range or else the data's own.",
       .inputs = with_range,
       .outputs = three,
       .params = choice,
       .infer = with_ranges,
       .types =
           [](const Requantize& p, Types& t) {
             t.unify(0, DType::kInt32);
             requested_types(p, t);
           },
       .lower = lower_requantize});
  registry.add(op::Function<Dequantize>("_contrib_dequantize"),
               {.doc = "Returns the numbers that quantized integers stand for.",
                .inputs = with_range,
                .params = {param(&Dequantize::out_type, "out_type", kTypeDoc).one_of({"float32"})},
                .infer = with_ranges,
                .types =
                    [](Types& t) {
                      if (t[0] != DType::kInt32) check_bytes(t, 0);
                      t.unify(t.output(), DType::kFloat32);
                      range_types(t, 1);
                    },
                .lower = [](Inputs& in) { return quantized_input(in, 0, 1).real(); }});
  registry.add(
      op::Function<Calibrated>("_contrib_quantize_asym"),
      {.doc = "Spreads a range over uint8, as data * scale + shift, and returns those two.",
       .outputs = [] { return ops::Outputs{{"output"}, {"scale"}, {"shift"}}; },
       .params = calibration_params<Calibrated>(),
       .infer = with_ranges,
       .types =
           [](Types& t) {
             t.unify(t.output(), DType::kUint8);
             range_types(t, 1);
           },
       .lower = lower_asymmetric});
  add_calibration_op(registry);
}

}  // namespace emmex::ops::quantized
