#pragma once

// The shapes of arrays.

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace emmex {

/// The size of an axis that inference has not found.
inline constexpr std::int64_t kUnknownDimension = -1;

class Dim;

/// The dimensions of an array, or a tuple among an operator's parameters. `Shape{}` is a scalar's.
///
/// Inside the compiler a dimension may be symbolic, and reading it as a number pins it: what is
/// being compiled then serves only that size. No shape that a user gets is symbolic.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dimensions) : dimensions_(dimensions) {}
  explicit Shape(const std::vector<std::int64_t>& dimensions) : dimensions_(dimensions) {}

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

  std::int64_t operator[](int axis) const {
    if (symbols_ != nullptr) pin(axis);
    return dimensions_[axis];
  }
  std::int64_t& operator[](int axis) {
    if (symbols_ != nullptr) make_plain(axis);
    return dimensions_[axis];
  }
  std::int64_t back() const { return (*this)[rank() - 1]; }
  const std::int64_t* begin() const { return pinned().begin(); }
  const std::int64_t* end() const { return pinned().end(); }
  void push_back(std::int64_t dimension);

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

  bool operator==(const Shape& other) const {
    if (symbols_ != nullptr || other.symbols_ != nullptr) return decide_equal(other);
    return has_rank_ == other.has_rank_ && dimensions_ == other.dimensions_;
  }

  // For the compiler: the same without pinning.
  Shape(std::initializer_list<Dim> dims);
  bool is_symbolic() const { return symbols_ != nullptr && has_open_dim(); }
  Dim dim(int axis) const;
  /// The number of elements, or kUnknownDimension.
  Dim count() const;
  bool is_empty() const;
  /// Pins every dimension.
  void pin() const {
    for (int axis = 0; symbols_ != nullptr && axis < rank(); ++axis) pin(axis);
  }
  void set(int axis, const Dim& dim);
  void push_back(const Dim& dim);
  Shape with(int axis, const Dim& dim) const;
  Shape with_inserted(int axis, const Dim& dim) const;

 private:
  friend class Sizes;
  friend Shape shape_of(const std::vector<Dim>& dims);

  // Like a vector, but the usual ranks allocate nothing: every call copies dozens of shapes.
  class Numbers {
   public:
    Numbers() = default;
    explicit Numbers(std::span<const std::int64_t> numbers) { append(numbers); }
    Numbers(const Numbers& other) : few_(other.few_), size_(other.size_) {
      if (other.many_ != nullptr) many_ = std::make_unique<std::vector<std::int64_t>>(*other.many_);
    }
    Numbers(Numbers&& other) noexcept
        : few_(other.few_), size_(std::exchange(other.size_, 0)), many_(std::move(other.many_)) {}
    Numbers& operator=(Numbers other) noexcept {
      few_ = other.few_;
      size_ = other.size_;
      many_ = std::move(other.many_);
      return *this;
    }
    ~Numbers() = default;

    std::size_t size() const { return size_; }
    const std::int64_t* begin() const { return many_ != nullptr ? many_->data() : few_.data(); }
    const std::int64_t* end() const { return begin() + size_; }
    std::int64_t operator[](std::size_t i) const { return begin()[i]; }
    std::int64_t& operator[](std::size_t i) { return many_ != nullptr ? (*many_)[i] : few_[i]; }
    void append(std::span<const std::int64_t> numbers);
    bool operator==(const Numbers& other) const { return std::ranges::equal(*this, other); }

   private:
    std::array<std::int64_t, 5> few_{};
    std::size_t size_ = 0;
    // Has all of them, if it is there.
    std::unique_ptr<std::vector<std::int64_t>> many_;
  };

  void pin(int axis) const;
  void make_plain(int axis);
  const Numbers& pinned() const {
    pin();
    return dimensions_;
  }
  bool has_open_dim() const;
  bool decide_equal(const Shape& other) const;

  Numbers dimensions_;
  // Null, or one for each axis; those that are plain numbers don't count.
  std::shared_ptr<const std::vector<Dim>> symbols_;
  bool has_rank_ = true;
};

/// The shape as Python prints a tuple, such as "(32, 784)" or "(3,)"; "None" without a rank.
std::string to_string(const Shape& shape);

}  // namespace emmex
