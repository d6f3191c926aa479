#include "backend/cpu/gemm_loops.h"

#include <algorithm>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/gemm_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kPanelWidth = 2 * kLanes;
constexpr std::int64_t kUnrolledDepth = 4;
constexpr std::int64_t kMostShallowDepth = 64;

void activate(const ir::Activation& activation, float* values, std::int64_t count) {
  if (activation.kind == ir::Activation::Kind::kGelu) {
    for_each_vector(count, [=](auto at) HWY_ATTR { at.store(gelu(at.load(values)), values); });
    return;
  }
  for_each_vector(count, [&](auto at) HWY_ATTR {
    std::array one = {at.load(values)};
    activate_inline(activation, one);
    at.store(one[0], values);
  });
}

// Spreads the prefetching of the next block evenly over this block's work.
struct Prefetcher {
  const char* next;
  std::int64_t step_bytes;
};

template <std::size_t kRows, std::size_t kVectors>
using Sums = std::array<Vector, kRows * kVectors>;

template <std::size_t kRows, std::size_t kVectors, class Lanes>
HWY_INLINE void store_sums(const ResultBlock& result, std::int64_t offset, std::int64_t column,
                           Sums<kRows, kVectors>& sums, Lanes lanes_of) {
  const std::int64_t row_stride = result.row_stride;
  if (result.bias != nullptr) {
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] += lanes_of(i % kVectors).load(result.bias + column);
  }
  if (result.addend != nullptr) {
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] += lanes_of(i % kVectors).load(result.addend + offset + (i / kVectors * row_stride));
  }
  activate_inline(result.activation, sums);
  float* const target = result.data + offset;
  HWY_UNROLL(12)
  for (std::size_t i = 0; i < sums.size(); ++i)
    lanes_of(i % kVectors).store(sums[i], target + (i / kVectors * row_stride));
}

// The usual strides are known to the compiler, which then needs few instructions for addresses.
enum class Strides { kAny, kDenseRows, kPackedStrips };

// The microkernel. `a_ahead` is the offset to prefetch at, in the next strip.
template <std::size_t kRows, std::size_t kVectors, Strides kStrides>
HWY_INLINE Sums<kRows, kVectors> sums_of(const GemmBlock& p, const float* a, const float* b,
                                         std::int64_t a_ahead, Prefetcher& prefetcher) {
  constexpr bool kIsPacked = kStrides == Strides::kPackedStrips;
  constexpr bool kIsKnown = kStrides != Strides::kAny;
  const std::int64_t row_stride = kIsPacked ? 1 : p.left.row_stride;
  const std::int64_t a_step = !kIsKnown ? p.left.depth_stride : kIsPacked ? kStripRows : 1;
  const std::int64_t b_step = kIsKnown ? kPanelWidth : p.right.depth_stride;
  const std::int64_t panel_stride = p.right.panel_stride;
  // Two bases reach six rows with one stride, which leaves registers for the rest.
  const float* lower = a + (3 * row_stride);
  Sums<kRows, kVectors> sums;
  HWY_UNROLL(12)
  for (Vector& sum : sums) sum = hn::Zero(kFloats);
  const auto add_one = [&]() HWY_ATTR {
    std::array<Vector, kVectors> right;
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kVectors; ++i)
      right[i] = hn::LoadU(kFloats, b + (i / 2 * panel_stride) + (i % 2 * kLanes));
    HWY_UNROLL(6)
    for (std::size_t row = 0; row < kRows; ++row) {
      const Vector factor = splat((row < 3 ? a : lower)[row % 3 * row_stride]);
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < kVectors; ++i) {
        Vector& sum = sums[(row * kVectors) + i];
        sum = accumulated(sum, factor, right[i]);
      }
    }
    a += a_step;
    lower += a_step;
    b += b_step;
    if constexpr (!kIsKnown) keep_apart(a, lower, b);
  };
  const char* next = prefetcher.next;
  const std::int64_t prefetch_step = prefetcher.step_bytes;
  for (std::int64_t left = p.depth / kUnrolledDepth; left > 0; --left, next += prefetch_step) {
    prefetch_far(next);
    prefetch_far(a + a_ahead);
    if constexpr (!kIsPacked) prefetch_far(lower + a_ahead);
    HWY_UNROLL(4)
    for (int i = 0; i < kUnrolledDepth; ++i) add_one();
    keep_apart(a, lower, b);
  }
  prefetcher.next = next;
  for (std::int64_t left = p.depth % kUnrolledDepth; left > 0; --left) add_one();
  return sums;
}

