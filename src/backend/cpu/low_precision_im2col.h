#pragma once

// Implicit im2col and weight packing for the int8 and bfloat16 GEMM, for 1-D and 2-D windows.

#include "backend/cpu/kernels.h"

namespace emmex::backend::cpu {

/// Addresses each window's patch in place, as a few dense runs of quads. Images that need padding,
/// channels-last order or unsigned numbers are staged: copied to scratch, a few lines at a time.
class LowPrecisionIm2col {
 public:
  LowPrecisionIm2col(const ir::Window& window, const Layout& images);

  bool is_staged() const { return is_staged_; }
  /// The output pixels in all images, and in one line.
  std::int64_t pixels() const { return images_.shape()[0] * down_.positions * across_.positions; }
  std::int64_t line_pixels() const { return across_.positions; }
  /// The bytes of the images that one more pixel of the result reads.
  std::int64_t fresh_bytes() const;
  const std::vector<std::int64_t>& runs() const { return runs_; }
  std::int64_t run_bytes() const { return run_bytes_; }

  /// The scratch that prepare() needs for the pixels from `first` up to `end`.
  std::int64_t staged_bytes(std::int64_t first, std::int64_t end) const;
  /// Writes the offsets of those pixels' patches, and returns their base address.
  const std::byte* prepare(const std::byte* images, std::int64_t first, std::int64_t end,
                           std::int64_t* offsets, std::byte* scratch) const;

  std::int64_t panel_bytes(std::int64_t panel_width) const;
  /// Packs weights of any strides into the panels of LowPrecisionTile.
  Packing packing_of(const Layout& weights, std::int64_t panel_width) const;

 private:
  class Packer;

  struct Axis {
    std::int64_t dimension = 1;
    std::int64_t padded_dimension = 1;
    std::int64_t positions = 1;
    std::int64_t taps = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t pad = 0;
  };

  /// Counts through the padded lines of all images.
  std::int64_t top_line_of(std::int64_t pixel) const;
  std::int64_t end_line_of(std::int64_t pixel) const;
  void stage_line(const std::byte* images, std::int64_t line, std::byte* target) const;

  Layout images_;
  Axis down_;
  Axis across_;
  std::int64_t element_bytes_;
  std::int64_t pixel_bytes_;
  std::int64_t line_bytes_ = 0;
  std::int64_t run_taps_ = 1;
  std::int64_t run_bytes_ = 0;
  std::vector<std::int64_t> runs_;
  bool is_dense_;
  bool is_staged_ = false;
};

}  // namespace emmex::backend::cpu
