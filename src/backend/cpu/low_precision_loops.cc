#include "backend/cpu/low_precision_loops.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/low_precision_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using Quads = hn::Vec<Integers>;
constexpr Integers kIntegers;

// A tile's sums take three quarters of AVX-512's registers, and half of the others'.
constexpr std::int64_t kVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr std::int64_t kTileRows = HWY_TARGET == HWY_AVX3 ? 6 : 4;
constexpr std::int64_t kWidth = kVectors * kLanes;
constexpr std::int64_t kRowBytes = kWidth * kQuadBytes;
static_assert(kWidth <= kMostPanelWidth);

// Widens to 16 bits first. x86's older instruction for bytes saturates, and would be wrong.
struct WidenedBytes {
  static HWY_INLINE Quads add(Quads sum, Quads data, Quads weights) {
    return hn::SumOfMulQuadAccumulate(
        kIntegers, hn::BitCast(hn::Repartition<std::uint8_t, Integers>(), data),
        hn::BitCast(hn::Repartition<std::int8_t, Integers>(), weights), sum);
  }
};

// Inline assembly avoids compiling a whole Highway target for each of these two instructions.
#if HWY_TARGET == HWY_AVX3
struct NativeBytes {
  static HWY_INLINE Quads add(Quads sum, Quads data, Quads weights) {
    auto raw = sum.raw;
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(data.raw), "v"(weights.raw));
    return {raw};
  }
};

struct NativeBfloat16 {
  static HWY_INLINE Quads add(Quads sum, Quads data, Quads weights) {
    auto raw = sum.raw;
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(data.raw), "v"(weights.raw));
    return {raw};
  }
};
#endif

HWY_INLINE Quads quads_at(const std::byte* row, std::size_t vector) {
  return hn::LoadU(kIntegers, reinterpret_cast<const std::int32_t*>(row) + (vector * kLanes));
}

template <class Method, std::size_t kRows>
void multiply(LowPrecisionTile& tile) {
  std::array<Quads, kRows * kVectors> sums;
  HWY_UNROLL(24)
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = quads_at(tile.panel, i % kVectors);
  const std::byte* panel = tile.panel + kRowBytes;
  const std::byte* upcoming = tile.upcoming;
  const std::int64_t upcoming_step = tile.upcoming_step_bytes;
  std::int64_t run = 0;
  do {
    std::array<const std::byte*, kRows> ends;
    HWY_UNROLL(6)
    for (std::size_t row = 0; row < kRows; ++row)
      ends[row] = tile.data + tile.runs[run] + tile.run_bytes + tile.patches[row];
    std::int64_t at = -tile.run_bytes;
    do {
      prefetch_far(upcoming);
      std::array<Quads, kVectors> weights;
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < kVectors; ++i) weights[i] = quads_at(panel, i);
      HWY_UNROLL(6)
      for (std::size_t row = 0; row < kRows; ++row) {
        std::int32_t quad = 0;
        std::memcpy(&quad, ends[row] + at, kQuadBytes);
        const Quads data = hn::Set(kIntegers, quad);
        HWY_UNROLL(4)
        for (std::size_t i = 0; i < kVectors; ++i)
          sums[(row * kVectors) + i] = Method::add(sums[(row * kVectors) + i], data, weights[i]);
      }
      panel += kRowBytes;
      upcoming += upcoming_step;
      at += kQuadBytes;
    } while (at != 0);
  } while (++run < tile.run_count);
  tile.upcoming = upcoming;
  auto* const target = reinterpret_cast<std::int32_t*>(tile.sums);
  HWY_UNROLL(24)
  for (std::size_t i = 0; i < sums.size(); ++i)
    hn::StoreU(sums[i], kIntegers, target + (i * kLanes));
}

template <class Method, std::size_t... kLess>
constexpr LowPrecisionLoops::Multipliers multipliers(std::index_sequence<kLess...> /*rows*/) {
  return {multiply<Method, kLess + 1>...};
}

using RowVectors = std::array<Vector, kVectors>;

