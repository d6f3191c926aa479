#pragma once

// The geometry of channels-first convolutions. A band of each channel is copied into a padded
// plane, in which every axis is sorted into the phases of its stride. The window then moves by one
// element at a time and never leaves the plane, so all loops over it are dense and check nothing.

#include <optional>
#include <vector>

#include "backend/cpu/planar_loops.h"
#include "ir/primitives.h"

namespace emmex::backend::cpu {

class Planes {
 public:
  struct Request {
    ir::Window window;
    /// The sizes of the spatial axes of the images, and of the window's positions.
    Shape image;
    Shape positions;
    /// How many channels are padded at a time.
    std::int64_t channels;
    /// The elements of a vector.
    std::int64_t lanes;
    /// Where each multiple of this starts a segment, if it isn't 0.
    std::int64_t panel_width;
    /// For sharing one image among threads.
    std::int64_t wanted_bands = 1;
  };

  explicit Planes(Request request);

  /// Bands are ranges of positions along the first axis.
  std::int64_t band_count() const { return band_count_; }
  std::int64_t first_position(std::int64_t band) const { return band * band_positions_; }
  std::int64_t position_count(std::int64_t band) const;
  /// The elements of one padded plane, with spare ones at its end.
  std::int64_t plane_size() const { return plane_size_; }

  /// What the band's plane takes from an image. The rest of it is zeros.
  std::vector<Rectangle> rectangles(std::int64_t band) const;
  /// Those rows and columns of a band's im2col matrix, whose rows go by channel and then by tap.
  /// `begin` must start a segment.
  Patches patches(std::int64_t first_row, std::int64_t rows, std::int64_t begin,
                  std::int64_t end) const;

  /// The slabs that make up a band, if convolve_slab can take them.
  std::optional<Slab> slab(std::int64_t band) const;

  std::size_t own_bytes() const;

 private:
  // Elements of the image that are a stride apart, and become neighbours.
  struct Phase {
    std::int64_t image_start;
    std::int64_t padded_start;
    std::int64_t length;
  };
  struct Axis {
    std::vector<Phase> phases;
    /// For each tap, its place in the padded plane.
    std::vector<std::int64_t> taps;
    std::int64_t length = 0;
    std::int64_t padded_stride = 1;
  };

  Axis axis_of(int number, std::int64_t positions) const;
  void list_segments();

  Request request_;
  // The positions of a whole band.
  Shape band_;
  std::int64_t band_positions_ = 0;
  std::int64_t band_count_ = 0;
  std::vector<Axis> axes_;
  std::int64_t plane_size_ = 0;
  std::vector<std::int64_t> taps_;
  std::vector<Segment> segments_;
};

}  // namespace emmex::backend::cpu
