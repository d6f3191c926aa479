#include "backend/cpu/winograd_loops.h"

#include <bit>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/winograd_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, ±a, ±b and infinity. These round less than ±1 and ±2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// What interpolation divides the values at 0, ±a and ±b by.
constexpr float kScale0 = 1 / (kA2 * kB2);
constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

template <std::size_t kCount>
using Line = std::array<Vector, kCount>;

HWY_INLINE Vector plus_times(Vector x, float factor, Vector y) {
  return hn::MulAdd(splat(factor), y, x);
}
HWY_INLINE Vector times(float factor, Vector x) { return hn::Mul(splat(factor), x); }

HWY_INLINE Line<6> input_points(const Line<6>& d) {
  const Vector even_a = plus_times(d[4], -kB2, d[2]);
  const Vector odd_a = plus_times(d[3], -kB2, d[1]);
  const Vector even_b = plus_times(d[4], -kA2, d[2]);
  const Vector odd_b = plus_times(d[3], -kA2, d[1]);
  return {plus_times(plus_times(d[4], -(kA2 + kB2), d[2]), kA2 * kB2, d[0]),
          plus_times(even_a, kA, odd_a),
          plus_times(even_a, -kA, odd_a),
          plus_times(even_b, kB, odd_b),
          plus_times(even_b, -kB, odd_b),
          plus_times(plus_times(d[5], -(kA2 + kB2), d[3]), kA2 * kB2, d[1])};
}

HWY_INLINE Line<6> filter_points(const Line<3>& g) {
  const Vector even_a = times(kScaleA, plus_times(g[0], kA2, g[2]));
  const Vector even_b = times(kScaleB, plus_times(g[0], kB2, g[2]));
  return {times(kScale0, g[0]),
          plus_times(even_a, kScaleA * kA, g[1]),
          plus_times(even_a, -kScaleA * kA, g[1]),
          plus_times(even_b, kScaleB * kB, g[1]),
          plus_times(even_b, -kScaleB * kB, g[1]),
          g[2]};
}

HWY_INLINE Line<4> outputs_of(const Line<6>& m) {
  const Vector even_a = hn::Add(m[1], m[2]);
  const Vector odd_a = hn::Sub(m[1], m[2]);
  const Vector even_b = hn::Add(m[3], m[4]);
  const Vector odd_b = hn::Sub(m[3], m[4]);
  return {hn::Add(hn::Add(m[0], even_a), even_b), plus_times(times(kA, odd_a), kB, odd_b),
          plus_times(times(kA2, even_a), kB2, even_b),
          plus_times(plus_times(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b)};
}

// The transpose of outputs_of.
HWY_INLINE Line<6> gradient_points(const Line<4>& y) {
  const Vector even_a = plus_times(y[0], kA2, y[2]);
  const Vector odd_a = plus_times(y[1], kA2, y[3]);
  const Vector even_b = plus_times(y[0], kB2, y[2]);
  const Vector odd_b = plus_times(y[1], kB2, y[3]);
  return {y[0],
          plus_times(even_a, kA, odd_a),
          plus_times(even_a, -kA, odd_a),
          plus_times(even_b, kB, odd_b),
          plus_times(even_b, -kB, odd_b),
          y[3]};
}

// The transpose of filter_points.
HWY_INLINE Line<3> filter_of(const Line<6>& s) {
  const Vector even_a = times(kScaleA, hn::Add(s[1], s[2]));
  const Vector even_b = times(kScaleB, hn::Add(s[3], s[4]));
  return {plus_times(hn::Add(even_a, even_b), kScale0, s[0]),
          plus_times(times(kScaleA * kA, hn::Sub(s[1], s[2])), kScaleB * kB, hn::Sub(s[3], s[4])),
          plus_times(plus_times(s[5], kA2, even_a), kB2, even_b)};
}

// The inverse of filter_points.
HWY_INLINE Line<3> taps_of(const Line<6>& p) {
  return {times(1 / kScale0, p[0]), times(1 / (2 * kScaleA * kA), hn::Sub(p[1], p[2])), p[5]};
}

// Applies a line's transform to the rows of a square, and then to its columns.
template <std::size_t kIn, std::size_t kOut, Line<kOut> (*kTransform)(const Line<kIn>&), class Load,
          class Store>
HWY_INLINE void transform_square(Load load, Store store) {
  std::array<Line<kIn>, kOut> columns;
  HWY_UNROLL(6)
  for (std::size_t i = 0; i < kIn; ++i) {
    Line<kIn> row;
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < kIn; ++j) row[j] = load((i * kIn) + j);
    const Line<kOut> result = kTransform(row);
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < kOut; ++j) columns[j][i] = result[j];
  }
  HWY_UNROLL(6)
  for (std::size_t j = 0; j < kOut; ++j) {
    const Line<kOut> result = kTransform(columns[j]);
    HWY_UNROLL(6)
    for (std::size_t i = 0; i < kOut; ++i) store((i * kOut) + j, result[i]);
  }
}