template <class T>
HWY_INLINE void add_row(const std::byte* source, Vector factor, RowVectors& row) {
  HWY_UNROLL(4)
  for (std::int64_t i = 0; i < kVectors; ++i) {
    const auto loaded = WholeVector{i * kLanes}.load(reinterpret_cast<const T*>(source));
    row[i] = hn::MulAdd(as_floats(loaded), factor, row[i]);
  }
}

HWY_INLINE void add_residual(DType dtype, const std::byte* source, Vector factor, RowVectors& row) {
  if (dtype == DType::kUint8) return add_row<std::uint8_t>(source, factor, row);
  if (dtype == DType::kInt8) return add_row<std::int8_t>(source, factor, row);
  if (dtype == DType::kBfloat16) return add_row<hwy::bfloat16_t>(source, factor, row);
  add_row<float>(source, factor, row);
}

// The values are within the range of T.
template <class T>
HWY_INLINE void store_bytes(const RowVectors& row, std::byte* target) {
#if HWY_TARGET == HWY_AVX3
  // NOLINTBEGIN(portability-simd-intrinsics): Highway would check and reorder at each step.
  const auto pair = [&](int first) HWY_ATTR {
    return _mm512_packs_epi32(_mm512_maskz_cvtps_epi32(0xFFFF, row[first].raw),
                              _mm512_maskz_cvtps_epi32(0xFFFF, row[first + 1].raw));
  };
  const __m512i mixed = std::is_signed_v<T> ? _mm512_packs_epi16(pair(0), pair(2))
                                            : _mm512_packus_epi16(pair(0), pair(2));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(target, _mm512_maskz_permutexvar_epi32(0xFFFF, order, mixed));
  // NOLINTEND(portability-simd-intrinsics)
#else
  for (std::int64_t i = 0; i < kVectors; ++i) {
    WholeVector{i * kLanes}.store(hn::DemoteTo(hn::Rebind<T, Floats>(), hn::NearestInt(row[i])),
                                  reinterpret_cast<T*>(target));
  }
#endif
}

HWY_INLINE void store_row(DType dtype, const RowVectors& row, std::byte* target) {
  if (dtype == DType::kUint8) return store_bytes<std::uint8_t>(row, target);
  if (dtype == DType::kInt8) return store_bytes<std::int8_t>(row, target);
  auto* const floats = reinterpret_cast<float*>(target);
#if HWY_TARGET == HWY_AVX3
  if (dtype == DType::kBfloat16) {  // Only NativeBfloat16's results are.
    HWY_UNROLL(2)
    for (std::int64_t i = 0; i < kVectors; i += 2) {
      auto both = row[i].raw;
      asm("vcvtne2ps2bf16 %0, %1, %0" : "+v"(both) : "v"(row[i + 1].raw));
      hn::StoreU(Vector{both}, kFloats, floats + (i / 2 * kLanes));
    }
    return;
  }
#endif
  HWY_UNROLL(4)
  for (std::int64_t i = 0; i < kVectors; ++i) hn::StoreU(row[i], kFloats, floats + (i * kLanes));
}

constexpr std::int64_t bytes_of(DType dtype) {
  if (dtype == DType::kUint8 || dtype == DType::kInt8) return 1;
  return dtype == DType::kBfloat16 ? 2 : 4;
}

