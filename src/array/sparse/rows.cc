#include "array/sparse/rows.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/resample_loops.h"
#include "base/thread_pool.h"
#include "engine/engine.h"

namespace emmex::sparse {
namespace {

constexpr std::int64_t kGrainBytes = 128 << 10;
// How many rows ahead a scattered one is asked for.
constexpr std::int64_t kPrefetchDistance = 8;

std::int64_t row_bytes_of(const NDArray& array) {
  return array.shape().without(0).size() * size_of(array.dtype());
}

engine::Cost cost_of(std::int64_t bytes) {
  return bytes <= kGrainBytes ? engine::Cost::kSmall : engine::Cost::kLarge;
}

std::int64_t grain_of(std::int64_t bytes_per_item) {
  return (kGrainBytes / std::max<std::int64_t>(bytes_per_item, 1)) + 1;
}

// Past its first lines, the processor follows a row by itself.
void prefetch_row(const void* row, std::int64_t row_bytes) {
  for (std::int64_t i = 0; i < std::min<std::int64_t>(row_bytes, 256); i += 64)
    __builtin_prefetch(static_cast<const std::byte*>(row) + i);
}

// Copies between the rows of `whole` at the positions, and consecutive ones of `part`.
using Move = void (*)(std::byte* whole, std::span<const std::int64_t> positions, std::byte* part,
                      std::int64_t row_bytes);

template <bool kGathers, class Element>
void move_elements(std::byte* whole, std::span<const std::int64_t> positions, std::byte* part,
                   std::int64_t /*row_bytes*/) {
  for (const std::int64_t position : positions) {
    if constexpr (kGathers) {
      // No branch would predict kAbsent, so that reads the first element and masks it.
      const std::int64_t mask = ~(position >> 63);
      Element x = 0;
      std::memcpy(&x, whole + ((position & mask) * sizeof(Element)), sizeof(Element));
      x &= static_cast<Element>(mask);
      std::memcpy(part, &x, sizeof(Element));
    } else {
      std::memcpy(whole + (position * sizeof(Element)), part, sizeof(Element));
    }
    part += sizeof(Element);
  }
}

template <bool kGathers>
void move_slices(std::byte* whole, std::span<const std::int64_t> positions, std::byte* part,
                 std::int64_t row_bytes) {
  for (std::size_t i = 0; i < positions.size(); ++i, part += row_bytes) {
    const std::int64_t later = positions[std::min(i + kPrefetchDistance, positions.size() - 1)];
    if (later != kAbsent) prefetch_row(whole + (later * row_bytes), row_bytes);
    if (positions[i] == kAbsent) {
      std::memset(part, 0, row_bytes);
    } else {
      std::byte* const row = whole + (positions[i] * row_bytes);
      std::memcpy(kGathers ? part : row, kGathers ? row : part, row_bytes);
    }
  }
}

template <bool kGathers>
void move_rows(std::byte* whole, const Positions& positions, std::byte* part,
               std::int64_t row_bytes) {
  Move move = move_slices<kGathers>;
  if (row_bytes == 1) move = move_elements<kGathers, std::uint8_t>;
  if (row_bytes == 2) move = move_elements<kGathers, std::uint16_t>;
  if (row_bytes == 4) move = move_elements<kGathers, std::uint32_t>;
  if (row_bytes == 8) move = move_elements<kGathers, std::uint64_t>;
  parallel_ranges(std::ssize(positions), grain_of(row_bytes),
                  [&](std::int64_t begin, std::int64_t end) {
                    move(whole, std::span(positions).subspan(begin, end - begin),
                         part + (begin * row_bytes), row_bytes);
                  });
}

template <class T>
class Sums {
 public:
  Sums(const engine::Access& access, const Positions& starts, const Positions* sources,
       std::int64_t width)
      : rows_(reinterpret_cast<const T*>(access.reads[0].data())),
        weights_(access.reads.size() > 1 ? reinterpret_cast<const T*>(access.reads[1].data())
                                         : nullptr),
        totals_(reinterpret_cast<T*>(access.writes[0].data())),
        starts_(starts),
        sources_(sources != nullptr ? sources->data() : nullptr),
        width_(width) {}

  void run() const {
    const std::int64_t count = std::ssize(starts_) - 1;
    const std::int64_t terms_each = (starts_.back() / std::max<std::int64_t>(count, 1)) + 1;
    parallel_ranges(count, grain_of(terms_each * width_ * sizeof(T)),
                    [&](std::int64_t begin, std::int64_t end) {
                      if constexpr (std::is_floating_point_v<T>) {
                        if (width_ >= kShortestBlend) return blend(begin, end);
                      }
                      for (std::int64_t k = 0; k < width_; ++k) sum_column(k, begin, end);
                    });
  }

 private:
  static constexpr std::int64_t kShortestBlend = 4;

  std::int64_t source(std::int64_t j) const { return sources_ != nullptr ? sources_[j] : j; }
  T weight(std::int64_t j) const { return weights_ != nullptr ? weights_[j] : T{1}; }

