// The kernels' data is (images, channels, groups, height, width), or has the channels last, where
// each tap is a loop over vectors of them. Their result is (regions, rows, columns, channels).

#include "ops/region_bins.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backend/cpu/resample_loops.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::ops {
namespace {

using ir::HostArrays;
using ir::Value;

// The bins of all regions, for one run of a kernel.
class Bins {
 public:
  Bins(const Pooler& pooler, bool has_channels_last, const Shape& data,
       const ir::HostArray& regions)
      : pooler_(pooler),
        regions_(regions.elements<double>()),
        region_size_(regions.shape()[1]),
        count_(regions.shape()[0] * pooler.grid.size()),
        images_(data.size() > 0 ? data[0] : 0),
        height_(data[has_channels_last ? 2 : 3]),
        width_(data[has_channels_last ? 3 : 4]),
        image_size_(data.without(0).size()),
        pixel_step_(has_channels_last ? pooler.channels : 1),
        channel_step_(has_channels_last ? 1 : pooler.groups.size() * height_ * width_) {}

  std::int64_t count() const { return count_; }
  std::int64_t channels() const { return pooler_.channels; }
  std::int64_t channel_step() const { return channel_step_; }

  /// Calls visit(bin, taps), where each tap's pixel is the place of its first channel in the data.
  void visit(std::int64_t begin, std::int64_t end,
             FunctionRef<void(std::int64_t, const BinTaps&)> visit) const {
    BinTaps taps;
    for (std::int64_t bin = begin; bin < end; ++bin) {
      taps.clear();
      find_taps(bin, taps);
      visit(bin, taps);
    }
  }

 private:
  void find_taps(std::int64_t bin, BinTaps& taps) const {
    const std::int64_t rows = pooler_.grid[0];
    const std::int64_t columns = pooler_.grid[1];
    const auto region = regions_.subspan(bin / (rows * columns) * region_size_, region_size_);
    if (!std::ranges::all_of(region, [](double x) { return std::abs(x) < 1e9; }) || region[0] < 0 ||
        region[0] >= static_cast<double>(images_))
      return;
    const std::int64_t row = bin / columns % rows;
    const std::int64_t column = bin % columns;
    pooler_.taps({&region[1], static_cast<double>(row), static_cast<double>(column), pooler_.grid,
                  height_, width_},
                 taps);
    const Shape& groups = pooler_.groups;
    const std::int64_t group =
        (row * groups[0] / rows * groups[1]) + (column * groups[1] / columns);
    const std::int64_t step = pixel_step_;
    const std::int64_t first =
        (static_cast<std::int64_t>(region[0]) * image_size_) + (group * height_ * width_ * step);
    for (BinTap& tap : taps) tap.pixel = first + (tap.pixel * step);
  }

  const Pooler& pooler_;
  std::span<const double> regions_;
  std::int64_t region_size_;
  std::int64_t count_;
  std::int64_t images_;
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t image_size_;
  std::int64_t pixel_step_;
  std::int64_t channel_step_;
};

constexpr std::int64_t kBinGrain = 16;

template <int kCount, class T>
void sum_planes(const T* data, std::int64_t channel_step, const BinTaps& taps, T* results) {
  std::array<T, kCount> sums{};
  for (const BinTap& tap : taps) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i)
      sums[i] += static_cast<T>(tap.weight) * data[tap.pixel + (i * channel_step)];
  }
  std::ranges::copy(sums, results);
}

template <class T>
void sum_bins(const Bins& bins, HostArrays in, HostArrays out) {
  const auto& loops = std::get<backend::cpu::ResampleLoops<T>>(backend::cpu::resample_loops());
  const T* const data = in[0].elements<T>().data();
  T* const all = out[0].elements<T>().data();
  const std::int64_t channels = bins.channels();
  const std::int64_t step = bins.channel_step();
  parallel_ranges(bins.count(), kBinGrain, [&](std::int64_t begin, std::int64_t end) {
    std::vector<const void*> pixels;
    std::vector<T> weights;
    bins.visit(begin, end, [&](std::int64_t bin, const BinTaps& taps) {
      T* const sums = all + (bin * channels);
      if (step != 1) {
        std::int64_t i = 0;
        for (; i + 4 <= channels; i += 4) sum_planes<4>(data + (i * step), step, taps, sums + i);
        for (; i < channels; ++i) sum_planes<1>(data + (i * step), step, taps, sums + i);
        return;
      }
      pixels.clear();
      weights.clear();
      for (const BinTap& tap : taps) {
        pixels.push_back(data + tap.pixel);
        weights.push_back(static_cast<T>(tap.weight));
      }
      loops.blend(pixels, weights.data(), channels, sums);
    });
  });
}

// Blocks of a fixed length, which compilers vectorize at -O2.
template <class T>
void add_scaled(T* __restrict total, std::int64_t step, const T* __restrict term, T weight,
                std::int64_t count) {
  constexpr int kBlock = 8;
  std::int64_t i = 0;
  for (; step == 1 && i + kBlock <= count; i += kBlock) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kBlock; ++lane) total[i + lane] += weight * term[i + lane];
  }
  for (; i < count; ++i) total[i * step] += weight * term[i];
}

