#pragma once

// Pools the bins of regions of interest, given the pixels that each bin reads.

#include <functional>

#include "ir/value.h"

namespace emmex::ops {

struct BinTap {
  std::int64_t pixel;
  double weight;
};
using BinTaps = std::vector<BinTap>;

struct Bin {
  const double* region;
  double row;
  double column;
  const Shape& grid;
  std::int64_t height;
  std::int64_t width;
};

struct Pooler {
  /// With the parameters that `taps` reads.
  std::string name;
  Shape grid;
  std::int64_t channels;
  /// Each channel of the result has a grid of this shape of the data's channels, which its bins
  /// share out.
  Shape groups;
  std::function<void(const Bin&, BinTaps&)> taps;
};

// These take float32 or float64 data as (images, channels, height, width), and float64 regions that
// start with their image's number. They return (regions, channels, rows, columns), with 0 for a bin
// without taps.
ir::Value weighted_bin_sums(const Pooler& pooler, ir::Value data, ir::Value regions);
/// For one group of channels.
ir::Value bin_maxima(const Pooler& pooler, ir::Value data, ir::Value regions);

}  // namespace emmex::ops
