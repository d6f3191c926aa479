#include "backend/cpu/element_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "backend/cpu/vector_targets.h"
#include "backend/special_functions.h"
#include "base/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/element_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_elementwise-inl.h"
#include "backend/cpu/vector_maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

template <ir::Opcode kOp>
struct Compute {
  template <class D, class... V>
  static HWY_INLINE hn::Vec<D> of(D /*result*/, V... operands) {
    return compute<kOp>(operands...);
  }
};

// Highway divides integers through floats, which is fastest for 32 bits.
template <ir::Opcode kOp>
struct Divide {
  template <class D, class V>
  static HWY_INLINE V quotient(D d, V x, V y) {
    const V zero = hn::Zero(d);
    if constexpr (sizeof(hn::TFromD<D>) == 8) {
      const hn::Rebind<std::int32_t, D> half;
      const V sizes = hn::Or(compute<kAbs>(x), compute<kAbs>(y));
      if (hn::AllTrue(d, hn::Eq(hn::ShiftRight<31>(sizes), zero))) {
        const auto narrow = [&](V v) HWY_ATTR {
          return hn::DemoteTo(half, hn::BitCast(hn::RebindToSigned<D>(), v));
        };
        return hn::BitCast(d,
                           hn::PromoteTo(hn::RebindToSigned<D>(), hn::Div(narrow(x), narrow(y))));
      }
    }
    const V result = hn::Div(x, y);
    return hwy::IsSigned<hn::TFromD<D>>()
               ? hn::IfThenElse(hn::Eq(y, hn::Not(zero)), compute<kNegate>(x), result)
               : result;
  }

  template <class D, class V>
  static HWY_INLINE V of(D d, V x, V y) {
    const V zero = hn::Zero(d);
    V result = quotient(d, x, y);
    if constexpr (kOp == kModulo) {
      const V rest = hn::Sub(x, hn::Mul(result, y));
      result = hn::IfThenElse(hn::And(hn::Ne(rest, zero), hn::Lt(hn::Xor(rest, y), zero)),
                              hn::Add(rest, y), rest);
    }
    return hn::IfThenZeroElse(hn::Eq(y, zero), result);
  }
};

template <ir::Opcode kOp>
struct Shift {
  template <class D, class V>
  static HWY_INLINE V of(D d, V x, V y) {
    const hn::RebindToUnsigned<D> plain;
    const auto last = hn::Set(plain, (8 * sizeof(hn::TFromD<D>)) - 1);
    const V distance = hn::BitCast(d, hn::Min(hn::BitCast(plain, y), last));
    const V moved = kOp == kShiftLeft ? hn::Shl(x, distance) : hn::Shr(x, distance);
    // The sign's bit fills a signed number by the last step already.
    if constexpr (hwy::IsSigned<hn::TFromD<D>>()) return moved;
    return hn::IfThenElseZero(hn::Eq(distance, y), moved);
  }
};

template <class T, T (*kFunction)(T, T)>
void one_by_one(const void* x, const void* y, const void* /*z*/, void* target, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    static_cast<T*>(target)[i] =
        kFunction(static_cast<const T*>(x)[i], static_cast<const T*>(y)[i]);
}

// Integers of one width share the loops that the sign makes no difference to.
template <ir::Opcode kOp, class T>
using LaneFor =
    std::conditional_t<kOp == kCopy || (hwy::IsInteger<T>() &&
                                        (kOp == kNegate || kOp == kSelect ||
                                         (kOp >= kAdd && kOp <= kMultiply) || kOp == kEqual ||
                                         kOp == kNotEqual || ir::is_bitwise(kOp))),
                       hwy::MakeUnsigned<T>, T>;

template <ir::Opcode kOp, class T>
constexpr MapLoop loop_of() {
  if constexpr (hwy::IsInteger<T>() && (kOp == kDivide || kOp == kModulo)) {
    return elementwise<Divide<kOp>, 2, T>;
  } else if constexpr (hwy::IsInteger<T>() && kOp >= kShiftLeft) {
    return elementwise<Shift<kOp>, 2,
                       std::conditional_t<kOp == kShiftLeft, hwy::MakeUnsigned<T>, T>>;
  } else if constexpr (hwy::IsInteger<T>() && kOp == kPower) {
    return one_by_one<T, integer_function<kOp, T>>;
  } else if constexpr (hwy::IsInteger<T>() && kOp >= kFloor && kOp <= kTrunc) {
    return loop_of<kCopy, T>();
  } else if constexpr (hwy::IsInteger<T>()
                           ? ir::is_transcendental(kOp)
                           : ir::is_bitwise(kOp) || (ir::is_transcendental(kOp) && kOp != kSqrt)) {
    return nullptr;
  } else {
    return elementwise<Compute<kOp>, ir::arity_of(kOp), LaneFor<kOp, T>>;
  }
}

