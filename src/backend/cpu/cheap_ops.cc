#include "backend/cpu/cheap_ops.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/cheap_ops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backend/cpu/vector_maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

using Kind = CheapOp::Kind;

HWY_INLINE bool is_aligned(const float* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(Vector) == 0;
}

// Runs one op on the vectors from `first` on; `lanes_of(i)` loads and stores vector i. The
// accumulator is a parameter pack, since an array or an unrolled loop would keep it on the stack.
template <class LanesOf, std::same_as<Vector>... Vectors>
HWY_INLINE void apply(Kind kind, const CheapOp& step, void* const* registers, std::int64_t first,
                      LanesOf lanes_of, Vectors&... all) {
  constexpr std::size_t kVectors = sizeof...(all);
  float* const x = static_cast<float*>(registers[step.x]) + first;
  const auto each = [&](auto body) HWY_ATTR {
    std::int64_t i = 0;
    ((all = body(all, lanes_of(i++))), ...);
  };
  const auto unary = [&]<ir::Opcode kOp>() HWY_ATTR {
    each([](Vector a, auto) HWY_ATTR { return compute<kOp>(a); });
  };
  const auto binary = [&]<ir::Opcode kOp, bool kSwaps = false>() HWY_ATTR {
    each([=](Vector a, auto at) HWY_ATTR {
      return kSwaps ? compute<kOp>(at.load(x), a) : compute<kOp>(a, at.load(x));
    });
  };
  switch (kind) {
    case Kind::kLoad:
      each([=](Vector, auto at) HWY_ATTR { return at.load(x); });
      break;
    case Kind::kStream:
      if (kVectors > 1 && is_aligned(x)) {
        each([=](Vector a, auto at) HWY_ATTR { return hn::Stream(a, kFloats, x + at.first), a; });
        break;
      }
      [[fallthrough]];
    case Kind::kStore:
      each([=](Vector a, auto at) HWY_ATTR { return at.store(a, x), a; });
      break;
    case Kind::kAccumulate:
      each([=](Vector a, auto at) HWY_ATTR { return at.store(at.load(x) + a, x), a; });
      break;
    case Kind::kAccumulateSquare:
      each([=](Vector a, auto at)
               HWY_ATTR { return at.store(hn::MulAdd(a, a, at.load(x)), x), a; });
      break;
    case Kind::kPrefetch:
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < kVectors * kLanes; i += kLineBytes / 4)
        prefetch_far(x + step.distance + i);
      break;
    case Kind::kNegate:
      unary.template operator()<kNegate>();
      break;
    case Kind::kAbs:
      unary.template operator()<kAbs>();
      break;
    case Kind::kRelu:
      unary.template operator()<kRelu>();
      break;
    case Kind::kSquare:
      each([](Vector a, auto) HWY_ATTR { return a * a; });
      break;
    case Kind::kAdd:
      binary.template operator()<kAdd>();
      break;
    case Kind::kSubtract:
      binary.template operator()<kSubtract>();
      break;
    case Kind::kMultiply:
      binary.template operator()<kMultiply>();
      break;
    case Kind::kDivide:
      binary.template operator()<kDivide>();
      break;
    case Kind::kMaximum:
      binary.template operator()<kMaximum>();
      break;
    case Kind::kMinimum:
      binary.template operator()<kMinimum>();
      break;
    case Kind::kEqual:
      binary.template operator()<kEqual>();
      break;
    case Kind::kNotEqual:
      binary.template operator()<kNotEqual>();
      break;
    case Kind::kLess:
      binary.template operator()<kLess>();
      break;
    case Kind::kLessEqual:
      binary.template operator()<kLessEqual>();
      break;
    case Kind::kSubtractFrom:
      binary.template operator()<kSubtract, true>();
      break;
    case Kind::kGreater:
      binary.template operator()<kLess, true>();
      break;
    case Kind::kGreaterEqual:
      binary.template operator()<kLessEqual, true>();
      break;
    case Kind::kSelect:
      each([x, y = static_cast<float*>(registers[step.y]) + first](Vector a, auto at)
               HWY_ATTR { return compute<kSelect>(a, at.load(x), at.load(y)); });
      break;
    case Kind::kKeepIf:
      each([x, y = static_cast<float*>(registers[step.y]) + first](Vector a, auto at)
               HWY_ATTR { return compute<kSelect>(at.load(x), a, at.load(y)); });
      break;
    default:
      __builtin_unreachable();
  }
}

