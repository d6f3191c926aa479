#pragma once

// Runs consecutive cheap elementwise ops (add, multiply, compare, select) on float32 of a fused
// program on an accumulator: a few vectors that stay in CPU registers, so that most results are
// never stored.

#include <cstdint>
#include <span>

namespace emmex::backend::cpu {

struct CheapOp {
  /// `a` is the accumulator, and `x` and `y` are the operands.
  enum class Kind {
    kLoad,
    kStore,
    /// A non-temporal store.
    kStream,
    /// Prefetches `distance` floats ahead of x.
    kPrefetch,
    kNegate,
    kAbs,
    kRelu,
    kSquare,
    // a = a op x.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kMaximum,
    kMinimum,
    kEqual,
    kNotEqual,
    kLess,
    kLessEqual,
    /// x += a.
    kAccumulate,
    /// x += a * a.
    kAccumulateSquare,
    // a = x op a.
    kSubtractFrom,
    kGreater,
    kGreaterEqual,
    /// a ? x : y.
    kSelect,
    /// x ? a : y.
    kKeepIf,
  };
  static constexpr int kKindCount = static_cast<int>(Kind::kKeepIf) + 1;

  Kind kind = Kind::kLoad;
  /// The numbers of the fused program's registers.
  int x = 0;
  int y = 0;
  std::int64_t distance = 0;
};

struct CheapOpLoops {
  /// `count` is at most a tile, which bounds the stack where a debug build makes no tail calls.
  void (*run)(std::span<const CheapOp> steps, void* const* registers, std::int64_t count);
  /// A copy with non-temporal stores.
  void (*stream)(const float* source, float* target, std::int64_t count);
  /// A fence, after which other threads see the non-temporal stores.
  void (*finish_streams)();
};

/// The loops of the Highway target that vector_kernels() uses.
const CheapOpLoops& cheap_op_loops();

/// A result of this size would only evict everything else, so it gets non-temporal stores.
inline constexpr std::size_t kSmallestStreamedBytes = std::size_t{24} << 20;

}  // namespace emmex::backend::cpu
