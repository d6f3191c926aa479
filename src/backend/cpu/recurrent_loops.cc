#include "backend/cpu/recurrent_loops.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/recurrent_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

// tanh as a minimax ratio of polynomials, with a relative error of 3e-7.
HWY_INLINE Vector squashed(Vector x) {
  constexpr std::array<float, 5> kAbove = {1.34198288e-08F, 2.06612676e-05F, 0.00349899638F,
                                           0.133839801F, 1};
  constexpr std::array<float, 5> kBelow = {7.80473215e-07F, 0.000329103874F, 0.0258902069F,
                                           0.46717301F, 1};
  x = clamped(x, splat(-9), splat(9));
  const Vector square = x * x;
  return clamped(x * polynomial(square, kAbove) / polynomial(square, kBelow), splat(-1), splat(1));
}

HWY_INLINE Vector gate(Vector x) { return logistic<quick_exp_of_negative>(x); }

template <class Lanes>
HWY_INLINE Vector gate_sum(const CellStep& step, Lanes at, std::int64_t offset) {
  return at.load(step.from_input + offset) + at.load(step.from_hidden + offset);
}

template <class Lanes, std::size_t kCount>
HWY_INLINE void store_all(const std::array<Vector, kCount>& vectors, Lanes at, float* target,
                          std::int64_t width) {
  HWY_UNROLL(6)
  for (std::size_t i = 0; i < kCount; ++i) at.store(vectors[i], target + (i * width));
}

HWY_INLINE Vector logistic_slope(Vector y) { return y * (splat(1) - y); }
HWY_INLINE Vector tanh_slope(Vector y) { return hn::NegMulAdd(y, y, splat(1)); }

HWY_INLINE Vector clipped(const CellOptions& p, Vector cell) {
  if (p.clips_nan) cell = hn::IfThenElse(hn::IsNaN(cell), splat(p.cell_min), cell);
  return clamped(cell, splat(p.cell_min), splat(p.cell_max));
}

void plain(const CellOptions& p, const CellStep& step) {
  for_each_vector(p.width, [=](auto at) HWY_ATTR {
    const Vector x = gate_sum(step, at, 0);
    const Vector y = p.is_relu ? clamped(x, splat(0), splat(INFINITY)) : squashed(x);
    at.store(y, step.output);
    if (step.kept != nullptr) at.store(y, step.kept);
  });
}

template <bool kIsReset>
void gru(const CellOptions& p, const CellStep& step) {
  const std::int64_t width = p.width;
  for_each_vector(width, [=](auto at) HWY_ATTR {
    const Vector reset = kIsReset ? splat(1) : gate(gate_sum(step, at, 0));
    const Vector update = gate(gate_sum(step, at, width));
    const Vector scaled =
        at.load(kIsReset ? step.third_from_hidden : step.from_hidden + (2 * width));
    const Vector fresh =
        squashed(hn::MulAdd(reset, scaled, at.load(step.from_input + (2 * width))));
    at.store(hn::MulAdd(update, at.load(step.state) - fresh, fresh), step.output);
    if (step.kept != nullptr)
      store_all(std::array{reset, update, fresh, scaled}, at, step.kept, width);
  });
}

void gru_reset(const CellOptions& p, const CellStep& step) {
  for_each_vector(p.width, [=](auto at) HWY_ATTR {
    at.store(gate(gate_sum(step, at, 0)) * at.load(step.state), step.output);
  });
}

// The output waits for a second pass, so that the first is short enough for its steps to overlap.
void lstm(const CellOptions& p, const CellStep& step) {
  const std::int64_t width = p.width;
  for_each_vector(width, [=](auto at) HWY_ATTR {
    const Vector input = gate(gate_sum(step, at, 0));
    const Vector forget = gate(gate_sum(step, at, width));
    const Vector fresh = squashed(gate_sum(step, at, 2 * width));
    const Vector last = at.load(step.state);
    at.store(clipped(p, hn::MulAdd(forget, last, input * fresh)), step.state);
    if (step.kept == nullptr) return;
    store_all(std::array{input, forget, fresh}, at, step.kept, width);
    at.store(last, step.kept + (4 * width));
  });
  for_each_vector(width, [=](auto at) HWY_ATTR {
    const Vector output = gate(gate_sum(step, at, 3 * width));
    at.store(output * squashed(at.load(step.state)), step.output);
    if (step.kept != nullptr) at.store(output, step.kept + (3 * width));
  });
}

void plain_gradient(const CellOptions& p, const CellGradient& step) {
  for_each_vector(p.width, [=](auto at) HWY_ATTR {
    const Vector y = at.load(step.kept);
    const Vector grad = at.load(step.by_output);
    at.store(p.is_relu ? hn::IfThenElse(hn::Gt(y, splat(0)), grad, y) : grad * tanh_slope(y),
             step.by_input);
  });
}

void gru_gradient(const CellOptions& p, const CellGradient& step) {
  const std::int64_t width = p.width;
  for_each_vector(width, [=](auto at) HWY_ATTR {
    const Vector reset = at.load(step.kept);
    const Vector update = at.load(step.kept + width);
    const Vector fresh = at.load(step.kept + (2 * width));
    const Vector grad = at.load(step.by_output);
    const Vector by_fresh = grad * (splat(1) - update) * tanh_slope(fresh);
    const Vector by_update = grad * (at.load(step.last) - fresh) * logistic_slope(update);
    const Vector by_reset = by_fresh * at.load(step.kept + (3 * width)) * logistic_slope(reset);
    store_all(std::array{by_reset, by_update, by_fresh}, at, step.by_input, width);
    store_all(std::array{by_reset, by_update, by_fresh * reset}, at, step.by_hidden, width);
    at.store(grad * update, step.by_state);
  });
}

void lstm_gradient(const CellOptions& p, const CellGradient& step) {
  const std::int64_t width = p.width;
  for_each_vector(width, [=](auto at) HWY_ATTR {
    const Vector input = at.load(step.kept);
    const Vector forget = at.load(step.kept + width);
    const Vector fresh = at.load(step.kept + (2 * width));
    const Vector output = at.load(step.kept + (3 * width));
    const Vector last = at.load(step.kept + (4 * width));
    const Vector unclipped = hn::MulAdd(forget, last, input * fresh);
    const Vector cell = clipped(p, unclipped);
    const Vector y = squashed(cell);
    const Vector grad = at.load(step.by_output);
    const Vector by_cell =
        hn::IfThenElseZero(hn::Or(hn::Eq(cell, unclipped), hn::IsNaN(cell)),
                           hn::MulAdd(grad * output, tanh_slope(y), at.load(step.by_state)));
    store_all(
        std::array{by_cell * fresh * logistic_slope(input), by_cell * last * logistic_slope(forget),
                   by_cell * input * tanh_slope(fresh), grad * y * logistic_slope(output)},
        at, step.by_input, width);
    at.store(by_cell * forget, step.by_state);
  });
}

}  // namespace

const RecurrentLoops* recurrent_loops_of_target() {
  static constexpr RecurrentLoops kLoops = {plain,     gru<false>,     lstm,         gru_reset,
                                            gru<true>, plain_gradient, gru_gradient, lstm_gradient};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(recurrent_loops_of_target);

const RecurrentLoops& recurrent_loops() {
  return *HWY_DYNAMIC_DISPATCH(recurrent_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
