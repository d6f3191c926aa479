#include "ir/decomposition.h"

#include <cmath>

#include "ir/build.h"
#include "ir/low_precision.h"
#include "ir/math.h"
#include "ir/numerics.h"

namespace emmex::ir {
namespace {

Values expand(const Softmax& p, const Values& in) {
  if (in[0].shape().size() == 0) return in;
  const Value x = widened(in[0]);
  const Value shifted = x - reduce(Reduction::kMax, x, {p.axis});
  const Value exponential = exp(shifted);
  const Value total = sum(exponential, {p.axis});
  return {cast(p.log ? shifted - log(total) : exponential / total, in[0].dtype())};
}

struct Statistics {
  Value mean;
  Value variance;
  Value inverse_deviation;
};

Statistics plain_statistics(const Normalize& p, Value x) {
  const Value average = mean(x, p.axes);
  const Value variance = mean(square(x - average), p.axes);
  return {average, variance, 1 / sqrt(variance + p.epsilon)};
}

// The mean of the squares would lose the variance of data far from zero, so the mean comes first.
// For an array that is too large for the cache, that of its first eighth is near enough: it is
// within three deviations of the whole's.
Statistics statistics_to_run(const Normalize& p, Value x) {
  constexpr std::int64_t kLargeSize = 1 << 17;
  constexpr std::int64_t kParts = 8;
  const Axes& axes = p.axes;
  const bool guesses =
      x.shape().size() >= kLargeSize && !axes.empty() && x.shape()[axes[0]] >= kParts;
  Value average = mean(
      guesses ? slice_axis(x, axes[0], 0, (x.shape()[axes[0]] + kParts - 1) / kParts) : x, axes);
  const Value offsets = x - average;
  const auto count = static_cast<double>(permuted(x.shape(), axes).size());
  const auto sum_of = [&](Value terms) { return sum(terms, axes); };
  const auto [squares, scale] = p.rescales
                                    ? scaled_squares(offsets, sum_of, p.epsilon * count)
                                    : ScaledSquares{sum_of(square(offsets)), full_like(average, 1)};
  Value scaled_variance = squares / count;
  if (guesses) {
    const Value error = mean(offsets, axes);
    average = average + error;
    scaled_variance = relu(scaled_variance - square(error * scale));
  }
  const Value inverse = scale / sqrt(scaled_variance + p.epsilon * scale * scale);
  // Its 0 would pass for a result.
  if (!p.rescales) return {average, scaled_variance, where(is_finite(squares), inverse, NAN)};
  // The scaled epsilon may have underflowed.
  return {average, scaled_variance / scale / scale,
          p.epsilon > 0 ? minimum(inverse, 1 / std::sqrt(p.epsilon)) : inverse};
}

Values expand(const Normalize& p, const Values& in, Form form) {
  const Value x = widened(in[0]);
  const Value scale = widened(in[1]);
  const auto [average, variance, inverse_deviation] =
      form == Form::kPlain ? plain_statistics(p, x) : statistics_to_run(p, x);
  const Value centered = x - average;
  const Value scaled = reduced(scale.shape(), p.axes) == scale.shape()
                           ? centered * (inverse_deviation * scale)
                           : centered * inverse_deviation * scale;
  Values results = {scaled + widened(in[2]), average, variance, inverse_deviation};
  for (Value& result : results) result = cast(result, in[0].dtype());
  return results;
}

Value expand(const LowPrecisionConv& p, const Values& in) {
  using enum LowPrecisionConv::Operand;
  const DType real = p.dtype == DType::kInt32 ? DType::kFloat64 : DType::kFloat32;
  Value y = ir::apply(Conv{Conv::Role::kForward, p.window, p.groups, in[kData].shape()},
                      {cast(in[kData], real), cast(in[kWeight], real)});
  if (in.size() <= kScale) return cast(y, p.dtype);
  y = y * along_axis(in[kScale], 1, y.rank()) + along_axis(in[kBias], 1, y.rank());
  if (in.size() > kResidual) y = y + cast(in[kResidual], real) * in[kFactor];
  return is_floating(p.dtype) ? cast(clamp(y, p.low, p.high), p.dtype)
                              : saturated(y, p.dtype, p.low, p.high);
}

}  // namespace

bool has_decomposition(const Primitive& primitive) {
  return std::holds_alternative<Softmax>(primitive) ||
         std::holds_alternative<Normalize>(primitive) ||
         std::holds_alternative<LowPrecisionConv>(primitive);
}

Values decomposition(const Primitive& primitive, const Values& inputs, Form form) {
  if (const auto* softmax = std::get_if<Softmax>(&primitive)) return expand(*softmax, inputs);
  if (const auto* conv = std::get_if<LowPrecisionConv>(&primitive)) return {expand(*conv, inputs)};
  return expand(std::get<Normalize>(primitive), inputs, form);
}

}  // namespace emmex::ir
