// Sums, products and concatenation of quantized values, whose ranges may differ.

#include <algorithm>

#include "emmex/ops/layout.h"
#include "ops/families.h"
#include "ops/quantized/scales.h"

namespace emmex::ops::quantized {
namespace {

struct Multiply : Calibrated {
  bool enable_float_output = false;
};

void pair_shapes(Shapes& s) {
  for (const int port : {1, s.output(), 1}) s.equate(0, port);
  range_shapes(s, 2);
}

// uint8 if all of the first inputs are, else int8; unknown while one of them is.
DType common_bytes(const Types& t, int count) {
  DType common = DType::kUint8;
  for (int port = 0; port < count; ++port) {
    check_bytes(t, port);
    if (common != DType::kUnknown && t[port] != DType::kUint8) common = t[port];
  }
  return common;
}

void sum_types(const Calibrated& p, Types& t) {
  const DType common = common_bytes(t, 2);
  t.unify(t.output(), p.is_calibrated() ? common : DType::kInt32);
  range_types(t, 2);
}

Values lower_sum(const Calibrated& p, Inputs& in) {
  const Quantized x = quantized_input(in, 0, 2);
  const Quantized y = quantized_input(in, 1, 4);
  const Value total = x.real() + y.real();
  const Range widest = Range::around_zero(x.range.magnitude() + y.range.magnitude());
  return quantized(total, in.output_dtype(), p.is_calibrated() ? p.range_of(total) : widest)
      .outputs();
}

void product_types(const Multiply& p, Types& t) {
  common_bytes(t, 2);
  const DType integers = p.is_calibrated() ? DType::kInt8 : DType::kInt32;
  t.unify(t.output(), p.enable_float_output ? DType::kFloat32 : integers);
  range_types(t, 2);
}

Values lower_product(const Multiply& p, Inputs& in) {
  const Value step = quantized_input(in, 0, 2).step() * quantized_input(in, 1, 4).step();
  const Value steps = cast(in[0], DType::kFloat32) * cast(in[1], DType::kFloat32);
  if (p.enable_float_output) return {steps * step};
  if (p.is_calibrated()) return p.result_of(steps * step, DType::kInt8).outputs();
  return in_steps_of(step, cast(steps, DType::kInt32)).outputs();
}

std::vector<ops::Input> concat_inputs(const op::Concat& p) {
  std::vector<ops::Input> inputs = ops::numbered_inputs("arg", p.num_args);
  for (std::int64_t i = 0; i < p.num_args; ++i) {
    for (const char* end : {"min", "max"}) inputs.push_back({text("arg{}_{}", i, end)});
  }
  return inputs;
}

Values lower_concat(const op::Concat& p, Inputs& in) {
  const int count = in.size() / 3;
  std::vector<Quantized> parts;
  parts.reserve(count);
  for (int i = 0; i < count; ++i) parts.push_back(quantized_input(in, i, count + (2 * i)));
  Range range = parts[0].range;
  for (const Quantized& part : parts)
    range = {minimum(range.low, part.range.low), maximum(range.high, part.range.high)};
  Values rescaled;
  for (const Quantized& part : parts)
    rescaled.push_back(quantized(part.real(), in.output_dtype(), range).integers);
  return Quantized{lower_as(float_call(op::concat.op(), p), rescaled), range}.outputs();
}

// num_args counts only the data, so it can't be the operator's count of inputs.
void add_concat(ops::Registry& registry) {
  ops::Params params = registry.find(op::concat.op())->params;
  ops::Param& count = *std::ranges::find(params, "num_args", &ops::Param::name);
  count = std::move(count).at_least(1);
  count.doc = "The number of arrays; the minimum and the maximum of each follow them all.";
  registry.add(op::Function<op::Concat>("_contrib_quantized_concat"),
               {.doc = "Joins quantized arrays, over a range that holds all of theirs.",
                .list_inputs = concat_inputs,
                .outputs = with_range_outputs,
                .params = params,
                .infer =
                    [](const op::Concat& p, Shapes& s) {
                      infer_as(float_call(op::concat.op(), p), s);
                      range_shapes(s, s.input_count() / 3);
                    },
                .types =
                    [](Types& t) {
                      t.unify(t.output(), common_bytes(t, t.input_count() / 3));
                      range_types(t, t.input_count() / 3);
                    },
                .lower = lower_concat});
}

}  // namespace

void add_elementwise_ops(ops::Registry& registry) {
  const std::vector<ops::InputRule> pair = {"lhs",     "rhs",     "lhs_min",
                                            "lhs_max", "rhs_min", "rhs_max"};
  registry.add(op::Function<Calibrated>("_contrib_quantized_elemwise_add"),
               {.doc = "Adds quantized arrays: to 8 bits if it is calibrated, else to int32.",
                .inputs = pair,
                .outputs = with_range_outputs,
                .params = calibration_params<Calibrated>(),
                .infer = pair_shapes,
                .types = sum_types,
                .lower = lower_sum});
  registry.add(
      op::Function<Multiply>("_contrib_quantized_elemwise_mul"),
      {.doc = "Multiplies quantized arrays: to int8 if it is calibrated, else to int32.",
       .inputs = pair,
       .outputs =
           [](const Multiply& p) {
             return p.enable_float_output ? ops::Outputs(1) : ops::numbered_outputs(3);
           },
       .params = calibration_params<Multiply>() +
                 ops::Params{ops::param(&Multiply::enable_float_output, "enable_float_output",
                                        "Return float32, and no range.")},
       .infer = pair_shapes,
       .types = product_types,
       .lower = lower_product});
  add_concat(registry);
}

}  // namespace emmex::ops::quantized
