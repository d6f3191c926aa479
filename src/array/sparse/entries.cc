#include "array/sparse/entries.h"

#include <algorithm>
#include <numeric>

#include "base/collections.h"
#include "base/error.h"
#include "base/system.h"

namespace emmex::sparse {
namespace {

NDArray keyed_view(const NDArray& dense, Storage kind) {
  return kind == Storage::kCsr ? dense.detach().view({dense.size()}) : dense.detach();
}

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
    for (std::int64_t& index : pattern.indices) {
      ++pattern.row_starts[(index / shape[1]) + 1];
      index %= shape[1];
    }
    std::partial_sum(pattern.row_starts.begin(), pattern.row_starts.end(),
                     pattern.row_starts.begin());
  }
  return std::make_shared<const Pattern>(std::move(pattern));
}

NDArray expanded(const NDArray& array) {
  const Entries entries = entries_of(array);
  NDArray dense = NDArray::zeros(array.shape(), array.dtype(), array.context());
  scatter_rows(keyed_view(dense, storage_of(array)), *entries.keys, entries.values);
  return dense;
}

NDArray compressed(const NDArray& dense, Storage storage) {
  check_rank(storage, dense.shape());
  const NDArray rows = keyed_view(dense, storage);
  check_allocatable(dense.size(), 1);
  std::vector<std::uint8_t> is_nonzero(dense.size());
  rows.as_type(DType::kBool).read_bytes(std::as_writable_bytes(std::span(is_nonzero)));
  const std::int64_t width = rows.shape().without(0).size();
  Positions keys;
  for (std::int64_t key = 0; width > 0 && key < rows.shape()[0]; ++key) {
    const auto first = is_nonzero.begin() + (key * width);
    if (std::any_of(first, first + width, std::identity())) keys.push_back(key);
  }
  NDArray values = gather_rows(rows, keys);
  return from_entries(storage, dense.shape(), std::move(keys), std::move(values));
}

}  // namespace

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
  if (storage_of(array) == Storage::kRowSparse) return {{pattern, &pattern->indices}, values};
  return {std::make_shared<const Positions>(flat_positions(*pattern, array.shape()[1])), values};
}

NDArray from_entries(Storage storage, const Shape& shape, Positions keys, NDArray values) {
  return with_parts(storage, shape,
                    {std::move(values), pattern_of(storage, shape, std::move(keys))});
}

Positions places_of(const Positions& wanted, const Positions& keys) {
  return map_to_vector(wanted, [&](std::int64_t key) -> std::int64_t {
    if (key < std::ssize(keys) && keys[key] == key) return key;  // As in a weight with all rows.
    const auto found = std::ranges::lower_bound(keys, key);
    return found != keys.end() && *found == key ? found - keys.begin() : kAbsent;
  });
}

Positions union_of(const Positions& a, const Positions& b) {
  Positions keys;
  std::ranges::set_union(a, b, std::back_inserter(keys));
  return keys;
}

NDArray read_at(const NDArray& array, Storage kind, const Positions& keys) {
  if (storage_of(array) != kind)
    return gather_rows(keyed_view(converted(array, Storage::kDense), kind), keys);
  const Entries entries = entries_of(array);
  return gather_rows(entries.values, places_of(keys, *entries.keys));
}

void write_rows(const NDArray& array, const Positions& keys, const NDArray& rows) {
  if (!is_sparse(array)) return scatter_rows(array, keys, rows);
  Parts parts = sorted_parts(array);
  Positions places = places_of(keys, parts.pattern->indices);
  if (std::ranges::count(places, kAbsent) > 0) {
    const Positions all = union_of(parts.pattern->indices, keys);
    parts = {read_at(array, Storage::kRowSparse, all),
             pattern_of(Storage::kRowSparse, array.shape(), all)};
    places = places_of(keys, all);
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
