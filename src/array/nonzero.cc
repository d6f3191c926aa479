#include "array/nonzero.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "array/state.h"
#include "base/rounding.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "engine/engine.h"

namespace emmex {
namespace {

using Positions = std::vector<std::int64_t>;

// A fixed length, which compilers vectorize at -O2.
constexpr int kBlock = 16;
constexpr std::int64_t kPartSize = 1 << 16;

// Elements are read as bits, and `mask` leaves out the sign of a float.
template <class Bits>
bool any_in_block(const Bits* elements, Bits mask) {
  Bits all = 0;
  for (int i = 0; i < kBlock; ++i) all |= elements[i];
  return (all & mask) != 0;
}

template <class Bits>
bool any_in(const Bits* elements, std::int64_t count, Bits mask) {
  for (; count >= kBlock; count -= kBlock, elements += kBlock) {
    if (any_in_block(elements, mask)) return true;
  }
  return std::any_of(elements, elements + count, [&](Bits x) { return (x & mask) != 0; });
}

template <class Bits>
std::int64_t count_in(std::span<const Bits> elements, Bits mask) {
  std::array<std::uint32_t, kBlock> lanes{};
  for (; elements.size() >= kBlock; elements = elements.subspan(kBlock)) {
    for (int i = 0; i < kBlock; ++i) lanes[i] += (elements[i] & mask) != 0 ? 1 : 0;
  }
  return std::reduce(lanes.begin(), lanes.end()) +
         std::ranges::count_if(elements, [&](Bits x) { return (x & mask) != 0; });
}

// Writes each position, and moves on only past those to keep, so no branch depends on an element.
template <class Bits>
void list(const Bits* elements, Bits mask, std::int64_t position, std::span<std::int64_t> found) {
  std::int64_t* next = found.data();
  const std::int64_t* const end = next + found.size();
  for (; end - next >= kBlock; position += kBlock) {
    if (!any_in_block(elements + position, mask)) continue;
#pragma GCC unroll 16
    for (int i = 0; i < kBlock; ++i) {
      *next = position + i;
      next += (elements[position + i] & mask) != 0 ? 1 : 0;
    }
  }
  for (; next != end; ++position) {
    *next = position;
    next += (elements[position] & mask) != 0 ? 1 : 0;
  }
}

// Each part is counted first, so that it knows where to list its positions.
template <class Bits>
Positions find_elements(std::span<const Bits> elements, Bits mask) {
  const std::int64_t parts = divided_up(std::ssize(elements), kPartSize);
  Positions starts(parts + 1);
  parallel_ranges(parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      starts[i + 1] = count_in(elements.first(std::min((i + 1) * kPartSize, std::ssize(elements)))
                                   .subspan(i * kPartSize),
                               mask);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Positions found(starts.back());
  parallel_ranges(parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      list(elements.data(), mask, i * kPartSize,
           std::span(found).first(starts[i + 1]).subspan(starts[i]));
  });
  return found;
}

template <class Bits>
Positions find_rows(const std::byte* data, bool is_float, std::int64_t rows, std::int64_t width) {
  const auto* const elements = reinterpret_cast<const Bits*>(data);
  const auto mask = static_cast<Bits>(std::numeric_limits<Bits>::max() >> (is_float ? 1 : 0));
  if (width == 1) return find_elements(std::span(elements, rows), mask);
  std::vector<std::uint8_t> flags(rows);
  parallel_ranges(rows, divided_up(kPartSize, width), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row)
      flags[row] = any_in(elements + (row * width), width, mask) ? 1 : 0;
  });
  return find_elements<std::uint8_t>(flags, 1);
}

}  // namespace

Positions nonzero_positions(const NDArray& array, std::int64_t width) {
  constexpr std::array kFinders = {find_rows<std::uint8_t>, find_rows<std::uint16_t>,
                                   find_rows<std::uint32_t>, find_rows<std::uint64_t>};
  if (array.size() == 0) return {};
  check_allocatable(array.size(), size_of(array.dtype()));
  Positions found;
  engine::run_now({{region_of(array)}, {}}, [&](const engine::Access& access) {
    found = kFinders.at(std::countr_zero(size_of(array.dtype())))(
        access.reads[0].data(), is_floating(array.dtype()), array.size() / width, width);
  });
  return found;
}

}  // namespace emmex