template <ir::Opcode kOp, class V>
HWY_INLINE auto folded_lanes(V x) {
  const hn::DFromV<V> d;
  if constexpr (hn::MaxLanes(d) == 1) {
    return x;
  } else {
    const hn::Half<decltype(d)> half;
    return folded_lanes<kOp>(compute<kOp>(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

template <ir::Opcode kOp, class T>
void reduce_rows(const void* x, std::int64_t rows, std::int64_t columns, void* totals) {
  const hn::ScalableTag<T> d;
  const hn::CappedTag<T, 1> single;
  constexpr std::int64_t kStep = hn::MaxLanes(decltype(d)());
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* const data = static_cast<const T*>(x) + (row * columns);
    const auto at = [=](std::int64_t i) HWY_ATTR { return hn::LoadU(d, data + i); };
    auto total = hn::LoadU(single, data);
    std::int64_t i = 1;
    if (columns >= kStep) {
      auto all = at(0);
      const auto four = [=](std::int64_t k) HWY_ATTR {
        return compute<kOp>(compute<kOp>(at(k), at(k + kStep)),
                            compute<kOp>(at(k + (2 * kStep)), at(k + (3 * kStep))));
      };
      // As a tree, so that few ops wait for each other, and a sum is rounded few times in a row.
      for (i = kStep; i + (4 * kStep) <= columns;) {
        auto part = four(i);
        const std::int64_t end = std::min(columns, i + (64 * kStep));
        for (i += 4 * kStep; i + (4 * kStep) <= end; i += 4 * kStep)
          part = compute<kOp>(part, four(i));
        all = compute<kOp>(all, part);
      }
      for (; i + kStep <= columns; i += kStep) all = compute<kOp>(all, at(i));
      total = folded_lanes<kOp>(all);
    }
    for (; i < columns; ++i) total = compute<kOp>(total, hn::LoadU(single, data + i));
    hn::StoreU(total, single, static_cast<T*>(totals) + row);
  }
}

}  // namespace

MapLoop map_loop_of_target(ir::Opcode op, DType dtype) {
  return visit_number(dtype, [op]<class T>() {
    static constexpr auto kLoops = []<int... kOps>(std::integer_sequence<int, kOps...>) {
      return std::array{loop_of<ir::Opcode{kOps}, T>()...};
    }(std::make_integer_sequence<int, ir::kOpcodeCount>());
    return kLoops[static_cast<int>(op)];
  });
}

ReduceLoop reduce_loop_of_target(ir::Reduction op, DType dtype) {
  return visit_number(dtype, [op]<class T>() {
    static constexpr std::array<ReduceLoop, 4> kLoops = {
        reduce_rows<kAdd, LaneFor<kAdd, T>>, reduce_rows<kMultiply, LaneFor<kMultiply, T>>,
        reduce_rows<kMaximum, T>, reduce_rows<kMinimum, T>};
    return kLoops[static_cast<int>(op)];
  });
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(map_loop_of_target);
HWY_EXPORT(reduce_loop_of_target);

DType working_dtype(DType dtype) {
  if (dtype == DType::kBool) return DType::kUint8;
  return is_floating(dtype) && size_of(dtype) == 2 ? DType::kFloat32 : dtype;
}

DType working_dtype(ir::Opcode op, DType dtype) {
  return !is_floating(dtype) && !ir::takes_integers(op) ? DType::kFloat64 : working_dtype(dtype);
}

ir::Opcode opcode_of(ir::Reduction op) {
  using ir::Opcode;
  constexpr std::array kOpcodes = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum,
                                   Opcode::kMinimum};
  return kOpcodes[static_cast<int>(op)];
}

double neutral_of(ir::Reduction op, DType dtype) {
  if (op == ir::Reduction::kMax) return is_floating(dtype) ? -INFINITY : lowest_of(dtype);
  if (op == ir::Reduction::kMin) return is_floating(dtype) ? INFINITY : highest_of(dtype);
  return op == ir::Reduction::kSum ? 0 : 1;
}

MapLoop map_loop(ir::Opcode op, DType dtype) {
  if (op == ir::Opcode::kCopy && size_of(dtype) == 2) dtype = DType::kUint16;
  const MapLoop loop = HWY_DYNAMIC_DISPATCH(map_loop_of_target)(op, dtype);
  return loop != nullptr ? loop : special_loop(op, dtype);
}

ReduceLoop reduce_loop(ir::Reduction op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(reduce_loop_of_target)(op, dtype);
}

void PartialCall::operator()(const void* x, const void* y, const void* z, void* target,
                             std::int64_t first, std::int64_t count) const {
  const std::array operands = {x, y, z};
  std::array<std::array<std::byte, 64>, 4> buffers{};
  for (int i = 0; i < arity; ++i) {
    std::memcpy(buffers[i].data(),
                static_cast<const std::byte*>(operands[i]) + (first * operand_bytes),
                count * operand_bytes);
  }
  loop(buffers[0].data(), buffers[1].data(), buffers[2].data(), buffers[3].data(), lanes);
  std::memcpy(static_cast<std::byte*>(target) + (first * result_bytes), buffers[3].data(),
              count * result_bytes);
}

}  // namespace emmex::backend::cpu
#endif
