// Elementwise operators that have parameters of their own, or more than two inputs.

#include <cmath>

#include "base/element.h"
#include "base/numpy_mode.h"
#include "emmex/ops/numpy_elementwise.h"
#include "ops/limits.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using op::AmpMulticast;
using op::Cast;

Value first_input(Inputs& in) { return in[0]; }

// Only floating-point data changes its dtype.
void amp_cast_type(const Cast& p, Types& t) {
  if (t[0] != DType::kUnknown) t.unify(t.output(), is_floating(t[0]) ? p.dtype : t[0]);
}

void multicast_types(const AmpMulticast& p, Types& t) {
  DType common = t[0];
  for (int port = 0; port < t.input_count(); ++port) {
    if (t[port] == DType::kUnknown) return;
    const DType wider = promoted(common, t[port]);
    common = !p.cast_narrow ? wider : wider == common ? t[port] : common;
  }
  for (int port = t.output(); port < t.port_count(); ++port) t.unify(port, common);
}

void paired_shapes(Shapes& s) {
  for (int port = 0; port < s.input_count(); ++port) s.equate(port, s.output(port));
}

// array/sparse converts; a Plan sees only a cast from dense to dense.
Value lower_cast_storage(Inputs& in) { return in[0]; }

// Frontends send an infinity for a limit that is left out, so that promotes nothing.
void clip_types(const op::Clip& p, Types& t) {
  const bool promotes = has_numpy_shapes() && (is_fraction(p.a_min) || is_fraction(p.a_max));
  promotes&& t[0] != DType::kUnknown ? t.unify(t.output(), with_fraction(t, 0)) : same_types(t);
}

// A limit that an integer dtype can't hold must not wrap.
Value lower_clip(Inputs& in) {
  const DType dtype = in.output_dtype();
  Values limits = in.scalars(is_floating(dtype) ? dtype : DType::kFloat64);
  for (Value& limit : limits) {
    if (!is_floating(dtype)) limit = cast(clamp(limit, lowest_of(dtype), highest_of(dtype)), dtype);
  }
  return clamp(cast(in[0], dtype), limits[0], limits[1]);
}

Value lower_add_n(Inputs& in) {
  Value total = widened(in[0]);
  for (int i = 1; i < in.size(); ++i) total = total + widened(in[i]);
  return total;
}

Value lower_smooth_l1(Inputs& in) {
  const Value x = as_real(in[0]);
  const Value s = square(in.scalar(&op::SmoothL1::scalar, x.dtype()));
  return where(abs(x) <= 1 / s, s * x * x / 2, abs(x) - 0.5 / s);
}

Value lower_hard_sigmoid(const op::HardSigmoid& p, Inputs& in) {
  const Value y = as_real(in[0]) * p.alpha + p.beta;
  return where(y <= 0, 0, where(y >= 1, 1, y));
}

Value lower_gradient_multiplier(Inputs& in) {
  const Value factor = in.scalar(&op::Scalar::scalar, widened(in[0]).dtype());
  return with_gradient(in[0], {in[0], factor}, [](const Values& own, Value, Value grad) {
    return Values{cast(widened(grad) * own[1], grad.dtype())};
  });
}

Value lower_around(const np::Around& p, Inputs& in) {
  if (!is_floating(in[0].dtype()) && p.decimals >= 0) return in[0];
  const double scale = std::pow(10.0, std::abs(static_cast<double>(p.decimals)));
  const Value x = p.decimals >= 0 ? as_real(in[0]) * scale : as_real(in[0]) / scale;
  return p.decimals >= 0 ? round_half_even(x) / scale : round_half_even(x) * scale;
}

Value lower_nan_to_num(const np::NanToNum& p, Inputs& in) {
  const Value x = in[0];
  if (!is_floating(x.dtype())) return x;
  const Value limit = where(x > 0, full_like(x, p.posinf.value_or(highest_of(x.dtype()))),
                            p.neginf.value_or(lowest_of(x.dtype())));
  return where(is_finite(x), x, where(is_nan(x), p.nan, limit));
}

Value lower_polyval(Inputs& in) {
  check_rank(in[0], 1, "p");
  check_unrolled(in[0].shape()[0], "coefficients");
  const Value x = widened(in[1]);
  Value y = zeros_like(x);
  for (std::int64_t i = 0; i < in[0].shape()[0]; ++i) y = y * x + index_axis(widened(in[0]), 0, i);
  return y;
}