template <int kSide, Line<6> (*kTransform)(const Line<kSide>&)>
HWY_FLATTEN void to_points(const Pixels<const float, kSide>& pixels, std::int64_t channels,
                           float* points, std::int64_t point_stride) {
  for_each_vector(channels, [&](auto lanes) HWY_ATTR {
    transform_square<kSide, 6, kTransform>(
        [&](std::size_t i) HWY_ATTR { return lanes.load(pixels[i]); },
        [&](std::size_t point, Vector value)
            HWY_ATTR { lanes.store(value, points + (point * point_stride)); });
  });
}

using TileOutputs = Line<std::size_t{kTileOutputs} * kTileOutputs>;

// `sum` puts each output of one vector of channels.
template <class Sum>
HWY_INLINE void store_outputs(std::int64_t channels, const TileEpilogue& tile, Sum sum) {
  for_each_vector(channels, [&](auto lanes) HWY_ATTR {
    const Vector bias = tile.bias != nullptr ? lanes.load(tile.bias) : hn::Zero(kFloats);
    TileOutputs outputs;
    sum(lanes, [&](std::size_t i, Vector value) HWY_ATTR { outputs[i] = hn::Add(value, bias); });
    if (tile.has_residual) {
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (tile.pixels[i] != nullptr)
          outputs[i] += lanes.load(tile.pixels[i] + tile.residual_offset);
      }
    }
    activate_inline(tile.activation, outputs);
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (tile.pixels[i] != nullptr) lanes.store(outputs[i], tile.pixels[i]);
    }
  });
}

HWY_FLATTEN void restore_outputs(const float* points, std::int64_t point_stride,
                                 std::int64_t channels, const TileEpilogue& tile) {
  store_outputs(channels, tile, [&](auto lanes, auto put) HWY_ATTR {
    transform_square<6, 4, outputs_of>(
        [&](std::size_t point) HWY_ATTR { return lanes.load(points + (point * point_stride)); },
        put);
  });
}

void finish_outputs(const float* sums, std::int64_t output_stride, std::int64_t channels,
                    const TileEpilogue& tile) {
  store_outputs(channels, tile, [&](auto lanes, auto put) HWY_ATTR {
    for (std::size_t i = 0; i < tile.pixels.size(); ++i)
      put(i, lanes.load(sums + (i * output_stride)));
  });
}

HWY_FLATTEN void restore_filters(const float* points, std::int64_t point_stride,
                                 std::int64_t channels, const Pixels<float, 3>& filters) {
  for_each_vector(channels, [&](auto lanes) HWY_ATTR {
    transform_square<6, 3, filter_of>(
        [&](std::size_t point) HWY_ATTR { return lanes.load(points + (point * point_stride)); },
        [&](std::size_t i, Vector value) HWY_ATTR { lanes.store(value, filters[i]); });
  });
}

