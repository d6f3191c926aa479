#include "array/sparse/entries.h"

#include <algorithm>

#include "array/nonzero.h"
#include "base/error.h"
#include "base/system.h"

namespace emmex::sparse {
namespace {

Positions flat_positions(const Pattern& pattern, std::int64_t columns) {
  Positions keys = pattern.indices;
  for (std::int64_t row = 0; row + 1 < std::ssize(pattern.row_starts); ++row) {
    for (std::int64_t i = pattern.row_starts[row]; i < pattern.row_starts[row + 1]; ++i)
      keys[i] += row * columns;
  }
  return keys;
}

std::shared_ptr<const Pattern> pattern_of(Storage storage, const Shape& shape, Positions keys) {
  Pattern pattern = {.indices = std::move(keys), .is_checked = true};
  if (storage == Storage::kCsr) {
    check_allocatable(shape[0], sizeof(std::int64_t));
    pattern.row_starts.resize(shape[0] + 1);
    for (std::int64_t row = 0, i = 0; row < shape[0]; ++row) {
      const std::int64_t first = row * shape[1];
      for (; i < std::ssize(pattern.indices) && pattern.indices[i] - first < shape[1]; ++i)
        pattern.indices[i] -= first;
      pattern.row_starts[row + 1] = i;
    }
  }
  return std::make_shared<const Pattern>(std::move(pattern));
}

NDArray expanded(const NDArray& array) {
  const Entries entries = entries_of(array);
  NDArray dense = NDArray::zeros(array.shape(), array.dtype(), array.context());
  scatter_rows(keyed_view(dense, storage_of(array)), entries.keys, entries.values);
  return dense;
}

NDArray compressed(const NDArray& dense, Storage storage) {
  check_rank(storage, dense.shape());
  const NDArray rows = keyed_view(dense, storage);
  const auto keys =
      std::make_shared<Positions>(nonzero_positions(rows, rows.shape().without(0).size()));
  NDArray values = gather_rows(rows, SharedPositions(keys));
  values.wait();  // So that the keys can become the indices without a copy.
  return from_entries(storage, dense.shape(), std::move(*keys), std::move(values));
}

}  // namespace

NDArray keyed_view(const NDArray& dense, Storage kind) {
  return kind == Storage::kCsr ? dense.detach().view({dense.size()}) : dense.detach();
}

SharedPositions keys_of(const std::shared_ptr<const Pattern>& pattern, const Shape& shape) {
  if (pattern->row_starts.empty()) return {pattern, &pattern->indices};
  return flat_positions(*pattern, shape[1]);
}

Parts sorted_parts(const NDArray& array) {
  const Storage storage = storage_of(array);
  Parts parts = parts_of(array);
  if (check_bounds(storage, array.shape(), parts)) return parts;
  Groups groups =
      grouped(storage == Storage::kCsr ? flat_positions(*parts.pattern, array.shape()[1])
                                       : parts.pattern->indices);
  if (groups.keys.size() < groups.members.size())
    fail("a {} array of shape {} stores one index twice", name_of(storage), array.shape());
  return {gather_rows(parts.values, std::move(groups.members)),
          pattern_of(storage, array.shape(), std::move(groups.keys))};
}

Entries entries_of(const NDArray& array) {
  const auto [values, pattern] = sorted_parts(array);
  return {keys_of(pattern, array.shape()), values};
}

NDArray from_entries(Storage storage, const Shape& shape, Positions keys, NDArray values) {
  return with_parts(storage, shape,
                    {std::move(values), pattern_of(storage, shape, std::move(keys))});
}

NDArray read_rows(const NDArray& array, const SharedPositions& rows) {
  if (storage_of(array) != Storage::kRowSparse)
    return gather_rows(converted(array, Storage::kDense), rows);
  const auto [values, pattern] = sorted_parts(array);
  return gather_rows(values, places_of(*rows, pattern->indices));
}

NDArray read_at(const NDArray& array, const std::shared_ptr<const Pattern>& wanted) {
  const Storage kind = wanted->row_starts.empty() ? Storage::kRowSparse : Storage::kCsr;
  if (storage_of(array) != kind)
    return gather_rows(keyed_view(converted(array, Storage::kDense), kind),
                       keys_of(wanted, array.shape()));
  const auto [values, pattern] = sorted_parts(array);
  if (have_same_entries(*wanted, *pattern)) return values;
  return gather_rows(values, kind == Storage::kCsr ? merged(*wanted, *pattern, Keep::kFirst).second
                                                   : places_of(wanted->indices, pattern->indices));
}

void write_rows(const NDArray& array, const SharedPositions& keys, const NDArray& rows) {
  if (!is_sparse(array)) return scatter_rows(array, keys, rows);
  Parts parts = sorted_parts(array);
  Positions places = places_of(*keys, parts.pattern->indices);
  if (std::ranges::count(places, kAbsent) > 0) {
    Merged all = merged(*parts.pattern, {*keys}, Keep::kEither);
    parts = {gather_rows(parts.values, std::move(all.first)),
             std::make_shared<const Pattern>(std::move(all.pattern))};
    places = places_of(*keys, parts.pattern->indices);
  }
  scatter_rows(parts.values, std::move(places), rows);
  set_parts(array, std::move(parts));
}

NDArray converted(const NDArray& array, Storage storage) {
  if (storage_of(array) == storage) return array.detach();
  const NDArray dense = is_sparse(array) ? expanded(array) : array;
  return storage == Storage::kDense ? dense : compressed(dense, storage);
}

void assign(const NDArray& source, const NDArray& target) {
  if (source.shape() != target.shape())
    fail("the result is {}, but the array given for it is {}", source.shape(), target.shape());
  const NDArray result = converted(source, storage_of(target));
  if (!is_sparse(target)) return result.copy_to(target.detach());
  const Parts parts = parts_of(result);
  const NDArray values = NDArray::empty(parts.values.shape(), target.dtype(), target.context());
  parts.values.copy_to(values);
  set_parts(target, {values, parts.pattern});
}

}  // namespace emmex::sparse
