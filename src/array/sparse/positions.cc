#include "array/sparse/positions.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/collections.h"
#include "base/rounding.h"

namespace emmex::sparse {

// A radix sort, from the lowest digit up.
Positions sorted_places(const Positions& keys) {
  Positions places(keys.size());
  std::iota(places.begin(), places.end(), 0);
  if (std::ranges::is_sorted(keys)) return places;
  const auto [least, most] = std::ranges::minmax(keys);
  const auto offset_of = [first = static_cast<std::uint64_t>(least)](std::int64_t key) {
    return static_cast<std::uint64_t>(key) - first;
  };
  // More counters than fit the cache, or than there are keys, cost more than another pass.
  const int widest_digit = std::clamp(static_cast<int>(std::bit_width(keys.size())), 4, 11);
  const auto bits = static_cast<int>(std::bit_width(offset_of(most)));
  const int digit_bits = divided_up(bits, divided_up(bits, widest_digit));
  const std::uint64_t mask = (std::uint64_t{1} << digit_bits) - 1;
  Positions moved(keys.size());
  Positions next(mask + 1);
  for (int shift = 0; shift < bits; shift += digit_bits) {
    std::ranges::fill(next, 0);
    for (const std::int64_t key : keys) ++next[offset_of(key) >> shift & mask];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::int64_t{0});
    for (const std::int64_t place : places)
      moved[next[offset_of(keys[place]) >> shift & mask]++] = place;
    places.swap(moved);
  }
  return places;
}

Groups grouped(const Positions& keys) {
  Groups groups = {Positions(keys.size() + 1), Positions(keys.size() + 1), sorted_places(keys)};
  std::int64_t count = 0;
  for (std::int64_t i = 0, previous = 0; i < std::ssize(keys); ++i) {
    const std::int64_t key = keys[groups.members[i]];
    groups.keys[count] = key;
    groups.starts[count] = i;
    count += std::exchange(previous, key) != key || i == 0 ? 1 : 0;
  }
  groups.keys.resize(count);
  groups.starts.resize(count + 1);
  groups.starts.back() = std::ssize(keys);
  // They become the indices of an array that may live long.
  if (2 * groups.keys.size() < keys.size()) groups.keys.shrink_to_fit();
  return groups;
}

Positions places_of(const Positions& wanted, const Positions& keys) {
  // One search costs about as much as that many cells of a table.
  constexpr std::int64_t kCellsPerSearch = 32;
  const std::int64_t limit = keys.empty() ? 0 : keys.back() + 1;
  if (limit == std::ssize(keys))  // As in a weight with all rows.
    return map_to_vector(wanted, [&](std::int64_t key) { return key < limit ? key : kAbsent; });
  if (limit / kCellsPerSearch < std::ssize(wanted)) {
    Positions table(limit + 1, kAbsent);
    for (std::int64_t place = 0; const std::int64_t key : keys) table[key] = place++;
    return map_to_vector(wanted, [&](std::int64_t key) { return table[std::min(key, limit)]; });
  }
  return map_to_vector(wanted, [&](std::int64_t key) -> std::int64_t {
    const auto found = std::ranges::lower_bound(keys, key);
    return found != keys.end() && *found == key ? found - keys.begin() : kAbsent;
  });
}

Positions rows_of(const Pattern& pattern) {
  Positions rows(pattern.indices.size());
  for (std::int64_t row = 0; row + 1 < std::ssize(pattern.row_starts); ++row)
    std::fill(rows.begin() + pattern.row_starts[row], rows.begin() + pattern.row_starts[row + 1],
              row);
  return rows;
}

bool have_same_entries(const Pattern& a, const Pattern& b) {
  return &a == &b || (a.row_starts == b.row_starts && a.indices == b.indices);
}

// Which side comes next is unpredictable, so it is chosen by arithmetic and not by a branch.
Merged merged(const Pattern& a, const Pattern& b, Keep keep) {
  const std::size_t most = a.indices.size() + (keep == Keep::kEither ? b.indices.size() : 1);
  Merged all = {{Positions(most), a.row_starts, true}, Positions(most), Positions(most)};
  const std::int64_t keeps_first = keep != Keep::kBoth ? 1 : 0;
  const std::int64_t keeps_second = keep == Keep::kEither ? 1 : 0;
  // A row_sparse array's indices are like one row of a csr array.
  const bool is_csr = !a.row_starts.empty();
  std::int64_t i = 0;
  std::int64_t j = 0;
  std::int64_t count = 0;
  const auto add = [&](std::int64_t index, std::int64_t first, std::int64_t second,
                       std::int64_t is_kept) {
    all.pattern.indices[count] = index;
    all.first[count] = first;
    all.second[count] = second;
    count += is_kept;
  };
  for (std::size_t row = 1; row < (is_csr ? a.row_starts.size() : 2); ++row) {
    const std::int64_t a_end = is_csr ? a.row_starts[row] : std::ssize(a.indices);
    const std::int64_t b_end = is_csr ? b.row_starts[row] : std::ssize(b.indices);
    while (i < a_end && j < b_end) {
      const std::int64_t x = a.indices[i];
      const std::int64_t y = b.indices[j];
      const auto in_first = static_cast<std::int64_t>(x <= y);
      const auto in_second = static_cast<std::int64_t>(y <= x);
      // kAbsent has all bits set.
      add(std::min(x, y), i | (in_first - 1), j | (in_second - 1),
          keeps_second | (in_first & (keeps_first | in_second)));
      i += in_first;
      j += in_second;
    }
    for (; i < a_end; ++i) add(a.indices[i], i, kAbsent, keeps_first);
    for (; j < b_end; ++j) add(b.indices[j], kAbsent, j, keeps_second);
    if (is_csr) all.pattern.row_starts[row] = count;
  }
  for (Positions* list : {&all.pattern.indices, &all.first, &all.second}) list->resize(count);
  return all;
}

}  // namespace emmex::sparse
