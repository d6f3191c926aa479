#include "array/sparse/parts.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/fork.h"
#include "base/system.h"

namespace emmex {

std::string_view name_of(Storage storage) {
  if (storage == Storage::kDense) return "default";
  return storage == Storage::kCsr ? "csr" : "row_sparse";
}

Storage storage_of(const NDArray& array) {
  return sparse::is_sparse(array) ? array.state().sparse->storage : Storage::kDense;
}

namespace sparse {
namespace {

LeafMutex& cells_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

Cell& cell_of(const NDArray& array) {
  if (!is_sparse(array))
    fail("the array of shape {} is dense, so it has no indices", array.shape());
  return *array.state().sparse;
}

Shape values_shape(Storage storage, const Shape& shape, std::int64_t count) {
  return storage == Storage::kCsr ? Shape{count} : shape.with(0, count);
}

Positions positions_in(const NDArray& vector, const char* name) {
  if (vector.shape().rank() != 1) fail("{} must be a vector, but is {}", name, vector.shape());
  return vector.to_vector<std::int64_t>();
}

void change_pattern(const NDArray& array, Positions Pattern::* part, Positions positions) {
  Parts parts = parts_of(array);
  const auto other = part == &Pattern::indices ? &Pattern::row_starts : &Pattern::indices;
  Pattern pattern;
  pattern.*other = (*parts.pattern).*other;
  pattern.*part = std::move(positions);
  set_parts(array, {parts.values, std::make_shared<const Pattern>(std::move(pattern))});
}

void require_csr(const NDArray& array) {
  if (storage_of(array) != Storage::kCsr)
    fail("only a csr array has an indptr, but this is {}", name_of(storage_of(array)));
}

}  // namespace

Parts parts_of(const NDArray& array) {
  const Cell& cell = cell_of(array);
  const std::scoped_lock lock(cells_mutex());
  return cell.parts;
}

void set_parts(const NDArray& array, Parts parts) {
  Cell& cell = cell_of(array);
  const std::scoped_lock lock(cells_mutex());
  std::swap(cell.parts, parts);
}

NDArray with_parts(Storage storage, const Shape& shape, Parts parts) {
  NDArray array = array_over(engine::Region::allocate(0, parts.values.context()),
                             {parts.values.dtype(), shape});
  array.state().sparse = std::make_shared<Cell>(Cell{storage, std::move(parts)});
  return array;
}

void set_values(const NDArray& array, const NDArray& values) {
  const NDArray copy = NDArray::empty(values.shape(), array.dtype(), array.context());
  values.detach().copy_to(copy);
  set_parts(array, {copy, parts_of(array).pattern});
}

void set_indices(const NDArray& array, const NDArray& indices) {
  change_pattern(array, &Pattern::indices, positions_in(indices, "indices"));
}

void set_row_starts(const NDArray& array, const NDArray& row_starts) {
  require_csr(array);
  change_pattern(array, &Pattern::row_starts, positions_in(row_starts, "indptr"));
}

bool check_bounds(Storage storage, const Shape& shape, const Parts& parts) {
  const Positions& indices = parts.pattern->indices;
  const Positions& row_starts = parts.pattern->row_starts;
  const std::atomic_ref is_checked(parts.pattern->is_checked);
  const std::int64_t count = std::ssize(indices);
  const std::string_view kind = name_of(storage);
  if (parts.values.shape() != values_shape(storage, shape, count))
    fail("a {} array of shape {} has {} indices, but values of shape {}", kind, shape, count,
         parts.values.shape());
  if (is_checked) return true;

  const bool is_csr = storage == Storage::kCsr;
  if (is_csr && std::ssize(row_starts) != shape[0] + 1)
    fail("a csr array of shape {} needs {} entries in indptr, but has {}", shape, shape[0] + 1,
         row_starts.size());
  if (is_csr &&
      (row_starts[0] != 0 || row_starts.back() != count || !std::ranges::is_sorted(row_starts)))
    fail("a csr array's indptr must rise from 0 to its {} stored values", count);
  const std::int64_t limit = shape[is_csr ? 1 : 0];
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= limit)
      fail("index {} is out of range for a {} array of shape {}", index, kind, shape);
  }
  const Positions whole = {0, count};
  const Positions& starts = is_csr ? row_starts : whole;
  for (std::size_t run = 1; run < starts.size(); ++run) {
    const auto end = indices.begin() + starts[run];
    if (std::adjacent_find(indices.begin() + starts[run - 1], end, std::greater_equal()) != end)
      return false;
  }
  is_checked = true;
  return true;
}

Storage storage_from_code(std::int64_t code) {
  if (code < 0 || code > 2)
    fail("there is no storage type {}; 0 is dense, 1 row_sparse and 2 csr", code);
  return static_cast<Storage>(code);
}

void check_rank(Storage storage, const Shape& shape) {
  if (storage == Storage::kCsr && shape.rank() != 2)
    fail("a csr array has two axes, but the shape is {}", shape);
  if (storage == Storage::kRowSparse && shape.rank() == 0) fail("a row_sparse array needs an axis");
}

NDArray array_of(const Positions& positions, Context context) {
  return NDArray::from({std::ssize(positions)}, positions, context);
}

NDArray zeros(Storage storage, const Shape& shape, DType dtype, Context context) {
  if (storage == Storage::kDense) return NDArray::zeros(shape, dtype, context);
  if (shape.size() < 0) fail("an array's shape must be known and not negative, but is {}", shape);
  check_rank(storage, shape);
  if (storage == Storage::kCsr) check_allocatable(shape[0], sizeof(std::int64_t));
  Pattern pattern = {.row_starts = Positions(storage == Storage::kCsr ? shape[0] + 1 : 0),
                     .is_checked = true};
  return with_parts(storage, shape,
                    {NDArray::empty(values_shape(storage, shape, 0), dtype, context),
                     std::make_shared<const Pattern>(std::move(pattern))});
}

NDArray row_sparse(const Shape& shape, const NDArray& values, const NDArray& indices) {
  NDArray array = zeros(Storage::kRowSparse, shape, values.dtype(), values.context());
  set_values(array, values);
  set_indices(array, indices);
  check_format(array);
  return array;
}

NDArray csr(const Shape& shape, const NDArray& values, const NDArray& indices,
            const NDArray& row_starts) {
  NDArray array = zeros(Storage::kCsr, shape, values.dtype(), values.context());
  set_values(array, values);
  set_indices(array, indices);
  set_row_starts(array, row_starts);
  check_format(array);
  return array;
}

NDArray values(const NDArray& array) {
  return (is_sparse(array) ? parts_of(array).values : array.detach()).copy();
}

NDArray indices(const NDArray& array) {
  return array_of(parts_of(array).pattern->indices, array.context());
}

NDArray row_starts(const NDArray& array) {
  require_csr(array);
  return array_of(parts_of(array).pattern->row_starts, array.context());
}

void check_format(const NDArray& array) {
  if (!is_sparse(array) || check_bounds(storage_of(array), array.shape(), parts_of(array))) return;
  fail("the indices of a {} array must ascend{}", name_of(storage_of(array)),
       storage_of(array) == Storage::kCsr ? " within each row" : "");
}

}  // namespace sparse
}  // namespace emmex
