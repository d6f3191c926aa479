#pragma once

// The shapes of arrays.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace emmex {

/// The size of an axis that inference has not found.
inline constexpr std::int64_t kUnknownDimension = -1;

/// The dimensions of an array, or a tuple among an operator's parameters. `Shape{}` is a scalar's.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dimensions) : dimensions_(dimensions) {}
  explicit Shape(std::vector<std::int64_t> dimensions) : dimensions_(std::move(dimensions)) {}

  /// A shape of which not even the rank is known.
  static Shape unknown();
  /// A shape of `rank` axes, each of that size.
  static Shape filled(int rank, std::int64_t dimension);

  bool has_rank() const { return has_rank_; }
  int rank() const { return static_cast<int>(dimensions_.size()); }
  /// Whether the rank and every dimension are known.
  bool is_known() const;
  /// The number of elements, or kUnknownDimension; throws if it overflows.
  std::int64_t size() const;

  std::int64_t operator[](int axis) const { return dimensions_[axis]; }
  std::int64_t& operator[](int axis) { return dimensions_[axis]; }
  std::int64_t back() const { return dimensions_.back(); }
  auto begin() const { return dimensions_.begin(); }
  auto end() const { return dimensions_.end(); }
  void push_back(std::int64_t dimension) { dimensions_.push_back(dimension); }

  /// The axes from `first` up to `last`, exclusive.
  Shape axes(int first, int last) const;
  /// A copy with one dimension replaced.
  Shape with(int axis, std::int64_t dimension) const;
  /// A copy with a new axis at position `axis`.
  Shape with_inserted(int axis, std::int64_t dimension) const;
  /// A copy that lacks one axis.
  Shape without(int axis) const;
  /// These axes followed by those of `tail`.
  Shape followed_by(const Shape& tail) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<std::int64_t> dimensions_;
  bool has_rank_ = true;
};

/// The shape as Python prints a tuple, such as "(32, 784)" or "(3,)"; "None" without a rank.
std::string to_string(const Shape& shape);

}  // namespace emmex
