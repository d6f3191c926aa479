#include "backend/cpu/planar_loops.h"

#include <algorithm>
#include <array>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/planar_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void pad(std::span<const Rectangle> rectangles, const T* image, T* padded) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kStep = kLanesOf<T>;
  for (const Rectangle r : rectangles) {
    const T* source = image + r.image_offset;
    T* target = padded + r.padded_offset;
    for (std::int64_t line = 0; line < r.lines; ++line) {
      std::int64_t i = 0;
      if (r.image_step == 1 && r.count >= kStep) {
        for (; i + kStep < r.count; i += kStep) hn::StoreU(hn::LoadU(d, source + i), d, target + i);
        hn::StoreU(hn::LoadU(d, source + r.count - kStep), d, target + r.count - kStep);
        i = r.count;
      }
      for (; r.image_step == 2 && i + kStep < r.count; i += kStep) {
        const T* const pairs = source + (2 * i);
        hn::StoreU(hn::ConcatEven(d, hn::LoadU(d, pairs + kStep), hn::LoadU(d, pairs)), d,
                   target + i);
      }
      for (; i < r.count; ++i) target[i] = source[i * r.image_step];
      source += r.image_line_stride;
      target += r.padded_line_stride;
    }
  }
}

template <class T>
void add(T* values, std::int64_t count, T number, const T* more) {
  const hn::ScalableTag<T> d;
  std::int64_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) {
    const auto sum = hn::LoadU(d, values + i) + hn::Set(d, number);
    hn::StoreU(more != nullptr ? sum + hn::LoadU(d, more + i) : sum, d, values + i);
  }
  for (; i < count; ++i) values[i] = values[i] + number + (more != nullptr ? more[i] : T());
}

template <class T>
void add_unpadded(std::span<const Rectangle> rectangles, const T* padded, T* image) {
  const hn::ScalableTag<T> d;
  for (const Rectangle r : rectangles) {
    for (std::int64_t line = 0; line < r.lines; ++line) {
      const T* const source = padded + r.padded_offset + (line * r.padded_line_stride);
      T* const target = image + r.image_offset + (line * r.image_line_stride);
      if (r.image_step == 1) {
        add(target, r.count, T(), source);
        continue;
      }
      std::int64_t i = 0;
      for (; r.image_step == 2 && i + kLanesOf<T> < r.count; i += kLanesOf<T>) {
        const auto values = hn::LoadU(d, source + i);
        T* const lower = target + (2 * i);
        T* const upper = lower + kLanesOf<T>;
        hn::StoreU(hn::LoadU(d, lower) + hn::InterleaveWholeLower(d, values, hn::Zero(d)), d,
                   lower);
        hn::StoreU(hn::LoadU(d, upper) + hn::InterleaveWholeUpper(d, values, hn::Zero(d)), d,
                   upper);
      }
      for (; i < r.count; ++i) target[i * r.image_step] += source[i];
    }
  }
}

// Every store is of a whole vector, whose excess a later one overwrites.
template <class T>
void gather_rows(const Patches& patches, const T* padded, T* rows, std::int64_t row_stride) {
  const hn::ScalableTag<T> d;
  const Patches p = patches;
  for (const std::int64_t tap : p.taps) {
    for (const Segment& segment : p.segments)
      hn::StoreU(hn::LoadU(d, padded + tap + segment.offset), d,
                 rows + (segment.position - p.begin));
    rows += row_stride;
  }
}

template <std::size_t kCount, class T>
HWY_INLINE void gather_panel(const Patches& panel, const T* padded, T* target) {
  const hn::ScalableTag<T> d;
  std::array<Segment, kCount> segments;
  std::copy_n(panel.segments.begin(), kCount, segments.begin());
  const std::int64_t begin = panel.begin;
  for (const std::int64_t tap : panel.taps) {
    HWY_UNROLL(3)
    for (const Segment& segment : segments)
      hn::StoreU(hn::LoadU(d, padded + segment.offset + tap), d,
                 target + (segment.position - begin));
    target += 2 * kLanesOf<T>;
  }
}

