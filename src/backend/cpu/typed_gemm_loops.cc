#include "backend/cpu/typed_gemm_loops.h"

#include <algorithm>
#include <array>

#include "backend/cpu/gemm.h"
#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/typed_gemm_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr std::int64_t kWidth = 2 * kLanesOf<T>;

template <class T>
void pack(StridedMatrix<T> right, std::int64_t depth, std::int64_t columns, T* panels) {
  const hn::ScalableTag<T> d;
  const std::int64_t whole = right.column_stride == 1 ? columns / kWidth<T> * kWidth<T> : 0;
  for (std::int64_t k = 0; k < depth; ++k) {
    const T* const row = right.data + (k * right.row_stride);
    for (std::int64_t column = 0; column < whole; column += kWidth<T>) {
      T* const target = panels + (column * depth) + (k * kWidth<T>);
      prefetch_near(row + (4 * right.row_stride) + column);
      hn::StoreU(hn::LoadU(d, row + column), d, target);
      hn::StoreU(hn::LoadU(d, row + column + kLanesOf<T>), d, target + kLanesOf<T>);
    }
  }
  // A last panel repeats its last column.
  for (std::int64_t column = whole; column < columns; column += kWidth<T>) {
    std::array<const T*, kWidth<T>> sources;
    for (std::int64_t i = 0; i < kWidth<T>; ++i)
      sources[i] = right.from(0, std::min(column + i, columns - 1)).data;
    T* target = panels + (column * depth);
    for (std::int64_t k = 0; k < depth; ++k) {
      HWY_UNROLL(16)
      for (const T* const source : sources) *target++ = source[k * right.row_stride];
    }
  }
}

// A last strip repeats its last row.
template <class T, std::size_t kRows>
HWY_NOINLINE void multiply_strip(StridedMatrix<T> left, const T* panel, const Product<T> result,
                                 bool adds) {
  const hn::ScalableTag<T> d;
  std::array<const T*, kRows> rows;
  HWY_UNROLL(6)
  for (std::size_t i = 0; i < kRows; ++i)
    rows[i] = left.from(std::min<std::int64_t>(i, result.rows - 1), 0).data;
  for (std::int64_t column = 0; column < result.columns; column += kWidth<T>) {
    std::array<hn::Vec<decltype(d)>, 2 * kRows> sums;
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = hn::Zero(d);
      prefetch_near(result.data + (i / 2 * result.row_stride) + column + (i % 2 * (kWidth<T> - 1)));
    }
    HWY_UNROLL(2)
    for (std::int64_t k = 0; k < result.depth; ++k, panel += kWidth<T>) {
      const std::array right = {hn::LoadU(d, panel), hn::LoadU(d, panel + kLanesOf<T>)};
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < kRows; ++i) {
        const auto factor = hn::Set(d, rows[i][k]);
        sums[2 * i] = hn::MulAdd(factor, right[0], sums[2 * i]);
        sums[(2 * i) + 1] = hn::MulAdd(factor, right[1], sums[(2 * i) + 1]);
      }
    }
    const std::int64_t columns = std::min(kWidth<T>, result.columns - column);
    if (columns == kWidth<T> && result.rows == kRows) {
      HWY_UNROLL(12)
      for (std::size_t i = 0; i < sums.size(); ++i) {
        T* const target =
            result.data + (i / 2 * result.row_stride) + column + (i % 2 * kLanesOf<T>);
        hn::StoreU(adds ? sums[i] + hn::LoadU(d, target) : sums[i], d, target);
      }
      continue;
    }
    std::array<T, kRows * kWidth<T>> tile;
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i) hn::StoreU(sums[i], d, &tile[i * kLanesOf<T>]);
    for (std::int64_t row = 0; row < result.rows; ++row) {
      T* const target = result.data + (row * result.row_stride) + column;
      for (std::int64_t i = 0; i < columns; ++i)
        target[i] = tile[(row * kWidth<T>)+i] + (adds ? target[i] : T());
    }
  }
}

