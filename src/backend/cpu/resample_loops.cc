#include "backend/cpu/resample_loops.h"

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/resample_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

// Calls body(tag, first) for vectors that cover the elements from `first` on. The last overlaps
// the one before, which is faster than a partial one.
template <class Real, class Body>
HWY_INLINE void cover(std::int64_t first, std::int64_t size, Body body) {
  constexpr hn::ScalableTag<Real> kTag;
  constexpr std::int64_t kWidth = hn::MaxLanes(kTag);
  if (size < kWidth) {
    for (; first < size; ++first) body(hn::CappedTag<Real, 1>(), first);
    return;
  }
  for (; first < size; first += kWidth) body(kTag, std::min(first, size - kWidth));
}

template <class Source, class Tag>
HWY_INLINE auto load_as_real(Tag tag, const void* row, std::int64_t first) {
  const auto x = hn::LoadU(hn::Rebind<Source, Tag>(), static_cast<const Source*>(row) + first);
  if constexpr (std::is_same_v<Source, std::uint8_t>) {
    return hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), x));
  } else {
    return x;
  }
}

template <class Source, class Real>
void blend(std::span<const void* const> rows, const Real* weights, std::int64_t size, Real* out) {
  constexpr hn::ScalableTag<Real> kTag;
  constexpr std::int64_t kWidth = hn::MaxLanes(kTag);
  std::int64_t first = 0;
  for (; first + (4 * kWidth) <= size; first += 4 * kWidth) {
    auto a = hn::Zero(kTag);
    auto b = a;
    auto c = a;
    auto d = a;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto weight = hn::Set(kTag, weights[i]);
      a = hn::MulAdd(load_as_real<Source>(kTag, rows[i], first), weight, a);
      b = hn::MulAdd(load_as_real<Source>(kTag, rows[i], first + kWidth), weight, b);
      c = hn::MulAdd(load_as_real<Source>(kTag, rows[i], first + (2 * kWidth)), weight, c);
      d = hn::MulAdd(load_as_real<Source>(kTag, rows[i], first + (3 * kWidth)), weight, d);
    }
    hn::StoreU(a, kTag, out + first);
    hn::StoreU(b, kTag, out + first + kWidth);
    hn::StoreU(c, kTag, out + first + (2 * kWidth));
    hn::StoreU(d, kTag, out + first + (3 * kWidth));
  }
  cover<Real>(first, size, [&](auto tag, std::int64_t at) HWY_ATTR {
    auto sum = hn::Zero(tag);
    for (std::size_t i = 0; i < rows.size(); ++i)
      sum = hn::MulAdd(load_as_real<Source>(tag, rows[i], at), hn::Set(tag, weights[i]), sum);
    hn::StoreU(sum, tag, out + at);
  });
}

// A vector may reach into the next pixel, which is written later. kCount is 0 for any count.
template <int kCount, bool kFitsVector, class Tag, class Real>
HWY_INLINE void pixel_by_pixel(Tag tag, const Real* row, const ColumnTaps<Real>& taps, Real* out) {
  const std::int64_t channels = taps.channels;
  const std::int64_t* offsets = taps.offsets.data();
  const Real* weights = taps.weights.data();
  for (const std::int64_t *start = taps.starts.data(), *last = &taps.starts.back(); start != last;
       ++start, out += channels) {
    const std::int64_t count = kCount > 0 ? kCount : start[1] - start[0];
    for (std::int64_t first = 0; first < (kFitsVector ? 1 : channels); first += hn::MaxLanes(tag)) {
      auto sum = hn::Zero(tag);
      HWY_UNROLL(4)
      for (std::int64_t i = 0; i < count; ++i)
        sum = hn::MulAdd(hn::LoadU(tag, row + offsets[i] + first), hn::Set(tag, weights[i]), sum);
      hn::StoreU(sum, tag, out + first);
    }
    offsets += count;
    weights += count;
  }
}

template <class Real>
void along_row(const Real* row, const ColumnTaps<Real>& taps, Real* out) {
  constexpr hn::CappedTag<Real, kPlanes> kShort;
  if (taps.channels > static_cast<std::int64_t>(hn::MaxLanes(kShort)))
    return pixel_by_pixel<0, false>(hn::ScalableTag<Real>(), row, taps, out);
  if (taps.common_count == 2) return pixel_by_pixel<2, true>(kShort, row, taps, out);
  if (taps.common_count == 4) return pixel_by_pixel<4, true>(kShort, row, taps, out);
  pixel_by_pixel<0, true>(kShort, row, taps, out);
}

template <class Real>
void interleave(std::array<const Real*, kPlanes> rows, std::int64_t size, Real* out) {
  cover<Real>(0, size, [&](auto tag, std::int64_t at) HWY_ATTR {
    hn::StoreInterleaved4(hn::LoadU(tag, rows[0] + at), hn::LoadU(tag, rows[1] + at),
                          hn::LoadU(tag, rows[2] + at), hn::LoadU(tag, rows[3] + at), tag,
                          out + (kPlanes * at));
  });
}

template <class Real>
void deinterleave(const Real* pixels, std::int64_t size, std::array<Real*, kPlanes> rows) {
  cover<Real>(0, size, [&](auto tag, std::int64_t at) HWY_ATTR {
    auto a = hn::Zero(tag);
    auto b = a;
    auto c = a;
    auto d = a;
    hn::LoadInterleaved4(tag, pixels + (kPlanes * at), a, b, c, d);
    hn::StoreU(a, tag, rows[0] + at);
    hn::StoreU(b, tag, rows[1] + at);
    hn::StoreU(c, tag, rows[2] + at);
    hn::StoreU(d, tag, rows[3] + at);
  });
}

void round_to_bytes(const float* row, std::int64_t size, std::uint8_t* out) {
  cover<float>(0, size, [&]<class Tag>(Tag tag, std::int64_t at) HWY_ATTR {
    const hn::Rebind<std::uint8_t, Tag> bytes;
    const auto whole = hn::ConvertInRangeTo(hn::RebindToSigned<Tag>(),
                                            hn::LoadU(tag, row + at) + hn::Set(tag, 0.5F));
    hn::StoreU(hn::DemoteTo(bytes, whole), bytes, out + at);
  });
}

}  // namespace

const AllResampleLoops* resample_loops_of_target() {
  static constexpr AllResampleLoops kLoops = {
      {blend<float, float>, blend<std::uint8_t, float>, along_row<float>, interleave<float>,
       deinterleave<float>, round_to_bytes},
      {blend<double, double>, nullptr, along_row<double>, interleave<double>, deinterleave<double>,
       nullptr}};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(resample_loops_of_target);

const AllResampleLoops& resample_loops() {
  return *HWY_DYNAMIC_DISPATCH(resample_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