template <class T>
void gather_panels(const Patches& patches, const T* padded, T* panels) {
  constexpr std::int64_t kWidth = 2 * kLanesOf<T>;
  auto next = patches.segments.begin();
  for (std::int64_t first = patches.begin; first < patches.end; first += kWidth) {
    const auto begin = next;
    while (next != patches.segments.end() && next->position < first + kWidth) ++next;
    const Patches panel = {patches.taps, {begin, next}, first, first + kWidth};
    if (panel.segments.size() == 2) {
      gather_panel<2>(panel, padded, panels);
    } else if (panel.segments.size() == 3) {
      gather_panel<3>(panel, padded, panels);
    } else {
      gather_rows(panel, padded, panels, kWidth);
    }
    panels += kWidth * std::ssize(patches.taps);
  }
}

HWY_INLINE std::size_t count_in(const Patches& patches, const Segment& segment) {
  return std::min(segment.count, patches.end - segment.position);
}

template <class T>
void scatter_rows(const Patches& patches, StridedMatrix<T> rows, T* padded) {
  const hn::ScalableTag<T> d;
  const Patches p = patches;
  for (const std::int64_t tap : p.taps) {
    // Neighbours' vectors overlap, and a load of what was partly just stored would wait for it.
    for (std::size_t first = 0; first < 2; ++first) {
      for (std::size_t i = first; i < p.segments.size(); i += 2) {
        const Segment& segment = p.segments[i];
        const T* const source = rows.data + (segment.position - p.begin);
        T* const target = padded + tap + segment.offset;
        hn::StoreU(hn::LoadU(d, target) + hn::LoadN(d, source, count_in(p, segment)), d, target);
      }
    }
    rows.data += rows.row_stride;
  }
}

// A last group repeats its last segment.
template <class T>
void convolve(const Patches& patches, const T* padded, const T* weights, T* results) {
  const hn::ScalableTag<T> d;
  constexpr std::size_t kAtOnce = 8;
  const Patches p = patches;
  const T* const end = results + (p.end - p.begin);
  for (std::size_t first = 0; first < p.segments.size(); first += kAtOnce) {
    const auto segment = [&](std::size_t i) -> const Segment& {
      return p.segments[std::min(first + i, p.segments.size() - 1)];
    };
    std::array<hn::Vec<decltype(d)>, kAtOnce> sums;
    std::array<const T*, kAtOnce> sources;
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      sums[i] = hn::Zero(d);
      sources[i] = padded + segment(i).offset;
      keep_whole(sources[i]);
    }
    for (std::size_t tap = 0; tap < p.taps.size(); ++tap) {
      const auto weight = hn::Set(d, weights[tap]);
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < kAtOnce; ++i)
        sums[i] = hn::MulAdd(weight, hn::LoadU(d, sources[i] + p.taps[tap]), sums[i]);
    }
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kAtOnce; ++i)
      store_before(end, sums[i], results + (segment(i).position - p.begin));
  }
}

// Adds the products of `kTaps` taps that lie below each other.
template <std::size_t kTaps, class T, class Sums>
HWY_INLINE void add_column(const Slab& slab, const T* source, const T* weights, Sums& sums) {
  const hn::ScalableTag<T> d;
  std::array<hn::Vec<decltype(d)>, kTaps> factors;
  HWY_UNROLL(3)
  for (std::size_t tap = 0; tap < kTaps; ++tap)
    factors[tap] = hn::Set(d, weights[tap * slab.window_width]);
  HWY_UNROLL(9)
  for (std::size_t line = 0; line < sums.size() + kTaps - 1; ++line) {
    const auto values = hn::LoadU(d, source + (line * slab.padded_line_stride));
    HWY_UNROLL(3)
    for (std::size_t tap = 0; tap < kTaps; ++tap) {
      if (line - tap < sums.size())
        sums[line - tap] = hn::MulAdd(factors[tap], values, sums[line - tap]);
    }
  }
}

