#include "array/distinct.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "array/elements.h"
#include "array/sparse/positions.h"
#include "base/collections.h"
#include "base/system.h"

namespace emmex {
namespace {

using sparse::Positions;

// An integer in the same order. Each NaN has the largest of the float's width.
template <class T>
std::int64_t key_of(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    constexpr Bits kMost = std::numeric_limits<Bits>::max();
    const auto bits = std::bit_cast<Bits>(x + 0);  // -0 becomes 0.
    return std::isnan(x) ? kMost : bits ^ ((bits >> ((8 * sizeof(T)) - 1)) & kMost);
  }
}

// Counts repeats in a hash table, so that only distinct keys are sorted. Gives up when they are too
// many for the cache, or collide too often.
template <class T>
std::optional<DistinctRows> by_counting(std::span<const T> items, bool wants_group_of_row) {
  struct Slot {
    std::int64_t key = 0;
    std::int64_t group = -1;
  };
  constexpr int kMostBits = 16;
  const int bits = std::min(static_cast<int>(std::bit_width(items.size())) + 2, kMostBits);
  std::vector<Slot> slots(std::size_t{1} << bits);
  DistinctRows seen = {.group_of_row = Positions(wants_group_of_row ? items.size() : 0)};
  Positions keys;
  std::size_t collisions = 0;
  for (std::int64_t i = 0; i < std::ssize(items); ++i) {
    const std::int64_t key = key_of(items[i]);
    const auto word = static_cast<std::uint64_t>(key);
    std::size_t place = ((word ^ (word >> 29)) * 0x9E3779B97F4A7C15) >> (64 - bits);
    for (; slots[place].key != key && slots[place].group >= 0; ++collisions) {
      if (collisions > 2 * items.size()) return std::nullopt;
      place = (place + 1) & (slots.size() - 1);
    }
    if (slots[place].group < 0 || std::isnan(items[i])) {
      if (4 * keys.size() > slots.size()) return std::nullopt;
      slots[place] = {key, std::ssize(keys)};
      keys.push_back(key);
      seen.first.push_back(i);
      seen.sizes.push_back(0);
    }
    ++seen.sizes[slots[place].group];
    if (wants_group_of_row) seen.group_of_row[i] = slots[place].group;
  }
  const Positions order = sparse::sorted_places(keys);
  Positions ranks(order.size());
  for (std::int64_t rank = 0; const std::int64_t group : order) ranks[group] = rank++;
  for (std::int64_t& group : seen.group_of_row) group = ranks[group];
  for (Positions* list : {&seen.first, &seen.sizes})
    *list = map_to_vector(order, [&](std::int64_t group) { return (*list)[group]; });
  return seen;
}

template <class T>
DistinctRows distinct_in(std::span<const T> cells, std::int64_t count, bool wants_group_of_row) {
  const bool is_vector = std::ssize(cells) == count;
  if (auto counted = is_vector ? by_counting(cells, wants_group_of_row) : std::nullopt)
    return std::move(*counted);
  const std::size_t width = cells.size() / count;
  const auto row = [&](std::int64_t i) { return cells.subspan(i * width, width); };
  Positions order;
  if (is_vector) {
    order = sparse::sorted_places(map_to_vector(cells, key_of<T>));
  } else {
    order.resize(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t i, std::int64_t j) {
      return std::ranges::lexicographical_compare(row(i), row(j), {}, key_of<T>, key_of<T>);
    });
  }
  DistinctRows groups = {.group_of_row = Positions(wants_group_of_row ? count : 0)};
  for (const std::int64_t i : order) {
    if (groups.first.empty() || !std::ranges::equal(row(i), row(groups.first.back()))) {
      groups.first.push_back(i);
      groups.sizes.push_back(0);
    }
    if (wants_group_of_row) groups.group_of_row[i] = std::ssize(groups.first) - 1;
    ++groups.sizes.back();
  }
  return groups;
}

}  // namespace

DistinctRows distinct_rows(const NDArray& array, bool wants_group_of_row) {
  const std::int64_t count = array.shape()[0];
  check_allocatable(count, sizeof(std::int64_t));
  DistinctRows groups;
  const auto find = [&]<class T>(std::span<const T> cells) {
    if (count > 0) groups = distinct_in(cells, count, wants_group_of_row);
  };
  if (!is_floating(array.dtype())) {
    read_elements<std::int64_t>(array, find);
  } else if (array.dtype() == DType::kFloat64) {
    read_elements<double>(array, find);
  } else {
    read_elements<float>(array, find);
  }
  return groups;
}

}  // namespace emmex
