#include "array/sparse/rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/thread_pool.h"
#include "engine/engine.h"

namespace emmex::sparse {
namespace {

constexpr std::int64_t kGrainBytes = 128 << 10;

std::int64_t row_bytes_of(const NDArray& array) {
  return array.shape().without(0).size() * size_of(array.dtype());
}

engine::Cost cost_of(std::int64_t bytes) {
  return bytes <= kGrainBytes ? engine::Cost::kSmall : engine::Cost::kLarge;
}

std::int64_t grain_of(std::int64_t bytes_per_item) {
  return (kGrainBytes / std::max<std::int64_t>(bytes_per_item, 1)) + 1;
}

struct Sums {
  Positions starts;
  Positions sources;
  std::int64_t width;

  template <class T>
  void run(const engine::Access& access) const {
    const auto* const rows = reinterpret_cast<const T*>(access.reads[0].data());
    const auto* const weights =
        access.reads.size() > 1 ? reinterpret_cast<const T*>(access.reads[1].data()) : nullptr;
    auto* const results = reinterpret_cast<T*>(access.writes[0].data());
    const std::int64_t count = std::ssize(starts) - 1;
    const std::int64_t terms_each = (std::ssize(sources) / std::max<std::int64_t>(count, 1)) + 1;
    parallel_ranges(count, grain_of(terms_each * width * sizeof(T)),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t i = begin; i < end; ++i) {
                        T* const total = results + (i * width);
                        std::fill_n(total, width, 0);
                        for (std::int64_t j = starts[i]; j < starts[i + 1]; ++j) {
                          if (sources[j] != kAbsent)
                            add_scaled(total, rows + (sources[j] * width),
                                       weights != nullptr ? weights[j] : T{1});
                        }
                      }
                    });
  }

  // Blocks of a fixed length, which compilers vectorise at -O2.
  template <class T>
  void add_scaled(T* __restrict total, const T* __restrict row, T weight) const {
    constexpr int kBlock = 8;
    std::int64_t k = 0;
    for (; k + kBlock <= width; k += kBlock) {
      for (int lane = 0; lane < kBlock; ++lane) total[k + lane] += weight * row[k + lane];
    }
    for (; k < width; ++k) total[k] += weight * row[k];
  }
};

}  // namespace

NDArray gather_rows(const NDArray& array, Positions positions) {
  NDArray rows =
      NDArray::empty(array.shape().with(0, std::ssize(positions)), array.dtype(), array.context());
  auto work = [positions = std::move(positions),
               row_bytes = row_bytes_of(array)](const engine::Access& access) {
    const std::byte* const source = access.reads[0].data();
    std::byte* const target = access.writes[0].data();
    parallel_ranges(
        std::ssize(positions), grain_of(row_bytes), [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            if (positions[i] == kAbsent) {
              std::memset(target + (i * row_bytes), 0, row_bytes);
            } else {
              std::memcpy(target + (i * row_bytes), source + (positions[i] * row_bytes), row_bytes);
            }
          }
        });
  };
  engine::submit({regions_of({array}), regions_of({rows})}, std::move(work),
                 cost_of(rows.size_bytes()));
  return rows;
}

void scatter_rows(const NDArray& target, Positions positions, const NDArray& rows) {
  auto work = [positions = std::move(positions),
               row_bytes = row_bytes_of(target)](const engine::Access& access) {
    const std::byte* const source = access.reads[0].data();
    std::byte* const whole = access.writes[0].data();
    for (std::size_t i = 0; i < positions.size(); ++i)
      std::memcpy(whole + (positions[i] * row_bytes), source + (i * row_bytes), row_bytes);
  };
  engine::submit({regions_of({rows, target}), regions_of({target})}, std::move(work),
                 cost_of(rows.size_bytes()));
}

NDArray sum_rows(const NDArray& array, Positions starts, Positions sources,
                 const NDArray& weights) {
  const bool fits_float32 = is_floating(array.dtype()) && array.dtype() != DType::kFloat64;
  const DType dtype = fits_float32 ? DType::kFloat32
                                   : (is_floating(array.dtype()) ? DType::kFloat64 : DType::kInt64);
  std::vector<NDArray> inputs = {array.as_type(dtype)};
  if (!weights.is_none()) inputs.push_back(weights.as_type(dtype));
  const NDArray totals =
      NDArray::empty(array.shape().with(0, std::ssize(starts) - 1), dtype, array.context());
  const engine::Cost cost = cost_of(std::ssize(sources) * row_bytes_of(totals));
  const auto sums = std::make_shared<const Sums>(
      Sums{std::move(starts), std::move(sources), array.shape().without(0).size()});
  const auto work = [sums, dtype](const engine::Access& access) {
    if (dtype == DType::kFloat32) return sums->run<float>(access);
    // Unsigned, so that an overflow wraps.
    dtype == DType::kFloat64 ? sums->run<double>(access) : sums->run<std::uint64_t>(access);
  };
  engine::submit({regions_of(inputs), regions_of({totals})}, work, cost);
  return totals.as_type(array.dtype());
}

Groups grouped(const Positions& keys) {
  Groups groups = {.members = Positions(keys.size())};
  std::iota(groups.members.begin(), groups.members.end(), 0);
  std::ranges::stable_sort(groups.members, {}, [&](std::int64_t member) { return keys[member]; });
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    const std::int64_t key = keys[groups.members[i]];
    if (i > 0 && key == groups.keys.back()) continue;
    groups.keys.push_back(key);
    groups.starts.push_back(i);
  }
  groups.starts.push_back(std::ssize(keys));
  return groups;
}

}  // namespace emmex::sparse
