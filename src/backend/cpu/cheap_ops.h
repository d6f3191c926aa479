#pragma once

// Light steps of a register program run on an accumulator: a few vectors that stay in the
// processor's registers through all of the steps, so that most results are never stored.

#include <cstdint>
#include <span>

namespace emmex::backend::cpu {

struct CheapOp {
  /// `a` is the accumulator, and `x` and `y` are the operands.
  enum class Kind {
    kLoad,
    kStore,
    /// A store that goes past the caches.
    kStream,
    /// Asks memory for what lies `distance` floats after x.
    kPrefetch,
    kNegate,
    kAbs,
    kRelu,
    kSquare,
    // a with x.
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
    /// Adds a to x, and stays.
    kAccumulate,
    // x with a.
    kSubtractFrom,
    kGreater,
    kGreaterEqual,
    /// a ? x : y.
    kSelect,
    /// x ? a : y.
    kKeepIf,
  };
  Kind kind = Kind::kLoad;
  /// Registers.
  int x = 0;
  int y = 0;
  std::int64_t distance = 0;
};

struct CheapOpLoops {
  void (*run)(std::span<const CheapOp> steps, float* const* registers, std::int64_t count);
  /// A copy that goes past the caches.
  void (*stream)(const float* source, float* target, std::int64_t count);
  /// Other threads see what was streamed only after this.
  void (*finish_streams)();
};

/// Those of the target that vector_kernels() uses.
const CheapOpLoops& cheap_op_loops();

/// A result of this size would only push everything else out of the caches.
inline constexpr std::size_t kSmallestStreamedBytes = std::size_t{24} << 20;

}  // namespace emmex::backend::cpu
