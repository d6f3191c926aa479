#include "distributed/compression.h"

#include <array>
#include <cmath>

#include "array/state.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "engine/engine.h"

namespace emmex::distributed {
namespace {

constexpr std::int64_t kGrainBytes = 1 << 14;

// An element is stored as the index of its level.
std::array<float, 4> levels_of(const Compression& compression) {
  if (compression.bits == 1) return {-1, 1};
  return {0, compression.threshold, -compression.threshold};
}

unsigned place_of(const Compression& compression, float x) {
  const float threshold = compression.threshold;
  if (compression.bits == 1) return static_cast<unsigned>(x > threshold);
  return static_cast<unsigned>(x >= threshold) + 2 * static_cast<unsigned>(x <= -threshold);
}

std::int64_t packed_bytes(const Compression& compression, std::int64_t count) {
  return (count * compression.bits + 7) / 8;
}

// Calls body(element, byte, shift) for each element. No two threads share a byte.
void for_each_element(const Compression& compression, std::int64_t count, auto body) {
  const int bits = compression.bits;
  const int in_byte = 8 / bits;
  parallel_ranges(packed_bytes(compression, count), kGrainBytes, [&](auto begin, auto end) {
    for (std::int64_t byte = begin, element = begin * in_byte; byte < end; ++byte) {
      for (int shift = 0; shift < 8 && element < count; shift += bits) body(element++, byte, shift);
    }
  });
}

template <class T>
T* elements_of(const engine::Region& region) {
  return reinterpret_cast<T*>(region.data());
}

}  // namespace

void check(const Compression& compression) {
  if (compression.bits != 1 && compression.bits != 2)
    fail("KVStore: gradients are compressed to 1 or 2 bits, not {}", compression.bits);
  if (!std::isfinite(compression.threshold) ||
      (compression.bits == 2 && compression.threshold <= 0)) {
    fail("KVStore: the threshold must be a {} number, not {}",
         compression.bits == 2 ? "positive" : "finite", compression.threshold);
  }
}

NDArray compressed(const Compression& compression, const NDArray& gradient, NDArray& residual) {
  if (residual.is_none()) residual = NDArray::zeros(gradient.shape());
  NDArray packed = NDArray::empty({packed_bytes(compression, gradient.size())}, DType::kUint8);
  const auto work = [compression, count = gradient.size()](const engine::Access& access) {
    const auto* const values = elements_of<const float>(access.reads[0]);
    auto* const bytes = elements_of<std::uint8_t>(access.writes[0]);
    auto* const rests = elements_of<float>(access.writes[1]);
    const std::array levels = levels_of(compression);
    for_each_element(compression, count, [&](std::int64_t i, std::int64_t byte, int shift) {
      const float x = values[i] + rests[i];
      const unsigned place = place_of(compression, x);
      rests[i] = x - levels[place];
      bytes[byte] = (shift == 0 ? 0 : bytes[byte]) | place << shift;
    });
  };
  engine::submit({regions_of({gradient, residual}), regions_of({packed, residual})}, work,
                 engine::Cost::kLarge);
  return packed;
}

NDArray expanded(const Compression& compression, const NDArray& packed, const Shape& shape) {
  const std::int64_t size = packed_bytes(compression, shape.size());
  expect(packed.size() >= size && (size == 0 || packed.size() % size == 0), "the bytes are whole");
  NDArray sum = NDArray::empty(shape);
  const auto work = [=, count = shape.size(), end = packed.size()](const engine::Access& access) {
    const auto* const bytes = elements_of<const std::uint8_t>(access.reads[0]);
    auto* const sums = elements_of<float>(access.writes[0]);
    const std::array levels = levels_of(compression);
    const unsigned mask = (1U << compression.bits) - 1;
    for_each_element(compression, count, [&](std::int64_t i, std::int64_t byte, int shift) {
      float total = 0;
      for (; byte < end; byte += size) total += levels[bytes[byte] >> shift & mask];
      sums[i] = total;
    });
  };
  engine::submit({regions_of({packed}), regions_of({sum})}, work, engine::Cost::kLarge);
  return sum;
}

}  // namespace emmex::distributed