  void sum_column(std::int64_t column, std::int64_t begin, std::int64_t end) const {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
    for (std::int64_t i = begin; i < end; ++i) {
      Total total = 0;
      for (std::int64_t j = starts_[i]; j < starts_[i + 1]; ++j) {
        if (source(j) != kAbsent) total += weight(j) * rows_[(source(j) * width_) + column];
      }
      totals_[(i * width_) + column] = static_cast<T>(total);
    }
  }

  // A few rows at a time, while the next are fetched. The sum so far is the first of them.
  void blend(std::int64_t begin, std::int64_t end) const {
    const auto& loops = std::get<backend::cpu::ResampleLoops<T>>(backend::cpu::resample_loops());
    std::array<const void*, (2 * kPrefetchDistance) + 1> rows{};
    std::array<T, rows.size()> weights{};
    std::vector<T> partial(2 * width_);
    for (std::int64_t i = begin; i < end; ++i) {
      std::size_t count = 0;
      for (std::int64_t j = starts_[i]; j < starts_[i + 1]; ++j) {
        const std::int64_t later =
            source(std::min(j + (2 * kPrefetchDistance), starts_.back() - 1));
        if (later != kAbsent) prefetch_row(rows_ + (later * width_), width_ * sizeof(T));
        if (source(j) == kAbsent) continue;
        if (count == rows.size()) {
          T* const sum = &partial[rows[0] == partial.data() ? width_ : 0];
          loops.blend(rows, weights.data(), width_, sum);
          rows[0] = sum;
          weights[0] = 1;
          count = 1;
        }
        rows[count] = rows_ + (source(j) * width_);
        weights[count++] = weight(j);
      }
      loops.blend({rows.data(), count}, weights.data(), width_, totals_ + (i * width_));
    }
  }

  const T* rows_;
  const T* weights_;
  T* totals_;
  const Positions& starts_;
  const std::int64_t* sources_;
  std::int64_t width_;
};

}  // namespace

NDArray gather_rows(const NDArray& array, SharedPositions positions) {
  if (array.shape()[0] == 0)
    return NDArray::zeros(array.shape().with(0, std::ssize(*positions)), array.dtype(),
                          array.context());
  NDArray rows =
      NDArray::empty(array.shape().with(0, std::ssize(*positions)), array.dtype(), array.context());
  auto work = [positions = std::move(positions),
               row_bytes = row_bytes_of(array)](const engine::Access& access) {
    if (row_bytes > 0)
      move_rows<true>(access.reads[0].data(), *positions, access.writes[0].data(), row_bytes);
  };
  engine::submit({regions_of({array}), regions_of({rows})}, std::move(work),
                 cost_of(rows.size_bytes()));
  return rows;
}

void scatter_rows(const NDArray& target, SharedPositions positions, const NDArray& rows) {
  auto work = [positions = std::move(positions),
               row_bytes = row_bytes_of(target)](const engine::Access& access) {
    if (row_bytes > 0)
      move_rows<false>(access.writes[0].data(), *positions, access.reads[0].data(), row_bytes);
  };
  engine::submit({regions_of({rows, target}), regions_of({target})}, std::move(work),
                 cost_of(rows.size_bytes()));
}

NDArray gather_runs(const NDArray& array, SharedPositions starts, Positions sources) {
  NDArray rows =
      NDArray::empty(array.shape().with(0, starts->back()), array.dtype(), array.context());
  auto work = [starts = std::move(starts), sources = std::move(sources),
               row_bytes = row_bytes_of(array)](const engine::Access& access) {
    const std::byte* const source = access.reads[0].data();
    std::byte* const target = access.writes[0].data();
    for (std::size_t i = 0; i < sources.size(); ++i)
      std::copy_n(source + (sources[i] * row_bytes), ((*starts)[i + 1] - (*starts)[i]) * row_bytes,
                  target + ((*starts)[i] * row_bytes));
  };
  engine::submit({regions_of({array}), regions_of({rows})}, std::move(work),
                 cost_of(rows.size_bytes()));
  return rows;
}

NDArray sum_rows(const NDArray& array, SharedPositions starts, SharedPositions sources,
                 const NDArray& weights) {
  const bool fits_float32 = is_floating(array.dtype()) && array.dtype() != DType::kFloat64;
  const DType dtype = fits_float32 ? DType::kFloat32
                                   : (is_floating(array.dtype()) ? DType::kFloat64 : DType::kInt64);
  std::vector<NDArray> inputs = {array.as_type(dtype)};
  if (!weights.is_none()) inputs.push_back(weights.as_type(dtype));
  const NDArray totals =
      NDArray::empty(array.shape().with(0, std::ssize(*starts) - 1), dtype, array.context());
  const engine::Cost cost = cost_of(starts->back() * row_bytes_of(totals));
  const auto work = [starts = std::move(starts), sources = std::move(sources), dtype,
                     width = array.shape().without(0).size()](const engine::Access& access) {
    if (dtype == DType::kFloat32) return Sums<float>(access, *starts, sources.get(), width).run();
    if (dtype == DType::kFloat64) return Sums<double>(access, *starts, sources.get(), width).run();
    // Unsigned, so that an overflow wraps.
    Sums<std::uint64_t>(access, *starts, sources.get(), width).run();
  };
  engine::submit({regions_of(inputs), regions_of({totals})}, work, cost);
  return totals.as_type(array.dtype());
}

}  // namespace emmex::sparse
