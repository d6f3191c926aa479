#include "backend/cpu/planes.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/gemm_loops.h"

namespace emmex::backend::cpu {
namespace {

// Bands are as long as suits the L1 or L2 cache, but not so short that they would leave a GEMM's
// panels part empty or copy mostly their overlap.
std::int64_t band_length(const Planes::Request& request) {
  constexpr std::int64_t kBandElements = 32 << 10;
  constexpr std::int64_t kChannelElements = 5 << 10;
  constexpr std::int64_t kFewestPositions = 384;
  const std::int64_t length = request.positions[0];
  const std::int64_t stride = request.window.stride[0];
  const std::int64_t fitting = std::min(kChannelElements, kBandElements / request.channels) /
                               request.image.without(0).size() / stride;
  const std::int64_t fewest =
      std::max(divided_up(kFewestPositions, request.positions.without(0).size()),
               request.window.span(0) / stride);
  const std::int64_t wanted =
      std::max(fewest, std::min(fitting, divided_up(length, request.wanted_bands)));
  const std::int64_t even = divided_up(length, divided_up(length, wanted));
  if (request.positions.rank() == 1) return rounded_up(even, 2 * request.lanes);
  return request.positions.rank() == 2 && request.panel_width == 0
             ? rounded_up(even, Slab::kFewestLines)
             : even;
}

// Each of the offsets plus each of the steps, in that order.
std::vector<std::int64_t> combined(const std::vector<std::int64_t>& offsets,
                                   const std::vector<std::int64_t>& steps, std::int64_t unit) {
  std::vector<std::int64_t> sums;
  sums.reserve(offsets.size() * steps.size());
  for (const std::int64_t offset : offsets) {
    for (const std::int64_t step : steps) sums.push_back(offset + (step * unit));
  }
  return sums;
}

std::vector<std::int64_t> counted(std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

Planes::Planes(Request request)
    : request_(std::move(request)),
      band_(request_.positions.with(
          0, std::min<std::int64_t>(band_length(request_), request_.positions[0]))),
      band_positions_(band_.size()),
      band_count_(divided_up(request_.positions.size(), band_positions_)),
      axes_(band_.rank()) {
  std::int64_t size = 1;
  for (int axis = band_.rank() - 1; axis >= 0; size *= axes_[axis--].length) {
    axes_[axis] = axis_of(axis, band_[axis]);
    axes_[axis].padded_stride = size;
  }
  plane_size_ = uneven_stride(size + request_.lanes);
  taps_ = combined({0}, counted(request_.channels), plane_size_);
  for (const Axis& axis : axes_) taps_ = combined(taps_, axis.taps, axis.padded_stride);
  list_segments();
}

// Taps share a phase unless a dilation leaves a gap between what they read. So a plane is never
// larger than its im2col matrix.
Planes::Axis Planes::axis_of(int number, std::int64_t positions) const {
  const ir::Window& window = request_.window;
  const std::int64_t stride = window.stride[number];
  const std::int64_t dilation = window.dilation[number];
  // Taps that are this many apart read elements that are `shift` strides apart.
  const std::int64_t period = stride / std::gcd(stride, dilation);
  const std::int64_t shift = dilation / std::gcd(stride, dilation);
  Axis axis = {.taps = std::vector<std::int64_t>(window.size[number])};
  for (std::int64_t first = 0; first < std::min(period, std::ssize(axis.taps)); ++first) {
    for (std::int64_t tap = first; tap < std::ssize(axis.taps); tap += period) {
      if (tap == first || shift > positions) {
        axis.phases.push_back(
            {(tap * dilation) - window.pad_begin[number], axis.length, positions});
      } else {
        axis.phases.back().length += shift;
      }
      axis.length = axis.phases.back().padded_start + axis.phases.back().length;
      axis.taps[tap] = axis.length - positions;
    }
  }
  return axis;
}

void Planes::list_segments() {
  std::vector<std::int64_t> lines = {0};
  for (int axis = 0; axis + 1 < band_.rank(); ++axis)
    lines = combined(lines, counted(band_[axis]), axes_[axis].padded_stride);
  const std::int64_t width = request_.panel_width;
  std::int64_t position = 0;
  for (const std::int64_t line : lines) {
    for (std::int64_t x = 0, count = 0; x < band_.back(); x += count, position += count) {
      count = std::min(request_.lanes, band_.back() - x);
      if (width > 0) count = std::min(count, width - (position % width));
      segments_.push_back({line + x, position, count});
    }
  }
}

std::int64_t Planes::position_count(std::int64_t band) const {
  return std::min(band_positions_, request_.positions.size() - first_position(band));
}

std::vector<Rectangle> Planes::rectangles(std::int64_t band) const {
  const int rank = band_.rank();
  // Each axis in turn becomes the rectangles' lines, or the elements of those.
  std::vector<Rectangle> all = {{0, 0, 1, 0, 0, 1, 1}};
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t stride = request_.window.stride[axis];
    const std::int64_t image_stride = request_.image.axes(axis + 1, rank).size();
    const std::int64_t padded_stride = axes_[axis].padded_stride;
    std::vector<Rectangle> next;
    for (const Phase& phase : axes_[axis].phases) {
      const std::int64_t start = phase.image_start + (axis == 0 ? band * band_[0] * stride : 0);
      const auto steps_to = [&](std::int64_t place) {
        return std::min(phase.length, divided_up(std::max<std::int64_t>(place - start, 0), stride));
      };
      const std::int64_t end = steps_to(request_.image[axis]);
      for (std::int64_t i = steps_to(0); i < end; i = axis < rank - 2 ? i + 1 : end) {
        for (Rectangle r : all) {
          r.image_offset += (start + (i * stride)) * image_stride;
          r.padded_offset += (phase.padded_start + i) * padded_stride;
          if (axis == rank - 2) {
            r.lines = end - i;
            r.image_line_stride = stride * image_stride;
            r.padded_line_stride = padded_stride;
          }
          r.count = end - i;
          r.image_step = stride;
          next.push_back(r);
        }
      }
    }
    all = std::move(next);
  }
  return all;
}

Patches Planes::patches(std::int64_t first_row, std::int64_t rows, std::int64_t begin,
                        std::int64_t end) const {
  const auto segment_at = [&](std::int64_t position) {
    return std::ranges::lower_bound(segments_, position, {}, &Segment::position);
  };
  return {
      std::span(taps_).subspan(first_row, rows), {segment_at(begin), segment_at(end)}, begin, end};
}

std::optional<Slab> Planes::slab(std::int64_t band) const {
  const ir::Window& window = request_.window;
  const int down = band_.rank() - 2;
  if (down < 0 || window.stride[down] != 1 || window.dilation[down] != 1) return std::nullopt;
  const Slab slab = {down == 0 ? position_count(band) / band_.back() : band_[down], band_.back(),
                     axes_[down].padded_stride, window.size[down], window.size.back()};
  const bool suits =
      slab.lines >= Slab::kFewestLines && slab.width >= request_.lanes && slab.window_lines >= 3;
  return suits ? std::optional(slab) : std::nullopt;
}

std::size_t Planes::own_bytes() const {
  return (taps_.size() * sizeof(std::int64_t)) + (segments_.size() * sizeof(Segment));
}

}  // namespace emmex::backend::cpu
