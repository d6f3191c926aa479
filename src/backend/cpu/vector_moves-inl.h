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

// The source's columns are dense.
inline void transpose(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  const auto column_of = [&](std::int64_t column) {
    return reinterpret_cast<const float*>(source.data + column * source.column_stride_bytes);
  };
  const hn::Full128<float> four;
  const std::int64_t whole_rows = rows / 4 * 4;
  const std::int64_t whole_columns = columns / 4 * 4;
  for (std::int64_t row = 0; row < whole_rows; row += 4) {
    for (std::int64_t column = 0; column < whole_columns; column += 4) {
      const auto a = hn::LoadU(four, column_of(column) + row);
      const auto b = hn::LoadU(four, column_of(column + 1) + row);
      const auto c = hn::LoadU(four, column_of(column + 2) + row);
      const auto d = hn::LoadU(four, column_of(column + 3) + row);
      const auto ac_low = hn::InterleaveLower(four, a, c);
      const auto ac_high = hn::InterleaveUpper(four, a, c);
      const auto bd_low = hn::InterleaveLower(four, b, d);
      const auto bd_high = hn::InterleaveUpper(four, b, d);
      hn::StoreU(hn::InterleaveLower(four, ac_low, bd_low), four, row_of(target, row) + column);
      hn::StoreU(hn::InterleaveUpper(four, ac_low, bd_low), four, row_of(target, row + 1) + column);
      hn::StoreU(hn::InterleaveLower(four, ac_high, bd_high), four,
                 row_of(target, row + 2) + column);
      hn::StoreU(hn::InterleaveUpper(four, ac_high, bd_high), four,
                 row_of(target, row + 3) + column);
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      std::memcpy(row_of(target, row) + column, column_of(column) + row, sizeof(float));
    }
  }
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