using Steps = std::span<const CheapOp>;

// Runs the ops from `step` on for the block of vectors at `first`, then all ops for each later
// block that fits in `count`. This is threaded code: each op tail-calls the next. A loop around one
// switch takes 10 to 35% longer, depending on where the linker puts it.
template <class... Vectors>
HWY_INLINE void dispatch(const CheapOp* step, Steps steps, void* const* registers,
                         std::int64_t first, std::int64_t count, Vectors... all);

template <Kind kKind, class... Vectors>
[[gnu::flatten]] void run_from(const CheapOp* step, Steps steps, void* const* registers,
                               std::int64_t first, std::int64_t count, Vectors... all) {
  constexpr std::int64_t kBlock = sizeof...(all) * kLanes;
  const auto whole = [](std::int64_t i) HWY_ATTR { return WholeVector{i * kLanes}; };
  apply(kKind, *step, registers, first, whole, all...);
  if (step != &steps.back()) return dispatch(step + 1, steps, registers, first, count, all...);
  if (first + (2 * kBlock) <= count)
    dispatch(steps.data(), steps, registers, first + kBlock, count, all...);
}

template <class... Vectors>
HWY_INLINE void dispatch(const CheapOp* step, Steps steps, void* const* registers,
                         std::int64_t first, std::int64_t count, Vectors... all) {
  static constexpr auto kHandlers = []<int... kKinds>(std::integer_sequence<int, kKinds...>) {
    return std::array{&run_from<Kind{kKinds}, Vectors...>...};
  }(std::make_integer_sequence<int, CheapOp::kKindCount>());
  kHandlers[static_cast<int>(step->kind)](step, steps, registers, first, count, all...);
}

[[gnu::flatten]] void run(Steps steps, void* const* registers, std::int64_t count) {
  if (steps.empty()) return;
  Vector a = hn::Zero(kFloats);
  std::int64_t first = count / (8 * kLanes) * (8 * kLanes);
  if (first > 0) dispatch(steps.data(), steps, registers, 0, count, a, a, a, a, a, a, a, a);
  if (first + (2 * kLanes) <= count) dispatch(steps.data(), steps, registers, first, count, a, a);
  first = count / (2 * kLanes) * (2 * kLanes);
  for (; first < count; first += kLanes) {
    const PartialVector rest = {0, static_cast<std::size_t>(std::min(kLanes, count - first))};
    for (const CheapOp& step : steps)
      apply(step.kind, step, registers, first, [=](std::int64_t) HWY_ATTR { return rest; }, a);
  }
}

void stream(const float* source, float* target, std::int64_t count) {
  std::int64_t i = 0;
  for (; i < count && !is_aligned(target + i); ++i) target[i] = source[i];
  HWY_UNROLL(4)
  for (; i + kLanes <= count; i += kLanes)
    hn::Stream(hn::LoadU(kFloats, source + i), kFloats, target + i);
  std::copy(source + i, source + count, target + i);
}

}  // namespace

const CheapOpLoops* cheap_op_loops_of_target() {
  static constexpr CheapOpLoops kLoops = {run, stream, hwy::FlushStream};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(cheap_op_loops_of_target);

const CheapOpLoops& cheap_op_loops() { return *HWY_DYNAMIC_DISPATCH(cheap_op_loops_of_target)(); }

}  // namespace emmex::backend::cpu
#endif
