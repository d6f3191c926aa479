#pragma once

// Dim, a dimension that may be symbolic. Code that computes with it serves all sizes at once.

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "emmex/shape.h"

namespace emmex {

class ShapeEnv;
class Sizes;

/// A number, or an expression over the symbols of a ShapeEnv. It has a hint: its value for the
/// sizes that are being compiled. Whatever is decided by the hint becomes a guard, so the result
/// of a compilation is right for all sizes that pass its guards.
class Dim {
 public:
  Dim() = default;
  template <std::integral Number>
  Dim(Number number) : hint_(static_cast<std::int64_t>(number)) {}

  bool is_symbolic() const { return env_ != nullptr && is_open(); }
  /// Adds no guard, so nothing that must be right for other sizes may depend on it.
  std::int64_t hint() const { return hint_; }
  /// The number, with a guard that it stays the same.
  std::int64_t pinned() const { return env_ == nullptr ? hint_ : pin(); }

  // As for std::int64_t: division truncates.
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim operator%(const Dim& a, const Dim& b) { return a - (a / b * b); }
  friend Dim operator-(const Dim& a) { return Dim() - a; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

  // Each adds a guard, unless its answer holds for all sizes.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.env_ == nullptr && b.env_ == nullptr ? a.hint_ == b.hint_ : decide_equal(a, b);
  }
  friend bool operator<(const Dim& a, const Dim& b) {
    return a.env_ == nullptr && b.env_ == nullptr ? a.hint_ < b.hint_ : decide_less(a, b);
  }
  friend bool operator>(const Dim& a, const Dim& b) { return b < a; }
  friend bool operator<=(const Dim& a, const Dim& b) { return !(b < a); }
  friend bool operator>=(const Dim& a, const Dim& b) { return !(a < b); }

  /// Null for a plain number.
  ShapeEnv* env() const { return env_.get(); }

 private:
  friend ShapeEnv;

  bool is_open() const;
  std::int64_t pin() const;
  static bool decide_equal(const Dim& a, const Dim& b);
  static bool decide_less(const Dim& a, const Dim& b);

  std::int64_t hint_ = 0;
  std::shared_ptr<ShapeEnv> env_;
  int expression_ = 0;
};

using Dims = std::vector<Dim>;

// None of these adds a guard.

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
inline Dim clamp(const Dim& x, const Dim& low, const Dim& high) { return min(max(x, low), high); }
/// Ceiling division, for a count that isn't negative.
inline Dim divided_up(const Dim& count, const Dim& step) { return (count + step - 1) / step; }

/// A lower bound for all sizes.
std::int64_t least(const Dim& dim);

using DimFunction = std::function<std::int64_t(std::span<const std::int64_t>)>;
/// Any function of dimensions, such as a rounded product with a float. Equal names must mean equal
/// functions. Nothing is known of its result, and no export can write it.
Dim function_of(const std::string& name, const Dims& operands, const DimFunction& function);

/// Whether they are equal for all sizes: the test for an optimization that may be left out.
bool surely_equal(const Dim& a, const Dim& b);
bool surely_equal(const Shape& a, const Shape& b);

Dims dims_of(const Shape& shape);
Shape shape_of(const Dims& dims);

/// Text that is equal only for what is surely equal, such as "(2*s0+1, 64)".
std::string describe(const Dim& dim);
std::string describe(const Shape& shape);
/// Pins it, since the text may outlast the compilation.
inline std::string to_string(const Dim& dim) { return std::to_string(dim.pinned()); }

}  // namespace emmex