// Returns the first column that it has not computed. Only a lone vector may be partial.
template <std::size_t kRows, std::size_t kVectors, Strides kStrides = Strides::kAny>
HWY_NOINLINE std::int64_t multiply_columns(const GemmBlock& p, std::int64_t row,
                                           std::int64_t column, Prefetcher& prefetcher) {
  constexpr std::int64_t kWidth = kVectors * kLanes;
  const float* const a = p.left.data + (row / kStripRows * p.left.strip_stride);
  // With a small depth the strip is done before its results arrive from memory, so it prefetches
  // the next strip's.
  const std::int64_t results_ahead =
      kWidth - 1 + (p.depth <= kMostShallowDepth ? kStripRows * p.result.row_stride : 0);
  const float* const old = p.result.addend != nullptr ? p.result.addend : p.result.data;
  for (std::int64_t turn = 0; column + (kVectors == 1 ? 1 : kWidth) <= p.columns;
       column += kWidth, turn = turn == 2 ? 0 : turn + 1) {
    const std::int64_t offset = (row * p.result.row_stride) + column;
    HWY_UNROLL(6)
    for (std::size_t i = 0; i < kRows; ++i)
      prefetch_near(old + offset + (i * p.result.row_stride) + results_ahead);
    const float* const b =
        p.right.data + (column / kPanelWidth * p.right.panel_stride) + (column % kPanelWidth);
    Sums<kRows, kVectors> sums = sums_of<kRows, kVectors, kStrides>(
        p, a, b, p.left.strip_stride + (turn * p.left.row_stride), prefetcher);
    store_sums<kRows, kVectors>(p.result, offset, column, sums, [&](std::int64_t i) HWY_ATTR {
      if constexpr (kVectors == 1) {
        return PartialVector{0, static_cast<std::size_t>(std::min(kLanes, p.columns - column))};
      } else {
        return WholeVector{i * kLanes};
      }
    });
  }
  return column;
}

// Few rows take several panels at once, to keep enough sums in flight.
template <std::size_t kRows>
void multiply_strip(const GemmBlock& p, std::int64_t row, Prefetcher& prefetcher) {
  std::int64_t column = 0;
  if constexpr (kRows <= 2) column = multiply_columns<kRows, 8 / kRows>(p, row, 0, prefetcher);
  if constexpr (kRows == kStripRows) {
    const bool has_panels = p.right.depth_stride == kPanelWidth;
    if (has_panels && p.left.depth_stride == 1) {
      column = multiply_columns<kRows, 2, Strides::kDenseRows>(p, row, 0, prefetcher);
    } else if (has_panels && p.left.depth_stride == kStripRows && p.left.row_stride == 1) {
      column = multiply_columns<kRows, 2, Strides::kPackedStrips>(p, row, 0, prefetcher);
    }
  }
  if (column + kPanelWidth <= p.columns)
    column = multiply_columns<kRows, 2>(p, row, column, prefetcher);
  if (column < p.columns) multiply_columns<kRows, 1>(p, row, column, prefetcher);
}

void multiply(const GemmBlock& p) {
  constexpr std::array kStrips = {multiply_strip<1>, multiply_strip<2>, multiply_strip<3>,
                                  multiply_strip<4>, multiply_strip<5>, multiply_strip<6>};
  const std::int64_t panels = divided_up(p.columns, kPanelWidth);
  const std::int64_t prefetches = p.rows / kStripRows * panels * (p.depth / kUnrolledDepth);
  Prefetcher prefetcher = {reinterpret_cast<const char*>(p.right.data), 0};
  if (p.upcoming_floats > 0 && prefetches > 0) {
    prefetcher = {reinterpret_cast<const char*>(p.upcoming),
                  std::min(kLineBytes, divided_up(p.upcoming_floats * 4, prefetches))};
  }
  for (std::int64_t row = 0; row < p.rows; row += kStripRows) {
    const std::int64_t rows = std::min(kStripRows, p.rows - row);
    kStrips[rows - 1](p, row, prefetcher);
    if (p.result.activation.kind != ir::Activation::Kind::kGelu) continue;
    for (std::int64_t i = row; i < row + rows; ++i)
      activate(p.result.activation, p.result.data + (i * p.result.row_stride), p.columns);
  }
}

