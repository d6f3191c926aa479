// Copies of blocks.
// Included once for each target by vector_kernels.cc.

#if defined(EMMEX_VECTOR_MOVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_MOVES_INL_H
#undef EMMEX_VECTOR_MOVES_INL_H
#else
#define EMMEX_VECTOR_MOVES_INL_H
#endif

#include <cstring>

#include "backend/cpu/vector_kernels.h"
#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

// Vectors of floats move any four bytes unchanged.
template <class T = float>
HWY_INLINE T* row_of(const Block& block, std::int64_t row) {
  return reinterpret_cast<T*>(block.data + row * block.row_stride_bytes);
}

// Stores vector_at(the source's row, i) at each i. The last vector of a row overlaps the one
// before, since some processors take as long for a masked store as for twenty whole ones.
template <class T, class VectorAt>
HWY_INLINE void store_rows(Block source, Block target, std::int64_t rows, std::int64_t columns,
                           VectorAt vector_at) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto at = vector_at(row_of<T>(source, row));
    T* const to = row_of<T>(target, row);
    HWY_UNROLL(2)
    for (std::int64_t i = 0; i + lanes < columns; i += lanes) hn::StoreU(at(i), d, to + i);
    hn::StoreU(at(columns - lanes), d, to + columns - lanes);
  }
}

inline void copy_rows(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  store_rows<std::uint8_t>(source, target, rows, columns, [](const std::uint8_t* from) HWY_ATTR {
    return [from](std::int64_t i)
               HWY_ATTR { return hn::LoadU(hn::ScalableTag<std::uint8_t>(), from + i); };
  });
}

template <class T>
void fill_rows(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  store_rows<T>(source, target, rows, columns, [](const T* from) HWY_ATTR {
    T value;
    std::memcpy(&value, from, sizeof(T));
    return [value](std::int64_t) HWY_ATTR { return hn::Set(hn::ScalableTag<T>(), value); };
  });
}

template <class T>
void reverse_rows(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  store_rows<T>(source, target, rows, columns, [](const T* from) HWY_ATTR {
    return [from](std::int64_t i) HWY_ATTR {
      const hn::ScalableTag<T> d;
      return hn::Reverse(d, hn::LoadU(d, from + 1 - i - static_cast<std::int64_t>(hn::Lanes(d))));
    };
  });
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE void transpose_within_blocks(D d, V& a, V& b, V& c, V& e) {
  const V ac_low = hn::InterleaveLower(d, a, c);
  const V ac_high = hn::InterleaveUpper(d, a, c);
  const V be_low = hn::InterleaveLower(d, b, e);
  const V be_high = hn::InterleaveUpper(d, b, e);
  a = hn::InterleaveLower(d, ac_low, be_low);
  b = hn::InterleaveUpper(d, ac_low, be_low);
  c = hn::InterleaveLower(d, ac_high, be_high);
  e = hn::InterleaveUpper(d, ac_high, be_high);
}

template <std::size_t kSide>
HWY_INLINE void transpose_square(const std::byte* source, std::int64_t source_stride_bytes,
                                 std::byte* target, std::int64_t target_stride_bytes) {
  const hn::FixedTag<float, kSide> d;
  std::array<hn::Vec<decltype(d)>, kSide> v;
  HWY_UNROLL(16)
  for (auto& line : v) {
    line = hn::LoadU(d, reinterpret_cast<const float*>(source));
    source += source_stride_bytes;
  }
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < kSide; i += 4)
    transpose_within_blocks(d, v[i], v[i + 1], v[i + 2], v[i + 3]);
  if constexpr (kSide == 16) {
    HWY_UNROLL(8)
    for (std::size_t pair = 0; pair < 8; ++pair) {
      const std::size_t i = pair + (pair & 4);
      const auto even = hn::InterleaveEvenBlocks(d, v[i], v[i + 4]);
      v[i + 4] = hn::InterleaveOddBlocks(d, v[i], v[i + 4]);
      v[i] = even;
    }
  }
  if constexpr (kSide > 4) {
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kSide / 2; ++i) {
      const auto lower = hn::ConcatLowerLower(d, v[i + (kSide / 2)], v[i]);
      v[i + (kSide / 2)] = hn::ConcatUpperUpper(d, v[i + (kSide / 2)], v[i]);
      v[i] = lower;
    }
  }
  HWY_UNROLL(16)
  for (const auto& line : v) {
    hn::StoreU(line, d, reinterpret_cast<float*>(target));
    target += target_stride_bytes;
  }
}

// The last squares overlap those before them.
template <std::int64_t kSide>
void transpose_in_squares(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  if constexpr (kSide > 4) {
    if (std::min(rows, columns) < kSide)
      return transpose_in_squares<kSide / 2>(source, target, rows, columns);
  }
  for (std::int64_t next_row = 0; next_row < rows; next_row += kSide) {
    const std::int64_t row = std::min(next_row, rows - kSide);
    for (std::int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const std::int64_t column = std::min(next_column, columns - kSide);
      transpose_square<kSide>(source.data + (column * source.column_stride_bytes) + (4 * row),
                              source.column_stride_bytes,
                              target.data + (row * target.row_stride_bytes) + (4 * column),
                              target.row_stride_bytes);
    }
  }
}

// The source's columns are dense, and there are at least four of them and four rows.
inline void transpose(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  transpose_in_squares<std::min<std::int64_t>(kLanes, 16)>(source, target, rows, columns);
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
