#pragma once

// The activations that a MatMul's or Conv's epilogue can apply.

#include <limits>

namespace emmex::ir {

/// An elementwise function that a GEMM applies to its results before it stores them.
struct Activation {
  enum class Kind { kNone, kClamp, kLeaky, kGelu };
  Kind kind = Kind::kNone;
  /// The limits of kClamp; by default those of a ReLU.
  float low = 0;
  float high = std::numeric_limits<float>::infinity();
  /// What kLeaky multiplies all but positive numbers by.
  float slope = 1;

  explicit operator bool() const { return kind != Kind::kNone; }
};

}  // namespace emmex::ir
