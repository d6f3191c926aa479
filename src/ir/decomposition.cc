#include "ir/decomposition.h"

#include <cmath>
#include <numbers>

#include "ir/attention.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/low_precision.h"
#include "ir/math.h"
#include "ir/numerics.h"
#include "ir/recurrent.h"

namespace emmex::ir {
namespace {

Value expand(const WindowNorm& p, Value x) {
  const auto window_sums = [&](Value terms) {
    return ir::apply(Pool{Reduction::kSum, p.window}, {terms});
  };
  return cast(root_of_squares(widened(x), window_sums, p.divisor, p.epsilon), x.dtype());
}

Values expand(const Softmax& p, const Values& in) {
  if (in[0].shape().is_empty()) return in;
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
  const bool guesses = !axes.empty() && x.dim(axes[0]) >= kParts && x.shape().count() >= kLargeSize;
  Value average =
      mean(guesses ? slice_axis(x, axes[0], 0, divided_up(x.dim(axes[0]), kParts)) : x, axes);
  const Value offsets = x - average;
  const Dim count = count_along(x.shape(), axes);
  const auto sum_of = [&](Value terms) { return sum(terms, axes); };
  const auto [squares, scale] =
      p.rescales ? scaled_squares(offsets, sum_of, p.epsilon * static_cast<double>(least(count)))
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

// The transpose of a linear map is its gradient at any point.
Value expand(const Resample& p, Value x) {
  if (!p.is_transposed) return p.decomposition(x, p.shape);
  const auto forward = [&](const Values& in) { return Values{p.decomposition(in[0], x.shape())}; };
  return gradients_through(forward, {constant(x.graph(), {x.dtype(), p.shape}, 0)}, {x})[0];
}

// The DFT as a dense matrix, which takes O(n^2) time.
Value expand(const Fft& p, Value x) {
  const Dim length = x.dim(1);
  const Value index = iota(x.graph(), length, DType::kFloat64);
  const Value period = size_value(x.graph(), length, DType::kFloat64);
  const Value angle =
      modulo(with_axis(index, 1) * index, period) * (-2 * std::numbers::pi / period);
  const Value matrix =
      cast(reshape(stack({cos(angle), sin(angle)}, 2), {length, 2 * length}), x.dtype());
  if (p.is_inverse) return matmul(reshape(x, {x.dim(0), 2 * length}), swap_last_axes(matrix));
  return reshape(matmul(x, matrix), x.shape().followed_by({2}));
}

}  // namespace

bool has_decomposition(const Primitive& primitive) {
  if (const auto* fft = std::get_if<Fft>(&primitive)) return fft->is_real;
  if (const auto* host = std::get_if<Host>(&primitive)) return host->decomposition != nullptr;
  return std::holds_alternative<Softmax>(primitive) ||
         std::holds_alternative<WindowNorm>(primitive) ||
         std::holds_alternative<Resample>(primitive) ||
         std::holds_alternative<Normalize>(primitive) ||
         std::holds_alternative<LowPrecisionConv>(primitive) ||
         std::holds_alternative<Recurrent>(primitive) ||
         std::holds_alternative<Attention>(primitive);
}

Values decomposition(const Primitive& primitive, const Values& inputs, Form form) {
  if (const auto* p = std::get_if<WindowNorm>(&primitive)) return {expand(*p, inputs[0])};
  if (const auto* softmax = std::get_if<Softmax>(&primitive)) return expand(*softmax, inputs);
  if (const auto* conv = std::get_if<LowPrecisionConv>(&primitive)) return {expand(*conv, inputs)};
  if (const auto* p = std::get_if<Recurrent>(&primitive)) return recurrent_as_loops(*p, inputs);
  if (const auto* p = std::get_if<Attention>(&primitive)) return {attention_as_matmuls(*p, inputs)};
  if (const auto* p = std::get_if<Resample>(&primitive)) return {expand(*p, inputs[0])};
  if (const auto* p = std::get_if<Host>(&primitive)) return p->decomposition(inputs);
  if (const auto* p = std::get_if<Fft>(&primitive)) return {expand(*p, inputs[0])};
  return expand(std::get<Normalize>(primitive), inputs, form);
}

}  // namespace emmex::ir
