#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace emmex {

/// An extent that inference has not found.
inline constexpr std::int64_t kUnknownExtent = -1;

/// The extents of an array, or a tuple among an operator's parameters. `Shape{}` is a scalar's.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> extents) : extents_(extents) {}
  explicit Shape(std::vector<std::int64_t> extents) : extents_(std::move(extents)) {}

  /// A shape of which not even the rank is known.
  static Shape unknown();
  /// `rank` axes of one extent.
  static Shape filled(int rank, std::int64_t extent);

  bool has_rank() const { return has_rank_; }
  int rank() const { return static_cast<int>(extents_.size()); }
  /// Whether the rank and every extent are known.
  bool is_known() const;
  /// The number of elements, or kUnknownExtent; throws if it overflows.
  std::int64_t size() const;

  std::int64_t operator[](int axis) const { return extents_[axis]; }
  std::int64_t& operator[](int axis) { return extents_[axis]; }
  std::int64_t back() const { return extents_.back(); }
  auto begin() const { return extents_.begin(); }
  auto end() const { return extents_.end(); }
  void push_back(std::int64_t extent) { extents_.push_back(extent); }

  /// The axes from `first` up to `last`, exclusive.
  Shape axes(int first, int last) const;
  /// A copy with one extent replaced.
  Shape with(int axis, std::int64_t extent) const;
  /// A copy with a new axis at position `axis`.
  Shape with_inserted(int axis, std::int64_t extent) const;
  /// A copy that lacks one axis.
  Shape without(int axis) const;
  /// These axes followed by those of `tail`.
  Shape followed_by(const Shape& tail) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<std::int64_t> extents_;
  bool has_rank_ = true;
};

/// The shape as Python prints a tuple, such as "(32, 784)" or "(3,)"; "None" without a rank.
std::string to_string(const Shape& shape);

}  // namespace emmex