// Threads take different channels, so that they never write to one place.
template <class T>
void spread_bins(const Bins& bins, HostArrays in, HostArrays out) {
  const T* const sums = in[0].elements<T>().data();
  T* const data = out[0].elements<T>().data();
  const std::int64_t step = bins.channel_step();
  parallel_ranges(bins.channels(), step == 1 ? 64 : 8, [&](std::int64_t begin, std::int64_t end) {
    bins.visit(0, bins.count(), [&](std::int64_t bin, const BinTaps& taps) {
      for (const BinTap& tap : taps)
        add_scaled(data + tap.pixel + (begin * step), step, sums + (bin * bins.channels()) + begin,
                   static_cast<T>(tap.weight), end - begin);
    });
  });
}

// For kCount vectors of neighbouring channels from `first` on, the place of the first largest
// element among the taps.
template <int kCount, int kLanes, class T>
void find_largest(const T* data, std::int64_t first, const BinTaps& taps, std::int64_t* places) {
  using Lanes [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  using Numbers = decltype(Lanes() > Lanes());
  Lanes best[kCount];
  Numbers chosen[kCount] = {};
  std::memcpy(best, data + first + taps[0].pixel, sizeof(best));
  Numbers number = {};
  for (const BinTap& tap : std::span(taps).subspan(1)) {
    number += 1;
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      Lanes x;
      std::memcpy(&x, data + first + tap.pixel + (i * kLanes), sizeof(x));
      chosen[i] = x > best[i] ? number : chosen[i];
      best[i] = x > best[i] ? x : best[i];
    }
  }
  for (int i = 0; i < kCount * kLanes; ++i)
    places[i] = taps[chosen[i / kLanes][i % kLanes]].pixel + first + i;
}

template <class T>
void find_maxima(const Bins& bins, HostArrays in, HostArrays out) {
  constexpr int kLanes = 16 / sizeof(T);
  constexpr int kBlock = 4 * kLanes;
  const T* const data = in[0].elements<T>().data();
  std::int64_t* const all = out[0].elements<std::int64_t>().data();
  const std::int64_t channels = bins.channels();
  const std::int64_t step = bins.channel_step();
  parallel_ranges(bins.count(), kBinGrain, [&](std::int64_t begin, std::int64_t end) {
    bins.visit(begin, end, [&](std::int64_t bin, const BinTaps& taps) {
      std::int64_t* const places = all + (bin * channels);
      if (taps.empty()) {
        std::fill_n(places, channels, -1);
        return;
      }
      std::int64_t i = 0;
      for (; step == 1 && i + kBlock <= channels; i += kBlock)
        find_largest<4, kLanes>(data, i, taps, places + i);
      for (; i < channels; ++i) find_largest<1, 1>(data, i * step, taps, places + i);
    });
  });
}

// A Pooler, with the layout in which its kernels get the data.
struct BinPooling {
  using Kernel = void (*)(const Bins&, HostArrays, HostArrays);

  // Moving the channels costs a pass over all the data, which few bins or channels don't repay.
  // Either layout is right, so the choice needs no guard.
  BinPooling(Pooler given, Value data, Value regions) : pooler(std::move(given)) {
    const auto size = [](const Dim& count) { return static_cast<double>(count.hint()); };
    has_channels_last = pooler.channels >= 8 &&
                        size(regions.dim(0)) * size(pooler.grid.size()) * 8 >=
                            size(data.shape().without(1).count()) * size(pooler.groups.size());
  }

  Value arranged(Value data) const {
    const Value x = reshape(
        data, {data.dim(0), pooler.channels, pooler.groups.size(), data.dim(2), data.dim(3)});
    return has_channels_last ? move_axis(x, 1, 4) : x;
  }

  Shape bins_shape(Value regions) const {
    return {regions.dim(0), pooler.grid[0], pooler.grid[1], pooler.channels};
  }

  Value run(std::string_view name, Kernel kernel, const ir::Values& inputs,
            const ir::Type& result) const {
    return host(text("{} {} {}", pooler.name, name, has_channels_last), inputs, {result},
                [kernel, *this](HostArrays in, HostArrays out) {
                  const Shape& data = (in[0].shape().rank() == 5 ? in : out)[0].shape();
                  kernel(Bins(pooler, has_channels_last, data, in[1]), in, out);
                })[0];
  }

  // The map is linear, so it and its transpose are each other's gradient.
  Value weighted_sums(Value x, Value regions, const Shape& shape, bool is_transposed) const {
    const bool is_double = x.dtype() == DType::kFloat64;
    const Kernel sums = is_double ? sum_bins<double> : sum_bins<float>;
    const Kernel spreads = is_double ? spread_bins<double> : spread_bins<float>;
    const Value y = run(is_transposed ? "transposed" : "sums", is_transposed ? spreads : sums,
                        {x, regions}, {x.dtype(), shape});
    return with_gradient(
        y, {x, regions}, [is_transposed, *this](const ir::Values& in, Value, Value grad) {
          return ir::Values{weighted_sums(grad, in[1], in[0].shape(), !is_transposed)};
        });
  }

  Pooler pooler;
  bool has_channels_last;
};

}  // namespace

Value weighted_bin_sums(const Pooler& pooler, Value data, Value regions) {
  const BinPooling p(pooler, data, regions);
  return move_axis(p.weighted_sums(p.arranged(data), regions, p.bins_shape(regions), false), 3, 1);
}

Value bin_maxima(const Pooler& pooler, Value data, Value regions) {
  const BinPooling p(pooler, data, regions);
  const Value x = p.arranged(data);
  const Value places =
      p.run("maxima", x.dtype() == DType::kFloat64 ? find_maxima<double> : find_maxima<float>,
            {x, regions}, {DType::kInt64, p.bins_shape(regions)});
  return move_axis(where(places >= 0, take(flat(x), places, 0), 0), 3, 1);
}

}  // namespace emmex::ops