// A vector of conditions picks whole rows.
void infer_where(Shapes& s) {
  if (!s[0].is_known()) return;
  s.equate(1, 2);
  s.equate(1, s.output());
  s.equate(1, 2);
  if (s[0].rank() == 1 && s[1].rank() > 1) s.unify(0, {s[1].dim(0)});
  if (s[0].rank() > 1 || s[1].rank() == 1) s.equate(0, 1);
}

void where_types(Types& t) { t.equate(ir::axis_range(1, t.port_count())); }

void where_scalar_types(const np::WhereScalar& p, Types& t) {
  const bool promotes = is_fraction(p.scalar) || std::isinf(p.scalar);
  promotes&& t[1] != DType::kUnknown ? t.unify(t.output(), with_fraction(t, 1)) : where_types(t);
}

template <bool kIsFirst>
Value lower_where_scalar(Inputs& in) {
  const Value x = cast(in[1], in.output_dtype());
  const Value number = in.scalars(x.dtype())[0];
  return where(not_equal(in[0], 0), kIsFirst ? number : x, kIsFirst ? x : number);
}

Value lower_where(Inputs& in) {
  const Value condition = in[0].rank() == 1 ? along_axis(in[0], 0, in[1].rank()) : in[0];
  return where(not_equal(condition, 0), in[1], in[2]);
}

void add_casts(Registry& ops) {
  const Params dtype = {required(&Cast::dtype, "dtype", kDTypeDoc)};
  ops.add(op::cast, {.aliases = {"cast", "_npi_cast", "_npx_cast"},
                     .doc = "Converts to another dtype.",
                     .params = dtype,
                     .infer = same_shapes,
                     .types = requested_type<Cast>,
                     .lower = first_input});
  ops.add(op::amp_cast, {.doc = "Converts floating-point data to another dtype.",
                         .params = dtype,
                         .infer = same_shapes,
                         .types = amp_cast_type,
                         .lower = first_input});
  ops.add(
      op::amp_multicast,
      {.doc = "Converts all inputs to the widest of their dtypes.",
       .list_inputs = [](const AmpMulticast& p) { return numbered_inputs("data_", p.num_outputs); },
       .outputs =
           [](const AmpMulticast& p) {
             return p.num_outputs == 1 ? Outputs(1) : numbered_outputs(p.num_outputs);
           },
       .params = {required(&AmpMulticast::num_outputs, "num_outputs", kCountDoc).at_least(1),
                  param(&AmpMulticast::cast_narrow, "cast_narrow",
                        "Take the narrowest dtype instead.")},
       .infer = paired_shapes,
       .types = multicast_types,
       .lower = [](Inputs& in) { return in.values(); }});
  ops.add(op::copy_to,
          {.aliases = {"_npi_copyto"},
           .doc = "A copy, converted to the dtype of the output array if there is one.",
           .infer = same_shapes,
           .types =
               [](Types& t) {
                 if (t[t.output()] == DType::kUnknown) t.unify(t.output(), t[0]);
               },
           .lower = first_input});
  ops.add(op::cast_storage,
          {.aliases = {"_sparse_cast_storage"},
           .doc = "A copy in a given storage type.",
           .params = {required(&op::CastStorage::stype, "stype", "The storage type.")
                          .one_of({"csr", "default", "row_sparse"})},
           .infer = same_shapes,
           .lower = lower_cast_storage});
  ops.add(op::identity_with_attr_like_rhs,
          {.doc = "A copy of lhs, whose shape and dtype rhs shares.",
           .inputs = {"lhs", "rhs"},
           .infer = same_shapes,
           .lower = first_input});
}

void add_choices(Registry& ops) {
  constexpr std::string_view kDoc = "Takes x where the condition is not zero, and y elsewhere.";
  const Params number = {
      param(&np::WhereScalar::scalar, "scalar", "The number in the place of the missing input.")
          .at_launch()};
  ops.add(op::where, {.aliases = {"_sparse_where"},
                      .doc = kDoc,
                      .inputs = {"condition", "x", "y"},
                      .infer = infer_where,
                      .types = where_types,
                      .lower = lower_where});
  ops.add(np::where,
          {.doc = kDoc,
           .inputs = {"condition", "x", "y"},
           .types = where_types,
           .lower = [](Inputs& in) { return where(not_equal(in[0], 0), in[1], in[2]); }});
  // MXNet names these inputs after the number, not after the array.
  ops.add(np::where_lscalar,
          {.doc = "Takes a number where the condition is not zero, and the array elsewhere.",
           .inputs = {"condition", "x"},
           .params = number,
           .types = where_scalar_types,
           .lower = lower_where_scalar<true>});
  ops.add(np::where_rscalar,
          {.doc = "Takes the array where the condition is not zero, and a number elsewhere.",
           .inputs = {"condition", "y"},
           .params = number,
           .types = where_scalar_types,
           .lower = lower_where_scalar<false>});
  ops.add(np::where_scalar2,
          {.doc = kDoc,
           .inputs = {"condition"},
           .params = {param(&np::WhereScalars::x, "x", "One number.").at_launch(),
                      param(&np::WhereScalars::y, "y", "The other.").at_launch()},
           .infer = same_shapes,
           .types = fixed_type<DType::kFloat32>,
           .lower = [](Inputs& in) {
             const Values numbers = in.scalars(DType::kFloat32);
             return where(not_equal(in[0], 0), numbers[0], numbers[1]);
           }});
}

