// Copies and conversions.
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
#include "base/element.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

template <class T>
void promote(const std::byte* source, float* target, std::int64_t count) {
  const auto* const from = reinterpret_cast<const T*>(source);
  for_each_vector(count, [=](auto at) HWY_ATTR { at.store(as_floats(at.load(from)), target); });
}

template <class T>
void convert_64bit(const std::byte* source, float* target, std::int64_t count) {
  const auto* const from = reinterpret_cast<const T*>(source);
  for (std::int64_t i = 0; i < count; ++i) target[i] = static_cast<float>(from[i]);
}

inline void promote_bool(const std::byte* source, float* target, std::int64_t count) {
  promote<std::uint8_t>(source, target, count);
  for_each_vector(count,
                  [=](auto at) HWY_ATTR { at.store(hn::Min(at.load(target), splat(1)), target); });
}

// Without an instruction for it, Highway's float16 loses infinities and NaN.
inline constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

inline void to_float(DType dtype, const std::byte* source, float* target, std::int64_t count) {
  switch (dtype) {
    case DType::kFloat16:
      if (kHasFloat16) return promote<hwy::float16_t>(source, target, count);
      break;
    case DType::kBfloat16:
      return promote<hwy::bfloat16_t>(source, target, count);
    case DType::kBool:
      return promote_bool(source, target, count);
    case DType::kUint8:
      return promote<std::uint8_t>(source, target, count);
    case DType::kInt8:
      return promote<std::int8_t>(source, target, count);
    case DType::kUint16:
      return promote<std::uint16_t>(source, target, count);
    case DType::kInt16:
      return promote<std::int16_t>(source, target, count);
    case DType::kUint32:
      return promote<std::uint32_t>(source, target, count);
    case DType::kInt32:
      return promote<std::int32_t>(source, target, count);
    case DType::kUint64:
      return convert_64bit<std::uint64_t>(source, target, count);
    case DType::kInt64:
      return convert_64bit<std::int64_t>(source, target, count);
    case DType::kFloat64:
      return convert_64bit<double>(source, target, count);
    default:
      break;
  }
  const std::size_t element_bytes = size_of(dtype);
  for (std::int64_t i = 0; i < count; ++i) {
    target[i] = static_cast<float>(load_real(dtype, source + i * element_bytes));
  }
}

template <class T>
void demote(const float* source, std::byte* target, std::int64_t count) {
  const hn::Rebind<T, Floats> target_tag;
  for_each_vector(count, [=](auto at) HWY_ATTR {
    if constexpr (hwy::IsSpecialFloat<T>()) {
      at.store(hn::DemoteTo(target_tag, at.load(source)), reinterpret_cast<T*>(target));
    } else {
      const hn::RebindToSigned<Floats> integers;
      const auto is_zero = hn::RebindMask(integers, hn::Eq(at.load(source), splat(0)));
      at.store(hn::DemoteTo(target_tag, hn::IfThenZeroElse(is_zero, hn::Set(integers, 1))),
               reinterpret_cast<T*>(target));
    }
  });
}

// Signed and unsigned wrap alike. Returns false if a value is NaN or too large for this way.
inline bool demote_to_bytes(const float* source, std::byte* target, std::int64_t count) {
  auto fits = hn::Eq(splat(0), splat(0));
  for_each_vector(count, [&](auto at) HWY_ATTR {
    const Vector x = at.load(source);
    fits = hn::And(fits, hn::Lt(hn::Abs(x), splat(0x1p31F)));
    const auto whole =
        hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::ConvertTo(hn::RebindToSigned<Floats>(), x));
    at.store(hn::TruncateTo(hn::Rebind<std::uint8_t, Floats>(), whole),
             reinterpret_cast<std::uint8_t*>(target));
  });
  return hn::AllTrue(kFloats, fits);
}

inline void from_float(DType dtype, const float* source, std::byte* target, std::int64_t count) {
  if (dtype == DType::kFloat16 && kHasFloat16) return demote<hwy::float16_t>(source, target, count);
  if (dtype == DType::kBfloat16) return demote<hwy::bfloat16_t>(source, target, count);
  if (dtype == DType::kBool) return demote<std::uint8_t>(source, target, count);
  const std::size_t element_bytes = size_of(dtype);
  if (element_bytes == 1 && demote_to_bytes(source, target, count)) return;
  for (std::int64_t i = 0; i < count; ++i) store_real(dtype, source[i], target + i * element_bytes);
}

// Vectors of floats move any four bytes unchanged.
HWY_INLINE float* row_of(const Block& block, std::int64_t row) {
  return reinterpret_cast<float*>(block.data + row * block.row_stride_bytes);
}

inline void copy_rows(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const float* const from = row_of(source, row);
    float* const to = row_of(target, row);
    for_each_vector(columns, [=](auto at) HWY_ATTR { at.store(at.load(from), to); });
  }
}

inline void fill_rows(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    float value = 0;
    std::memcpy(&value, row_of(source, row), sizeof(value));
    float* const to = row_of(target, row);
    for_each_vector(columns, [=](auto at) HWY_ATTR { at.store(splat(value), to); });
  }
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
