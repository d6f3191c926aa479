#pragma once

// Padding at both ends of each axis.

#include "ir/value.h"

namespace emmex::nn {

struct Pad {
  /// NumPy's modes.
  enum class Mode { kConstant, kEdge, kMaximum, kMinimum, kReflect, kSymmetric, kWrap };

  /// A width for each axis; one below zero cuts.
  Shape before;
  Shape after;
  Mode mode = Mode::kConstant;
  double value = 0;
  /// Whether the padding comes from what the cuts leave, as in ONNX, or from the whole axis.
  bool cuts_first = true;
};

/// The result's shape, with unknown dimensions where `data` has them; throws if there is none.
Shape padded_shape(const Shape& data, const Pad& p);

ir::Value pad(ir::Value x, const Pad& p);

/// Constant padding with `filler`, which broadcasts to the result, in the place of `p.value`.
ir::Value pad_with(ir::Value x, const Pad& p, ir::Value filler);

}  // namespace emmex::nn
