// Shape's methods.

#include "emmex/shape.h"

#include <algorithm>

#include "base/collections.h"
#include "base/dim.h"
#include "base/error.h"
#include "base/shape_env.h"

namespace emmex {
namespace {

// Small enough to multiply by an element's size, and to add offsets, without overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 56;

}  // namespace

void Shape::Numbers::append(std::span<const std::int64_t> numbers) {
  if (many_ == nullptr && size_ + numbers.size() > few_.size())
    many_ = std::make_unique<std::vector<std::int64_t>>(begin(), end());
  if (many_ != nullptr) {
    many_->insert(many_->end(), numbers.begin(), numbers.end());
  } else {
    std::ranges::copy(numbers, few_.begin() + size_);
  }
  size_ += numbers.size();
}

Shape Shape::unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::filled(int rank, std::int64_t dimension) {
  Shape result;
  for (int axis = 0; axis < rank; ++axis) result.dimensions_.append({&dimension, 1});
  return result;
}

bool Shape::is_known() const {
  if (symbols_ != nullptr) {
    const CheckingShapes checking;
    return std::ranges::all_of(dims_of(*this), [](const Dim& dim) { return dim >= 0; });
  }
  return has_rank_ &&
         std::ranges::all_of(dimensions_, [](auto dimension) { return dimension >= 0; });
}

std::int64_t Shape::size() const {
  if (symbols_ != nullptr) return count().pinned();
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

Dim Shape::count() const {
  if (symbols_ == nullptr) return size();
  if (!is_known()) return kUnknownDimension;
  Shape(std::vector(dimensions_.begin(), dimensions_.end()))
      .size();  // Throws if it overflows. For other sizes, the product is a guard.
  Dim product = 1;
  bool has_zero = false;
  for (const Dim& dim : dims_of(*this)) {
    has_zero |= surely_equal(dim, 0);
    if (!surely_equal(dim, 0)) product *= dim;
  }
  return has_zero ? 0 : product;
}

bool Shape::is_empty() const {
  if (symbols_ == nullptr) return std::ranges::count(dimensions_, 0) > 0;
  return std::ranges::any_of(dims_of(*this), [](const Dim& dim) { return dim == 0; });
}

Shape::Shape(std::initializer_list<Dim> dims) : Shape(shape_of(dims)) {}

Shape shape_of(const Dims& dims) {
  Shape shape(map_to_vector(dims, &Dim::hint));
  if (std::ranges::any_of(dims, &Dim::is_symbolic)) shape.symbols_ = std::make_shared<Dims>(dims);
  return shape;
}

Dim Shape::dim(int axis) const {
  const bool is_plain = symbols_ == nullptr || (*symbols_)[axis].env() == nullptr;
  return is_plain ? Dim(dimensions_[axis]) : (*symbols_)[axis];
}

void Shape::pin(int axis) const { (*symbols_)[axis].pinned(); }

// The caller may write the number, and may hold a reference to another one.
void Shape::make_plain(int axis) {
  if ((*symbols_)[axis].env() == nullptr) return;
  Dims dims = *symbols_;
  dims[axis] = dims[axis].pinned();
  symbols_ = std::make_shared<Dims>(std::move(dims));
}

bool Shape::has_open_dim() const { return std::ranges::any_of(*symbols_, &Dim::is_symbolic); }

// One axis that differs is all that the answer no has to guard.
bool Shape::decide_equal(const Shape& other) const {
  if (has_rank_ != other.has_rank_ || rank() != other.rank()) return false;
  std::optional<int> differing;
  for (int axis = 0; axis < rank(); ++axis) {
    if (dimensions_[axis] == other.dimensions_[axis]) continue;
    if (!dim(axis).is_symbolic() && !other.dim(axis).is_symbolic()) return false;
    if (!differing || std::min(dimensions_[axis], other.dimensions_[axis]) < ShapeEnv::kLeastSymbol)
      differing = axis;
  }
  return differing ? dim(*differing) == other.dim(*differing) : dims_of(*this) == dims_of(other);
}

void Shape::set(int axis, const Dim& dim) {
  if (symbols_ == nullptr && dim.env() == nullptr) {
    dimensions_[axis] = dim.hint();
    return;
  }
  Dims dims = dims_of(*this);
  dims[axis] = dim;
  *this = shape_of(dims);
}

void Shape::push_back(std::int64_t dimension) {
  if (symbols_ == nullptr) return dimensions_.append({&dimension, 1});
  *this = followed_by({dimension});
}

void Shape::push_back(const Dim& dim) {
  if (dim.env() == nullptr) return push_back(dim.hint());
  *this = followed_by({dim});
}

Shape Shape::axes(int first, int last) const {
  if (symbols_ != nullptr) {
    const Dims dims = dims_of(*this);
    return shape_of({dims.begin() + first, dims.begin() + last});
  }
  Shape result;
  result.dimensions_.append({begin() + first, begin() + last});
  return result;
}

Shape Shape::with(int axis, std::int64_t dimension) const { return with(axis, Dim(dimension)); }

Shape Shape::with(int axis, const Dim& dim) const {
  Shape result = *this;
  result.set(axis, dim);
  return result;
}

Shape Shape::with_inserted(int axis, std::int64_t dimension) const {
  return with_inserted(axis, Dim(dimension));
}

Shape Shape::with_inserted(int axis, const Dim& dim) const {
  Shape result = axes(0, axis);
  result.push_back(dim);
  return result.followed_by(axes(axis, rank()));
}

Shape Shape::without(int axis) const { return axes(0, axis).followed_by(axes(axis + 1, rank())); }

Shape Shape::followed_by(const Shape& tail) const {
  if (symbols_ != nullptr || tail.symbols_ != nullptr) {
    Dims dims = dims_of(*this);
    for (int axis = 0; axis < tail.rank(); ++axis) dims.push_back(tail.dim(axis));
    return shape_of(dims);
  }
  Shape result = *this;
  result.dimensions_.append({tail.begin(), tail.end()});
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
