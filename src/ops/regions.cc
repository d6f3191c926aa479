// Operators that pool each region of interest into a grid of bins.

#include "emmex/ops/regions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/region_bins.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::PSROIPooling;
using op::ROIAlign;
using op::ROIPooling;
using op::RROIAlign;

Value checked_regions(const Inputs& in, const Shape& grid, std::int64_t columns = 5) {
  check_rank(in[0], 4, "data");
  if (grid.rank() != 2) fail("pooled_size is {}, but must be a height and a width", grid);
  if (in[1].rank() != 2 || in[1].shape()[1] != columns)
    fail("rois is {}, but must be (regions, {})", in[1].shape(), columns);
  return cast(stop_gradient(in[1]), DType::kFloat64);
}

Value pooled(const Inputs& in, Value regions, const Pooler& pooler) {
  if (pooler.groups.followed_by({pooler.channels}).size() != in[0].shape()[1])
    fail("the channels of data {} don't fill {} grids of {}", in[0].shape(), pooler.channels,
         pooler.groups);
  return weighted_bin_sums(pooler, widened(in[0]), regions);
}

// The pixels that a bin touches, all with one weight. MXNet finds them in float32.
void add_rectangle(const Bin& bin, const std::array<float, 2>& start,
                   const std::array<float, 2>& size, bool moves_after_rounding, BinTaps& taps) {
  const auto bound = [&](int axis, bool is_end) {
    const float offset = static_cast<float>((axis == 0 ? bin.row : bin.column) + (is_end ? 1 : 0)) *
                         (size[axis] / static_cast<float>(bin.grid[axis]));
    const float place = moves_after_rounding ? offset : offset + start[axis];
    const float whole =
        (is_end ? std::ceil(place) : std::floor(place)) + (moves_after_rounding ? start[axis] : 0);
    const std::int64_t dimension = axis == 0 ? bin.height : bin.width;
    return whole > 0 ? std::min(static_cast<std::int64_t>(std::min(whole, 1e12F)), dimension) : 0;
  };
  const std::int64_t top = bound(0, false);
  const std::int64_t left = bound(1, false);
  const std::int64_t rows = std::max<std::int64_t>(bound(0, true) - top, 0);
  const std::int64_t columns = std::max<std::int64_t>(bound(1, true) - left, 0);
  if (rows == 0 || columns == 0) return;
  taps.assign(rows * columns, {0, 1 / static_cast<double>(rows * columns)});
  auto tap = taps.begin();
  for (std::int64_t y = top; y < top + rows; ++y) {
    for (std::int64_t pixel = (y * bin.width) + left, end = pixel + columns; pixel < end; ++pixel)
      tap++->pixel = pixel;
  }
}

Value lower_roi_pooling(const ROIPooling& p, Inputs& in) {
  const Value regions = checked_regions(in, p.pooled_size);
  const auto taps = [scale = static_cast<float>(p.spatial_scale)](const Bin& bin, BinTaps& found) {
    const auto at = [&](int i) { return std::round(static_cast<float>(bin.region[i]) * scale); };
    add_rectangle(bin, {at(1), at(0)},
                  {std::max(at(3) - at(1) + 1, 1.0F), std::max(at(2) - at(0) + 1, 1.0F)}, true,
                  found);
  };
  const Pooler pooler = {
      text("roi_pooling {}", p.spatial_scale), p.pooled_size, in[0].shape()[1], {1, 1}, taps};
  return bin_maxima(pooler, widened(in[0]), regions);
}

Value lower_psroi_pooling(const PSROIPooling& p, Inputs& in) {
  const Shape grid = {p.pooled_size, p.pooled_size};
  const auto taps = [scale = static_cast<float>(p.spatial_scale)](const Bin& bin, BinTaps& found) {
    const auto at = [&](int i) {
      return (std::round(static_cast<float>(bin.region[i])) + (i < 2 ? 0.0F : 1.0F)) * scale;
    };
    add_rectangle(bin, {at(1), at(0)},
                  {std::max(at(3) - at(1), 0.1F), std::max(at(2) - at(0), 0.1F)}, false, found);
  };
  return pooled(in, checked_regions(in, grid),
                {text("psroi_pooling {} {}", p.spatial_scale, p.group_size), grid, p.output_dim,
                 p.group_size > 0 ? Shape::filled(2, p.group_size) : grid, taps});
}

// Neighbouring samples read many of the same pixels.
void add_tap(const BinTap& tap, BinTaps& taps) {
  const auto recent = std::span(taps).last(std::min<std::size_t>(taps.size(), 12));
  const auto same = std::ranges::find(recent, tap.pixel, &BinTap::pixel);
  if (same == recent.end()) return taps.push_back(tap);
  same->weight += tap.weight;
}

// Within a pixel of the image, a point reads the edge.
void add_point(const Bin& bin, double y, double x, double weight, BinTaps& taps) {
  const auto height = static_cast<double>(bin.height);
  const auto width = static_cast<double>(bin.width);
  if (!(y >= -1 && y <= height && x >= -1 && x <= width)) return;
  y = std::clamp(y, 0.0, height - 1);
  x = std::clamp(x, 0.0, width - 1);
  const auto top = static_cast<std::int64_t>(y);
  const auto left = static_cast<std::int64_t>(x);
  for (std::int64_t row = top; row < std::min(top + 2, bin.height); ++row) {
    for (std::int64_t column = left; column < std::min(left + 2, bin.width); ++column) {
      const double share = (1 - std::abs(y - static_cast<double>(row))) *
                           (1 - std::abs(x - static_cast<double>(column)));
      add_tap({(row * bin.width) + column, share * weight}, taps);
    }
  }
}