template <bool kHasIntegerSums>
void finish_rows(const LowPrecisionEpilogue& e) {
  RowVectors scale;
  RowVectors bias;
  HWY_UNROLL(4)
  for (std::int64_t i = 0; i < kVectors; ++i) {
    scale[i] = e.scale != nullptr ? WholeVector{i * kLanes}.load(e.scale) : splat(1);
    bias[i] = e.bias != nullptr ? WholeVector{i * kLanes}.load(e.bias) : splat(0);
  }
  // Local copies, since the compiler must assume that the stores alias `e`.
  const Vector factor = splat(e.factor);
  const Vector low = splat(e.low);
  const Vector high = splat(e.high);
  const DType dtype = e.dtype;
  const DType residual_dtype = e.residual_dtype;
  const std::int64_t result_step = e.row_stride * bytes_of(dtype);
  const std::int64_t residual_step = e.row_stride * bytes_of(residual_dtype);
  const std::byte* residual = e.residual;
  std::byte* result = e.result;
  const std::byte* const end = e.sums + (e.rows * kRowBytes);
  for (const std::byte* sums = e.sums; sums != end; sums += kRowBytes, result += result_step) {
    RowVectors row;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kVectors; ++i) {
      const Quads bits = quads_at(sums, i);
      row[i] =
          hn::MulAdd(kHasIntegerSums ? hn::ConvertTo(kFloats, bits) : hn::BitCast(kFloats, bits),
                     scale[i], bias[i]);
    }
    if (residual != nullptr) {
      add_residual(residual_dtype, residual, factor, row);
      residual += residual_step;
    }
    HWY_UNROLL(4)
    for (Vector& x : row) x = clamped(x, low, high);
    store_row(dtype, row, result);
  }
}

void finish_whole_rows(const LowPrecisionEpilogue& e) {
  e.has_integer_sums ? finish_rows<true>(e) : finish_rows<false>(e);
}

void copy_rows(const std::byte* source, std::int64_t source_step, std::byte* target,
               std::int64_t target_step, std::int64_t rows, std::int64_t row_bytes) {
  for (std::int64_t row = 0; row < rows; ++row)
    std::memcpy(target + (row * target_step), source + (row * source_step), row_bytes);
}

// The last panel goes through copies of the whole width.
HWY_NOINLINE void finish_partial_rows(const LowPrecisionEpilogue& e) {
  std::array<float, kWidth> scale{};
  std::array<float, kWidth> bias{};
  std::array<std::byte, kGroupTiles * kTileRows * kRowBytes> residual;
  std::array<std::byte, kGroupTiles * kTileRows * kRowBytes> result;
  LowPrecisionEpilogue whole = e;
  whole.row_stride = kWidth;
  whole.result = result.data();
  if (e.scale != nullptr) {
    std::copy_n(std::exchange(whole.scale, scale.data()), e.columns, scale.begin());
    std::copy_n(std::exchange(whole.bias, bias.data()), e.columns, bias.begin());
  }
  if (e.residual != nullptr) {
    const std::int64_t bytes = bytes_of(e.residual_dtype);
    std::fill_n(residual.begin(), e.rows * kWidth * bytes, std::byte{0});
    copy_rows(std::exchange(whole.residual, residual.data()), e.row_stride * bytes, residual.data(),
              kWidth * bytes, e.rows, e.columns * bytes);
  }
  finish_whole_rows(whole);
  const std::int64_t bytes = bytes_of(e.dtype);
  copy_rows(result.data(), kWidth * bytes, e.result, e.row_stride * bytes, e.rows,
            e.columns * bytes);
}

void finish(const LowPrecisionEpilogue& e) {
  if (e.dtype == DType::kInt32)
    return copy_rows(e.sums, kRowBytes, e.result, e.row_stride * 4, e.rows, e.columns * 4);
  e.columns == kWidth ? finish_whole_rows(e) : finish_partial_rows(e);
}

}  // namespace

const LowPrecisionLoops* low_precision_loops_of_target() {
  static const LowPrecisionLoops loops = []() HWY_ATTR {
    constexpr std::make_index_sequence<kTileRows> kEachHeight;
    LowPrecisionLoops made = {
        kWidth, kTileRows, multipliers<WidenedBytes>(kEachHeight), {}, finish};
#if HWY_TARGET == HWY_AVX3
    if (__builtin_cpu_supports("avx512vnni"))
      made.multiply_integers = multipliers<NativeBytes>(kEachHeight);
    if (__builtin_cpu_supports("avx512bf16"))
      made.multiply_bfloat16 = multipliers<NativeBfloat16>(kEachHeight);
#endif
    return made;
  }();
  return &loops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(low_precision_loops_of_target);

const LowPrecisionLoops& low_precision_loops() {
  return *HWY_DYNAMIC_DISPATCH(low_precision_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
