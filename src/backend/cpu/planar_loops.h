#pragma once

// The vector loops of channels-first convolutions, compiled for each Highway target. They read
// padded planes (planes.h), where a tap's input is at a fixed offset from its window's.

#include <span>

#include "backend/cpu/typed_gemm_loops.h"

namespace emmex::backend::cpu {

/// Neighbouring positions of the window that fit one vector.
struct Segment {
  /// Of the first one's window, in a padded plane.
  std::int64_t offset;
  std::int64_t position;
  std::int64_t count;
};

/// A range of positions, with the offsets of some taps in the padded planes: a block of the im2col
/// matrix, which has a row for each tap. The last segment may reach past the end.
struct Patches {
  std::span<const std::int64_t> taps;
  std::span<const Segment> segments;
  std::int64_t begin;
  std::int64_t end;
};

/// The last two axes of a convolution's positions and of its window, where the window moves down by
/// one line and its lines are neighbours.
struct Slab {
  /// The lines that convolve_slab takes at a time. The usual heights are multiples of it.
  static constexpr std::int64_t kFewestLines = 7;

  std::int64_t lines;
  /// At least one vector.
  std::int64_t width;
  std::int64_t padded_line_stride;
  std::int64_t window_lines;
  std::int64_t window_width;
};

/// Elements of an image, and their place in a padded plane, where they are neighbours.
struct Rectangle {
  std::int64_t image_offset;
  std::int64_t image_line_stride;
  std::int64_t image_step;
  std::int64_t padded_offset;
  std::int64_t padded_line_stride;
  std::int64_t lines;
  std::int64_t count;
};

/// Padded planes, panels and the rows of `gather_rows` need a spare vector at their end.
template <class T>
struct PlanarLoops {
  void (*pad)(std::span<const Rectangle> rectangles, const T* image, T* padded);
  void (*add_unpadded)(std::span<const Rectangle> rectangles, const T* padded, T* image);

  /// im2col, into a GEMM's panels. No segment may lie in two panels.
  void (*gather_panels)(const Patches& patches, const T* padded, T* panels);
  /// im2col, into dense rows.
  void (*gather_rows)(const Patches& patches, const T* padded, T* rows, std::int64_t row_stride);
  /// col2im, which adds.
  void (*scatter_rows)(const Patches& patches, StridedMatrix<T> rows, T* padded);

  /// One filter's results for the positions, without im2col.
  void (*convolve)(const Patches& patches, const T* padded, const T* weights, T* results);
  /// The same with about half the loads, since neighbouring lines of results share their inputs.
  void (*convolve_slab)(const Slab& slab, std::span<const std::int64_t> taps, const T* padded,
                        const T* weights, T* results);
  /// Adds to each tap's sum its inputs times the gradients of the positions.
  void (*correlate)(const Patches& patches, const T* padded, const T* gradients, T* sums);

  /// Adds a number to all the values, and each of `more` to its own unless that is null.
  void (*add)(T* values, std::int64_t count, T number, const T* more);
};

using EveryPlanarLoops = ForEveryType<PlanarLoops>;

/// The loops of the Highway target that vector_kernels() uses.
const EveryPlanarLoops& planar_loops();

}  // namespace emmex::backend::cpu
