#pragma once

// Reads images between their pixels. Pixels outside count as zeros.

#include "ir/value.h"

namespace emmex::ops {

struct Planes {
  /// Each plane's rows lie end to end in the last axis.
  ir::Value pixels;
  double height;
  double width;
};

/// Of (batch, channels, height, width), with other leading axes. Without any, all planes lie end to
/// end.
Planes planes_of(ir::Value images, const Shape& leading);

/// From planes (..., channels, pixels) and coordinates (..., 1, points), returns (..., channels,
/// points).
ir::Value interpolated(const Planes& planes, ir::Value y, ir::Value x);
/// For vectors, where each point has its own plane, which starts at `first`.
ir::Value interpolated_from(const Planes& planes, ir::Value y, ir::Value x, ir::Value first);

}  // namespace emmex::ops