void recover_filters(const float* points, std::int64_t point_stride, std::int64_t channels,
                     const Pixels<float, 3>& filters) {
  // The share of the largest tap that rounding can leave in place of a zero.
  constexpr float kNoise = 0x1p-20F;
  for_each_vector(channels, [&](auto lanes) HWY_ATTR {
    Line<9> taps;
    Vector largest = hn::Zero(kFloats);
    transform_square<6, 3, taps_of>(
        [&](std::size_t point) HWY_ATTR { return lanes.load(points + (point * point_stride)); },
        [&](std::size_t i, Vector value) HWY_ATTR {
          taps[i] = value;
          largest = hn::Max(largest, hn::Abs(value));
        });
    for (std::size_t i = 0; i < taps.size(); ++i) {
      const auto is_noise = hn::Lt(hn::Abs(taps[i]), times(kNoise, largest));
      lanes.store(hn::IfThenZeroElse(is_noise, taps[i]), filters[i]);
    }
  });
}

// The bits of magnitudes are in the order of their values, with NaN above all.
constexpr hn::RebindToSigned<Floats> kBits;
using Bits = hn::Vec<decltype(kBits)>;

HWY_INLINE Bits raised(Bits peak, Vector x) {
  return hn::Max(peak, hn::BitCast(kBits, hn::Abs(x)));
}
HWY_INLINE float highest(Bits peak) { return std::bit_cast<float>(hn::ReduceMax(kBits, peak)); }

float peak(const float* values, std::int64_t count) {
  Bits all = hn::Zero(kBits);
  for_each_vector(count, [&](auto lanes) HWY_ATTR { all = raised(all, lanes.load(values)); });
  return highest(all);
}

HWY_FLATTEN TilePeaks tile_peaks(const float* points, std::int64_t point_stride,
                                 const Witnesses& witnesses, std::int64_t channels) {
  constexpr std::array<int, 4> kCorners = {0, kTileInputs - 1, kPoints - kTileInputs, kPoints - 1};
  Bits corners = hn::Zero(kBits);
  std::array<Bits, 4> seen = {corners, corners, corners, corners};
  for_each_vector(channels, [&](auto lanes) HWY_ATTR {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < seen.size(); ++i) {
      corners = raised(corners, lanes.load(points + (kCorners[i] * point_stride)));
      seen[i] = raised(seen[i], lanes.load(witnesses[i]));
    }
  });
  // One lane that is large in all four is mostly proof enough, and takes one reduction.
  const Bits least = hn::Min(hn::Min(seen[0], seen[1]), hn::Min(seen[2], seen[3]));
  return {highest(corners), highest(least)};
}

void filter_peaks(const Pixels<const float, 3>& filters, std::int64_t runs, float* peaks) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  for (std::int64_t run = 0; run < runs; ++run) {
    Bits all = hn::Zero(kBits);
    HWY_UNROLL(9)
    for (const float* const tap : filters) {
      all = raised(all, hn::LoadU(kFloats, tap + (2 * run * lanes)));
      all = raised(all, hn::LoadU(kFloats, tap + (2 * run * lanes) + lanes));
    }
    peaks[run] = highest(all);
  }
}

bool are_whole(const float* values, std::int64_t count) {
  bool all_are = true;
  for_each_vector(count, [&](auto lanes) HWY_ATTR {
    all_are =
        all_are && hn::AllTrue(kFloats, hn::Eq(lanes.load(values), hn::Trunc(lanes.load(values))));
  });
  return all_are;
}

}  // namespace

const WinogradLoops* winograd_loops_of_target() {
  static constexpr WinogradLoops kLoops = {
      .transform_inputs = to_points<kTileInputs, input_points>,
      .transform_filters = to_points<3, filter_points>,
      .transform_gradients = to_points<kTileOutputs, gradient_points>,
      .restore_outputs = restore_outputs,
      .restore_filters = restore_filters,
      .recover_filters = recover_filters,
      .finish_outputs = finish_outputs,
      .peak = peak,
      .tile_peaks = tile_peaks,
      .filter_peaks = filter_peaks,
      .are_whole = are_whole};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(winograd_loops_of_target);

const WinogradLoops& winograd_loops() { return *HWY_DYNAMIC_DISPATCH(winograd_loops_of_target)(); }

}  // namespace emmex::backend::cpu
#endif