// The last lines and the last vector of each overlap those before them.
template <class T>
void convolve_slab(const Slab& given, std::span<const std::int64_t> taps, const T* padded,
                   const T* weights, T* results) {
  const hn::ScalableTag<T> d;
  const Slab slab = given;
  for (std::int64_t top = 0; top < slab.lines; top += Slab::kFewestLines) {
    const std::int64_t y = std::min(top, slab.lines - Slab::kFewestLines);
    for (std::int64_t left = 0; left < slab.width; left += kLanesOf<T>) {
      const std::int64_t x = std::min(left, slab.width - kLanesOf<T>);
      const T* const source = padded + (y * slab.padded_line_stride) + x;
      std::array<hn::Vec<decltype(d)>, Slab::kFewestLines> sums;
      HWY_UNROLL(7)
      for (auto& sum : sums) sum = hn::Zero(d);
      for (std::int64_t tap = 0; tap < std::ssize(taps);) {
        std::int64_t lines = slab.window_lines;
        for (; lines >= 3; lines -= 3, tap += 3 * slab.window_width) {
          for (std::int64_t i = tap; i < tap + slab.window_width; ++i)
            add_column<3>(slab, source + taps[i], weights + i, sums);
        }
        for (const std::int64_t end = tap + (lines * slab.window_width); tap < end; ++tap)
          add_column<1>(slab, source + taps[tap], weights + tap, sums);
      }
      HWY_UNROLL(7)
      for (std::size_t i = 0; i < sums.size(); ++i)
        hn::StoreU(sums[i], d, results + ((y + i) * slab.width) + x);
    }
  }
}

// A last group repeats its last tap.
template <class T>
void correlate(const Patches& patches, const T* padded, const T* gradients, T* totals) {
  const hn::ScalableTag<T> d;
  constexpr std::size_t kAtOnce = 5;
  const Patches p = patches;
  for (std::size_t first = 0; first < p.taps.size(); first += kAtOnce) {
    std::array<hn::Vec<decltype(d)>, kAtOnce> sums;
    std::array<const T*, kAtOnce> sources;
    HWY_UNROLL(5)
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      sums[i] = hn::Zero(d);
      sources[i] = padded + p.taps[std::min(first + i, p.taps.size() - 1)];
      keep_whole(sources[i]);
    }
    for (const Segment& segment : p.segments) {
      const T* const gradient = gradients + (segment.position - p.begin);
      const auto add_products = [&](auto load) HWY_ATTR {
        const auto factor = load(gradient);
        HWY_UNROLL(5)
        for (std::size_t i = 0; i < kAtOnce; ++i)
          sums[i] = hn::MulAdd(factor, load(sources[i] + segment.offset), sums[i]);
      };
      if (const std::size_t count = count_in(p, segment); count == kLanesOf<T>) {
        add_products([&](const T* source) HWY_ATTR { return hn::LoadU(d, source); });
      } else {
        add_products([&](const T* source) HWY_ATTR { return hn::LoadN(d, source, count); });
      }
    }
    HWY_UNROLL(5)
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      if (first + i < p.taps.size()) totals[first + i] += hn::ReduceSum(d, sums[i]);
    }
  }
}

template <class T>
constexpr PlanarLoops<T> loops_for() {
  return {pad<T>,      add_unpadded<T>,  gather_panels<T>, gather_rows<T>, scatter_rows<T>,
          convolve<T>, convolve_slab<T>, correlate<T>,     add<T>};
}

}  // namespace

const EveryPlanarLoops* planar_loops_of_target() {
  static constexpr EveryPlanarLoops kLoops = {loops_for<float>(), loops_for<double>(),
                                              loops_for<std::uint32_t>(),
                                              loops_for<std::uint64_t>()};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(planar_loops_of_target);

const EveryPlanarLoops& planar_loops() { return *HWY_DYNAMIC_DISPATCH(planar_loops_of_target)(); }

}  // namespace emmex::backend::cpu
#endif