void add_formulas(Registry& ops) {
  ops.add(op::smooth_l1,
          {.aliases = {"_npx_smooth_l1"},
           .doc = "Quadratic within 1 / scalar^2 of 0, then linear.",
           .params =
               {param(&op::SmoothL1::scalar, "scalar", "Sets where the pieces meet.").at_launch()},
           .infer = same_shapes,
           .lower = lower_smooth_l1});
  ops.add(op::hard_sigmoid, {.doc = "alpha * x + beta, limited to the range from 0 to 1.",
                             .params = {param(&op::HardSigmoid::alpha, "alpha", "The slope."),
                                        param(&op::HardSigmoid::beta, "beta", "The value at 0.")},
                             .infer = same_shapes,
                             .lower = lower_hard_sigmoid});
  ops.add(op::quadratic, {.doc = "a * x^2 + b * x + c.",
                          .params = {param(&op::Quadratic::a, "a", "The factor of x^2."),
                                     param(&op::Quadratic::b, "b", "The factor of x."),
                                     param(&op::Quadratic::c, "c", "The constant term.")},
                          .infer = same_shapes,
                          .lower = [](const op::Quadratic& p, Inputs& in) {
                            return (as_real(in[0]) * p.a + p.b) * as_real(in[0]) + p.c;
                          }});
  ops.add(np::around, {.doc = "Rounds to some decimals, and halves to the even neighbour.",
                       .inputs = {"x"},
                       .params = {param(&np::Around::decimals, "decimals",
                                        "The places after the point, or before it if negative.")},
                       .infer = same_shapes,
                       .lower = lower_around});
  ops.add(np::nan_to_num, {.doc = "Replaces NaN and the infinities by numbers.",
                           .params = {param(&np::NanToNum::copy, "copy", kNoEffect),
                                      param(&np::NanToNum::nan, "nan", "For NaN."),
                                      param(&np::NanToNum::posinf, "posinf",
                                            "For infinity; by default the largest number."),
                                      param(&np::NanToNum::neginf, "neginf",
                                            "For minus infinity; by default the lowest number.")},
                           .infer = same_shapes,
                           .lower = lower_nan_to_num});
  ops.add(np::polyval,
          {.doc = "The polynomial with coefficients p, the highest power's first, at each x.",
           .inputs = {"p", "x"},
           .infer = [](Shapes& s) { s.equate(1, s.output()); },
           .lower = lower_polyval});
}

}  // namespace

void add_elementwise_ops(Registry& ops) {
  add_casts(ops);
  add_choices(ops);
  add_formulas(ops);
  ops.add(op::clip,
          {.aliases = {"_npi_clip", "_sparse_clip"},
           .doc = "Limits each element to a range.",
           .params = {required(&op::Clip::a_min, "a_min", "The lower limit.").at_launch(),
                      required(&op::Clip::a_max, "a_max", "The upper limit.").at_launch()},
           .infer = same_shapes,
           .types = clip_types,
           .lower = lower_clip});
  ops.add(op::add_n,
          {.aliases = {"ElementWiseSum", "_sparse_ElementWiseSum", "_sparse_add_n"},
           .doc = "The sum of any number of inputs.",
           .inputs = {"args"},
           .count_param = "num_args",
           .params = {required(&op::InputCount::num_args, "num_args", kCountDoc).unlisted()},
           .infer = same_shapes,
           .lower = lower_add_n});
  ops.add(op::gradient_multiplier,
          {.doc = "A copy that scales the gradient on its way back.",
           .params = {param(&op::Scalar::scalar, "scalar", "The gradient's factor.").at_launch(),
                      param(&op::Scalar::is_int, "is_int", kNoEffect)},
           .infer = same_shapes,
           .lower = lower_gradient_multiplier});
}

}  // namespace emmex::ops