struct Rectangle {
  double centre_y;
  double centre_x;
  double height;
  double width;
  double radians = 0;
};

// Without a number of samples along each side, there is about one for each pixel.
void add_samples(const Bin& bin, const Rectangle& box, std::int64_t samples, BinTaps& taps) {
  constexpr double kMaxSamples = 1 << 22;
  const double bin_height = box.height / static_cast<double>(bin.grid[0]);
  const double bin_width = box.width / static_cast<double>(bin.grid[1]);
  const auto count = [&](double side) {
    return samples > 0 ? static_cast<double>(samples)
                       : std::max<double>(std::ceil(static_cast<float>(side)), 0);
  };
  const double rows = count(bin_height);
  const double columns = count(bin_width);
  if (!(std::max(rows, 1.0) * std::max(columns, 1.0) <= kMaxSamples))
    fail("a region of {} by {} pixels needs too many samples", box.width, box.height);
  const double sine = std::sin(box.radians);
  const double cosine = std::cos(box.radians);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const double y = (bin.row + (i + 0.5) / rows) * bin_height - box.height / 2;
      const double x = (bin.column + (j + 0.5) / columns) * bin_width - box.width / 2;
      add_point(bin, box.centre_y + y * cosine - x * sine, box.centre_x + x * cosine + y * sine,
                1 / (rows * columns), taps);
    }
  }
}

Value lower_roi_align(const ROIAlign& p, Inputs& in) {
  const Value regions = checked_regions(in, p.pooled_size);
  const auto taps = [p](const Bin& bin, BinTaps& found) {
    const auto at = [&](int i) { return bin.region[i] * p.spatial_scale - (p.aligned ? 0.5 : 0); };
    const auto side = [&](int i) {
      return p.aligned ? at(i + 2) - at(i) : std::max(at(i + 2) - at(i), 1.0);
    };
    add_samples(bin, {at(1) + side(1) / 2, at(0) + side(0) / 2, side(1), side(0)}, p.sample_ratio,
                found);
  };
  const Shape groups = p.position_sensitive ? p.pooled_size : Shape{1, 1};
  return pooled(in, regions,
                {text("roi_align {} {} {} {}", p.spatial_scale, p.sample_ratio, p.aligned,
                      p.position_sensitive),
                 p.pooled_size, in[0].shape()[1] / groups.size(), groups, taps});
}

Value lower_rroi_align(const RROIAlign& p, Inputs& in) {
  const Value regions = checked_regions(in, p.pooled_size, 6);
  const auto taps = [p](const Bin& bin, BinTaps& found) {
    const auto at = [&](int i) { return bin.region[i] * p.spatial_scale; };
    add_samples(bin,
                {at(1), at(0), std::max(at(3), 1.0), std::max(at(2), 1.0),
                 bin.region[4] * std::numbers::pi / 180},
                p.sampling_ratio, found);
  };
  return pooled(in, regions,
                {text("rroi_align {} {}", p.spatial_scale, p.sampling_ratio),
                 p.pooled_size,
                 in[0].shape()[1],
                 {1, 1},
                 taps});
}

constexpr std::string_view kScaleDoc = "Turns the regions' coordinates into the data's.";

template <class P>
Params grid_params() {
  return {required(&P::pooled_size, "pooled_size", "The rows and columns of bins.").at_least(1),
          required(&P::spatial_scale, "spatial_scale", kScaleDoc)};
}

}  // namespace

void add_regions_ops(Registry& ops) {
  constexpr std::string_view kSamplesDoc =
      "The samples along each side of a bin; if not positive, one for each pixel.";
  ops.add(op::roi_pooling,
          {.aliases = {"_npx_roi_pooling"},
           .doc = "The maximum of each bin of each region (image, left, top, right, bottom).",
           .inputs = {"data", "rois"},
           .outputs = [] { return Outputs{{"output"}, {"maxidx", true}}; },
           .params = grid_params<ROIPooling>(),
           .types = floating_types,
           .lower = lower_roi_pooling});
  ops.add(
      op::psroi_pooling,
      {.doc = "The mean of each bin of each region, from channels that depend on the bin.",
       .inputs = {"data", "rois"},
       .params =
           {required(&PSROIPooling::spatial_scale, "spatial_scale", kScaleDoc),
            required(&PSROIPooling::output_dim, "output_dim", "The output's channels.").at_least(1),
            required(&PSROIPooling::pooled_size, "pooled_size", "The output's side.").at_least(1),
            param(&PSROIPooling::group_size, "group_size",
                  "The side of the grid of channel groups; 0 for pooled_size.")
                .at_least(0)},
       .types = floating_types,
       .lower = lower_psroi_pooling});
  ops.add(op::roi_align,
          {.doc = "The mean of bilinear samples in each bin of each region (image, left, top, "
                  "right, bottom).",
           .inputs = {"data", "rois"},
           .params = grid_params<ROIAlign>() +
                     Params{param(&ROIAlign::sample_ratio, "sample_ratio", kSamplesDoc),
                            param(&ROIAlign::position_sensitive, "position_sensitive",
                                  "Give each bin channels of its own."),
                            param(&ROIAlign::aligned, "aligned",
                                  "Put the pixels' centres at half coordinates.")},
           .types = floating_types,
           .lower = lower_roi_align});
  ops.add(op::rroi_align,
          {.doc = "ROIAlign for rotated regions (image, x, y, width, height, degrees).",
           .inputs = {"data", "rois"},
           .params = grid_params<RROIAlign>() +
                     Params{param(&RROIAlign::sampling_ratio, "sampling_ratio", kSamplesDoc)},
           .types = floating_types,
           .lower = lower_rroi_align});
}

}  // namespace emmex::ops
