#include "emmex/shape.h"

#include <algorithm>

#include "base/error.h"

namespace emmex {
namespace {

// Leaves room to multiply by an element's size, and to add offsets, without overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 56;

}  // namespace

Shape Shape::unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::filled(int rank, std::int64_t extent) {
  return Shape(std::vector<std::int64_t>(rank, extent));
}

bool Shape::is_known() const {
  return has_rank_ && std::ranges::all_of(extents_, [](auto extent) { return extent >= 0; });
}

std::int64_t Shape::size() const {
  if (!is_known()) return kUnknownExtent;
  // An empty array's other extents are checked too, since its strides multiply them.
  std::int64_t size = 1;
  bool is_empty = false;
  for (const std::int64_t extent : extents_) {
    is_empty = is_empty || extent == 0;
    if (extent != 0 && (__builtin_mul_overflow(size, extent, &size) || size > kMaxSize)) {
      fail("shape {} has too many elements", *this);
    }
  }
  return is_empty ? 0 : size;
}

Shape Shape::axes(int first, int last) const {
  return Shape(std::vector<std::int64_t>(begin() + first, begin() + last));
}

Shape Shape::with(int axis, std::int64_t extent) const {
  Shape result = *this;
  result[axis] = extent;
  return result;
}

Shape Shape::with_inserted(int axis, std::int64_t extent) const {
  Shape result = *this;
  result.extents_.insert(result.extents_.begin() + axis, extent);
  return result;
}

Shape Shape::without(int axis) const {
  Shape result = *this;
  result.extents_.erase(result.extents_.begin() + axis);
  return result;
}

Shape Shape::followed_by(const Shape& tail) const {
  Shape result = *this;
  result.extents_.insert(result.extents_.end(), tail.begin(), tail.end());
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
