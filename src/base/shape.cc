// Shape's methods.

#include "emmex/shape.h"

#include <algorithm>

#include "base/error.h"

namespace emmex {
namespace {

// Small enough to multiply by an element's size, and to add offsets, without overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 56;

}  // namespace

Shape Shape::unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::filled(int rank, std::int64_t dimension) {
  return Shape(std::vector<std::int64_t>(rank, dimension));
}

bool Shape::is_known() const {
  return has_rank_ &&
         std::ranges::all_of(dimensions_, [](auto dimension) { return dimension >= 0; });
}

std::int64_t Shape::size() const {
  if (!is_known()) return kUnknownDimension;
  // An empty array's other dimensions are checked too, since its strides multiply them.
  std::int64_t size = 1;
  bool is_empty = false;
  for (const std::int64_t dimension : dimensions_) {
    is_empty = is_empty || dimension == 0;
    if (dimension != 0 && (__builtin_mul_overflow(size, dimension, &size) || size > kMaxSize)) {
      fail("shape {} has too many elements", *this);
    }
  }
  return is_empty ? 0 : size;
}

Shape Shape::axes(int first, int last) const {
  return Shape(std::vector<std::int64_t>(begin() + first, begin() + last));
}

Shape Shape::with(int axis, std::int64_t dimension) const {
  Shape result = *this;
  result[axis] = dimension;
  return result;
}

Shape Shape::with_inserted(int axis, std::int64_t dimension) const {
  Shape result = *this;
  result.dimensions_.insert(result.dimensions_.begin() + axis, dimension);
  return result;
}

Shape Shape::without(int axis) const {
  Shape result = *this;
  result.dimensions_.erase(result.dimensions_.begin() + axis);
  return result;
}

Shape Shape::followed_by(const Shape& tail) const {
  Shape result = *this;
  result.dimensions_.insert(result.dimensions_.end(), tail.begin(), tail.end());
  return result;
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "None";
  std::string result = "(";
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) result += ", ";
    result += std::to_string(shape[axis]);
  }
  return result + (shape.rank() == 1 ? ",)" : ")");
}

}  // namespace emmex
