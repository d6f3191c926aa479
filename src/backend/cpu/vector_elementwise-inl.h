// The loop that applies a function of vectors to arrays.
// Included once for each target.

#if defined(EMMEX_VECTOR_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_ELEMENTWISE_INL_H
#undef EMMEX_VECTOR_ELEMENTWISE_INL_H
#else
#define EMMEX_VECTOR_ELEMENTWISE_INL_H
#endif

#include "backend/cpu/element_loops.h"
#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

/// A MapLoop of `Function::of(the result's tag, operands...)`. A vector has as many lanes as a
/// whole one of `Widest`. The function is compiled once, since the last elements go through it too.
template <class Function, int kArity, class In, class Out = In,
          class Widest = std::conditional_t<(sizeof(In) > sizeof(Out)), In, Out>>
void elementwise(const void* x, const void* y, const void* z, void* target, std::int64_t count) {
  const hn::Rebind<In, hn::ScalableTag<Widest>> in;
  const hn::Rebind<Out, decltype(in)> out;
  constexpr std::int64_t kStep = hn::MaxLanes(decltype(in)());
  std::int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    const auto at = [&](const void* data)
                        HWY_ATTR { return hn::LoadU(in, static_cast<const In*>(data) + i); };
    Out* const place = static_cast<Out*>(target) + i;
    if constexpr (kArity == 1) {
      hn::StoreU(Function::of(out, at(x)), out, place);
    } else if constexpr (kArity == 2) {
      hn::StoreU(Function::of(out, at(x), at(y)), out, place);
    } else {
      hn::StoreU(Function::of(out, at(x), at(y), at(z)), out, place);
    }
  }
  static constexpr PartialCall kRest = {elementwise<Function, kArity, In, Out, Widest>, kStep,
                                        sizeof(In), sizeof(Out), kArity};
  if (i < count) kRest(x, y, z, target, i, count - i);
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