template <class T>
void multiply(StridedMatrix<T> left, const T* panels, Product<T> result, bool adds) {
  for (std::int64_t row = 0; row < result.rows; row += kStripRows) {
    Product<T> strip = result;
    strip.data += row * result.row_stride;
    strip.rows = std::min(kStripRows, result.rows - row);
    (strip.rows <= 2 ? multiply_strip<T, 2> : multiply_strip<T, kStripRows>)(left.from(row, 0),
                                                                             panels, strip, adds);
  }
}

// float32 has its own, tuned microkernel.
void pack_floats(StridedMatrix<float> right, std::int64_t depth, std::int64_t columns,
                 float* panels) {
  pack_panels(gemm_loops(), right.data, {right.row_stride, right.column_stride}, depth, columns,
              panels);
}

void multiply_floats(StridedMatrix<float> left, const float* panels, Product<float> result,
                     bool adds) {
  gemm_loops().multiply({{left.data, left.row_stride, 1},
                         {panels, kWidth<float>, result.depth * kWidth<float>},
                         {result.data, result.row_stride, adds ? result.data : nullptr},
                         result.rows,
                         result.columns,
                         result.depth});
}

template <class T>
void multiply_by_dots(StridedMatrix<T> left, StridedMatrix<T> right, Product<T> result) {
  // The operand with more lines is read once.
  const bool is_tall = result.rows > result.columns;
  const auto [fewer, more] = std::minmax(result.rows, result.columns);
  for (std::int64_t i = 0; i < more; ++i) {
    for (std::int64_t j = 0; j < fewer; ++j) {
      const auto [row, column] = is_tall ? std::pair(i, j) : std::pair(j, i);
      result.data[(row * result.row_stride) + column] =
          dot_product(left.from(row, 0).data, right.from(0, column).data, result.depth);
    }
  }
}

// Rows are stored as whole vectors where later rows will overwrite the excess.
template <class T>
void multiply_small(StridedMatrix<T> left, std::int64_t left_step, StridedMatrix<T> right,
                    std::int64_t right_step, const Product<T> result, std::int64_t count) {
  const hn::ScalableTag<T> d;
  const auto [rows, columns, depth] = std::array{result.rows, result.columns, result.depth};
  const T* const end = result.data + (count * rows * columns);
  const bool is_dense = right.column_stride == 1;
  const std::int64_t right_stride = is_dense ? right.row_stride : columns;
  std::array<T, kMostSmallElements> copy;
  for (T* target = result.data; target < end; left.data += left_step, right.data += right_step) {
    for (std::int64_t k = 0; !is_dense && k < depth; ++k) {
      for (std::int64_t j = 0; j < columns; ++j) copy[(k * columns) + j] = *right.from(k, j).data;
    }
    const T* const b = is_dense ? right.data : copy.data();
    for (std::int64_t row = 0; row < rows; ++row, target += columns) {
      for (std::int64_t j = 0; j < columns; j += kLanesOf<T>) {
        const auto lanes = static_cast<std::size_t>(std::min(kLanesOf<T>, columns - j));
        auto sum = hn::Zero(d);
        for (std::int64_t k = 0; k < depth; ++k) {
          sum = hn::MulAdd(hn::Set(d, *left.from(row, k).data),
                           hn::LoadN(d, b + (k * right_stride) + j, lanes), sum);
        }
        store_before(end, sum, target + j);
      }
    }
  }
}

template <class T>
constexpr TypedGemmLoops<T> loops_for() {
  if constexpr (std::is_same_v<T, float>) {
    return {kWidth<T>, pack_floats, multiply_floats, multiply_by_dots<T>, multiply_small<T>};
  } else {
    return {kWidth<T>, pack<T>, multiply<T>, multiply_by_dots<T>, multiply_small<T>};
  }
}

}  // namespace

const EveryTypedGemmLoops* typed_gemm_loops_of_target() {
  static constexpr EveryTypedGemmLoops kLoops = {loops_for<float>(), loops_for<double>(),
                                                 loops_for<std::uint32_t>(),
                                                 loops_for<std::uint64_t>()};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(typed_gemm_loops_of_target);

const EveryTypedGemmLoops& typed_gemm_loops() {
  return *HWY_DYNAMIC_DISPATCH(typed_gemm_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
