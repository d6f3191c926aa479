#include "backend/cpu/attention_loops.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/attention_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

// While all scores are -inf, their exponentials are 0. If that stays so, 0 / 0 gives the NaN that a
// softmax would.
HWY_INLINE float shift_of(float largest) { return largest == -INFINITY ? 0 : largest; }

// The maxima come first, so that no row's exponentials wait for theirs.
void exponentiate(float* scores, std::int64_t row_stride, std::int64_t count,
                  std::span<RunningSoftmax> states, float* factors) {
  for (std::int64_t i = 0; i < std::ssize(states); ++i) {
    const float last = states[i].largest;
    const float largest = std::max(last, hn::GetLane(largest_of(scores + (i * row_stride), count)));
    states[i].largest = largest;
    factors[i] = largest == last ? 0 : last - largest;
  }
  for_each_vector(std::ssize(states), [=](auto at) HWY_ATTR {
    at.store(quick_exp_of_negative(at.load(factors)), factors);
  });
  for (std::int64_t i = 0; i < std::ssize(states); ++i, scores += row_stride) {
    const Vector shift = splat(shift_of(states[i].largest));
    Vector sum = hn::Zero(kFloats);
    for_each_vector(count, [&](auto at) HWY_ATTR {
      at.store(quick_exp_of_negative(at.load(scores) - shift), scores);
      sum += at.load(scores);
    });
    states[i].sum = (states[i].sum * factors[i]) + hn::ReduceSum(kFloats, sum);
  }
}

void normalize(float* scores, std::int64_t count, RunningSoftmax state) {
  const Vector shift = splat(shift_of(state.largest));
  const Vector factor = splat(1 / state.sum);
  for_each_vector(count, [=](auto at) HWY_ATTR {
    at.store(quick_exp_of_negative(at.load(scores) - shift) * factor, scores);
  });
}

void scale(float* x, std::int64_t count, float factor, float addend) {
  for_each_vector(count, [=](auto at) HWY_ATTR {
    at.store(hn::MulAdd(at.load(x), splat(factor), splat(addend)), x);
  });
}

void fill(float* x, const std::uint8_t* mask, std::int64_t count, bool where, float number) {
  for_each_vector(count, [=](auto at) HWY_ATTR {
    const auto is_filled = hn::Eq(as_floats(at.load(mask)), splat(where ? 1 : 0));
    at.store(hn::IfThenElse(is_filled, splat(number), at.load(x)), x);
  });
}

void softmax_gradient(float* gradient, const float* weights, std::int64_t count, float mean) {
  for_each_vector(count, [=](auto at) HWY_ATTR {
    at.store(at.load(weights) * (at.load(gradient) - splat(mean)), gradient);
  });
}

float dot(const float* x, const float* y, std::int64_t count) {
  return static_cast<float>(
      sum_over(count, [=](auto at) HWY_ATTR { return at.load(x) * at.load(y); }));
}

}  // namespace

const AttentionLoops* attention_loops_of_target() {
  static constexpr AttentionLoops kLoops = {exponentiate, normalize,        scale,
                                            fill,         softmax_gradient, dot};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(attention_loops_of_target);

const AttentionLoops& attention_loops() {
  return *HWY_DYNAMIC_DISPATCH(attention_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