HWY_INLINE void store_dot(const GemmBlock& p, std::int64_t row, std::int64_t column, float total) {
  const std::int64_t offset = (row * p.result.row_stride) + column;
  if (p.result.bias != nullptr) total += p.result.bias[column];
  if (p.result.addend != nullptr) total += p.result.addend[offset];
  p.result.data[offset] = total;
}

template <std::size_t kColumns>
HWY_INLINE void dot_columns(const GemmBlock& p, std::int64_t row, std::int64_t column) {
  const float* const a = p.left.data + (row * p.left.row_stride);
  const std::int64_t stride = p.right.panel_stride;
  const float* const b = p.right.data + (column * stride);
  std::array<Vector, kColumns> sums;
  HWY_UNROLL(8)
  for (Vector& sum : sums) sum = hn::Zero(kFloats);
  // Short columns end before the hardware prefetcher notices them.
  const float* next = b + (kColumns * stride);
  for_each_vector(p.depth, [&](auto at) HWY_ATTR {
    const Vector left = at.load(a);
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kColumns; ++i) {
      sums[i] = hn::MulAdd(left, at.load(b + (i * stride)), sums[i]);
      if (i * kLanes % 16 == 0) prefetch_far(next + (i * kLanes));
    }
    next += kColumns * kLanes;
  });
  HWY_UNROLL(8)
  for (std::size_t i = 0; i < kColumns; ++i)
    store_dot(p, row, column + i, hn::ReduceSum(kFloats, sums[i]));
}

void multiply_by_dots(const GemmBlock& p) {
  constexpr std::int64_t kAtOnce = 4;
  std::int64_t column = 0;
  for (; column + kAtOnce <= p.columns; column += kAtOnce) {
    for (std::int64_t row = 0; row < p.rows; ++row) dot_columns<kAtOnce>(p, row, column);
  }
  for (std::int64_t row = 0; row < p.rows; ++row) {
    for (std::int64_t last = column; last < p.columns; ++last) {
      store_dot(p, row, last,
                dot_product(p.left.data + (row * p.left.row_stride),
                            p.right.data + (last * p.right.panel_stride), p.depth));
    }
    activate(p.result.activation, p.result.data + (row * p.result.row_stride), p.columns);
  }
}

void pack_rows(const float* source, std::int64_t row_stride, std::int64_t depth,
               std::int64_t columns, float* panels) {
  for (std::int64_t k = 0; k < depth; ++k) {
    const float* const row = source + (k * row_stride);
    float* target = panels + (k * kPanelWidth);
    std::int64_t column = 0;
    for (; column + kPanelWidth <= columns; column += kPanelWidth, target += depth * kPanelWidth) {
      prefetch_near(row + (4 * row_stride) + column);
      hn::StoreU(hn::LoadU(kFloats, row + column), kFloats, target);
      hn::StoreU(hn::LoadU(kFloats, row + column + kLanes), kFloats, target + kLanes);
    }
    if (column == columns) continue;
    const std::int64_t first = std::min(kLanes, columns - column);
    hn::StoreU(hn::LoadN(kFloats, row + column, first), kFloats, target);
    hn::StoreU(hn::LoadN(kFloats, row + column + first, columns - column - first), kFloats,
               target + kLanes);
  }
}

void copy_short_rows(const float* source, std::int64_t source_stride, float* target,
                     std::int64_t target_stride, std::int64_t rows, std::int64_t columns) {
  static_assert(kLanes <= kMostLanes);
  for (std::int64_t row = 0; row < rows; ++row, target += target_stride) {
    for_each_vector(columns, [=](auto at) HWY_ATTR {
      const Vector values =
          source != nullptr ? at.load(source + (row * source_stride)) : hn::Zero(kFloats);
      hn::StoreU(values, kFloats, target + at.first);
    });
  }
}

}  // namespace

const GemmLoops* gemm_loops_of_target() {
  static constexpr GemmLoops kLoops = {kPanelWidth, multiply,        multiply_by_dots,
                                       pack_rows,   copy_short_rows, activate};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(gemm_loops_of_target);

const GemmLoops& gemm_loops() { return *HWY_DYNAMIC_DISPATCH(gemm_loops_of_target)(); }

}  // namespace emmex::backend::cpu
#endif
