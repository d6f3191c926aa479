#include "backend/cpu/softmax_norm_loops.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/vector_targets.h"
#include "ir/numerics.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/softmax_norm_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void prefetch_next(const FloatRow& row, std::int64_t position) {
  prefetch_far(row.source + row.size + position);
  prefetch_far(row.target + row.size + position);
}

void softmax(const FloatRow& given, bool is_log) {
  const FloatRow row = given;
  const Vector largest = largest_of(row.source, row.size);
  const double total = sum_over(row.size, [&](auto at) HWY_ATTR {
    prefetch_next(row, at.first);
    const Vector shifted = at.load(row.source) - largest;
    const Vector exponential = exp_of_negative(shifted);
    at.store(is_log ? shifted : exponential, row.target);
    return exponential;
  });
  const Vector factor = splat(is_log ? 1 : static_cast<float>(1 / total));
  const Vector offset = splat(is_log ? static_cast<float>(-std::log(total)) : 0);
  for_each_vector(row.size, [&](auto at) HWY_ATTR {
    at.store(hn::MulAdd(at.load(row.target), factor, offset), row.target);
  });
}

HWY_NOINLINE RowStatistics rescaled_statistics(const FloatRow& row, float mean, double epsilon,
                                               double scale) {
  const double total = sum_over(row.size, [&](auto at) HWY_ATTR {
    const Vector scaled = (at.load(row.source) - splat(mean)) * splat(static_cast<float>(scale));
    return scaled * scaled;
  });
  const double variance = total / static_cast<double>(row.size) / scale / scale;
  return {mean, static_cast<float>(variance),
          static_cast<float>(1 / std::sqrt(variance + epsilon))};
}

RowStatistics normalize(const FloatRow& given, const float* scale, const float* shift,
                        double epsilon) {
  constexpr ir::SquareRange kRange = ir::square_range(DType::kFloat32);
  const FloatRow row = given;
  const auto count = static_cast<double>(row.size);
  const auto mean = static_cast<float>(
      sum_over(row.size, [&](auto at) HWY_ATTR { return at.load(row.source); }) / count);
  const double squares = sum_over(row.size, [&](auto at) HWY_ATTR {
    const Vector centered = at.load(row.source) - splat(mean);
    return centered * centered;
  });
  const auto variance = static_cast<float>(squares / count);
  RowStatistics found = {mean, variance, 1 / std::sqrt(variance + static_cast<float>(epsilon))};
  if (squares > kRange.large.limit) [[unlikely]]
    found = rescaled_statistics(given, mean, epsilon, kRange.large.scale);
  if (squares + (epsilon * count) < kRange.small.limit) [[unlikely]]
    found = rescaled_statistics(given, mean, epsilon, kRange.small.scale);
  const Vector factor = splat(found.inverse_deviation);
  for_each_vector(row.size, [&](auto at) HWY_ATTR {
    prefetch_next(row, at.first);
    const Vector normal = (at.load(row.source) - splat(mean)) * factor;
    at.store(hn::MulAdd(normal, at.load(scale), at.load(shift)), row.target);
  });
  return found;
}

}  // namespace

const SoftmaxNormLoops* softmax_norm_loops_of_target() {
  static constexpr SoftmaxNormLoops kLoops = {softmax, normalize};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(softmax_norm_loops_of_target);

const SoftmaxNormLoops& softmax_norm_loops() {
  return *HWY_DYNAMIC_DISPATCH(softmax_norm_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
