#pragma once

// Transforms and packs the filters of a Winograd convolution.

#include "backend/cpu/kernels.h"
#include "backend/cpu/winograd_tiles.h"

namespace emmex::backend::cpu {

/// A multiple of every target's panel width.
inline constexpr std::int64_t kChunkFilters = 64;

/// Chunk by chunk, then point by point, then panel by panel, each panel as (inputs, its width). A
/// flag for each panel follows, set if its filters must be summed directly. Such a panel has its
/// taps as they are in place of its first nine points.
struct FilterLayout {
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t panel_width;

  std::int64_t padded_outputs() const { return rounded_up(outputs, panel_width); }
  std::int64_t panel_count() const { return padded_outputs() / panel_width; }
  std::int64_t chunk_width(std::int64_t first) const {
    return std::min(kChunkFilters, padded_outputs() - first);
  }
  std::int64_t point_stride(std::int64_t first) const {
    return uneven_stride(chunk_width(first) * inputs);
  }
  std::int64_t chunk_start(std::int64_t first) const {
    return first / kChunkFilters * kPoints * point_stride(0);
  }
  /// The index of the flag of the panel that starts with that filter.
  std::int64_t flag_of(std::int64_t first) const {
    return chunk_start(rounded_up(outputs, kChunkFilters)) + (first / panel_width);
  }
  std::int64_t size() const { return flag_of(padded_outputs()); }

  /// Whether a panel of the chunk that starts with that filter has its flag set.
  bool is_direct(const float* packed, std::int64_t chunk) const;
  /// Writes that chunk's taps panel by panel, each as (9, inputs, its width).
  void unpack_taps(const float* packed, std::int64_t chunk, float* taps) const;
};

/// For the data gradient, the filters are rotated by 180 degrees and their two channel axes swap.
Packing filter_packing(const FilterLayout& form, bool is_transposed);

}  // namespace emmex::backend::cpu
