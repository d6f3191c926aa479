#pragma once

// Pooling over the axes after the batch and the channels, and the padding of sliding windows.

#include "nn/norms.h"

namespace emmex::nn {

struct Pool {
  enum class Kind { kMax, kAverage, kSum, kLp };
  /// What becomes of the inputs at the end that no whole window covers.
  enum class LastWindow {
    kDrop,
    /// They get a window that hangs over the padding: MXNet's "full".
    kKeep,
    /// The same, unless that window would start in the padding: ceil_mode of PyTorch and ONNX.
    kKeepIfInside,
    /// A window starts at every stride within the input: MXNet's "same".
    kEveryStride,
  };

  Kind kind = Kind::kMax;
  /// One without axes covers the whole input.
  ir::Window window{};
  LastWindow last_window = LastWindow::kDrop;
  /// Whether an average counts the padding. What hangs over the padding never counts.
  bool counts_padding = true;
  LpOptions lp{};
};

/// The window with the padding that `last_window` needs. An unknown dimension of `data` adds none.
ir::Window padded_window(const Pool& p, const Shape& data);

/// Keeps the dtype, and sums in that of ir::as_real.
ir::Value pool(ir::Value x, const Pool& p);

/// The element of `payload` at the first maximum of x in each window, as int64.
ir::Value max_pool_argument(ir::Value x, ir::Value payload, const Pool& p);

/// The maxima of a grid of windows that cover each channel, and their int64 positions in it.
ir::Values adaptive_max_pool(ir::Value x, const Shape& grid);

/// Shares `total` between the two ends of one of the window's axes.
void share_padding(ir::Window& window, int axis, const Dim& total, bool has_more_at_end);

/// The window with "same" padding, so that one starts at every stride within the input.
ir::Window with_same_padding(ir::Window window, const Shape& data, bool has_more_at_end);

/// x with the window's padding as elements.
ir::Value pad_for(const ir::Window& window, ir::Value x, double value = 0);

}  // namespace emmex::nn
