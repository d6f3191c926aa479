#pragma once

// Winograd's method mixes all inputs of a tile into each output, and relies on most of them to
// cancel. They don't if one is NaN or infinite, or so large that its rounding error drowns the
// others. These checks find the work that has to be summed directly.

#include <span>

#include "backend/cpu/winograd_tiles.h"

namespace emmex::backend::cpu {

/// Whether some window of the tile is small beside the tile's largest input, or one is not finite.
/// `points` are those that transform_inputs has just made of the pixels.
bool is_unsafe_tile(const WinogradLoops& loops, const Pixels<const float, kTileInputs>& pixels,
                    std::pair<int, int> outputs_inside, std::int64_t channels, const float* points,
                    std::int64_t point_stride);

/// A finite bound that only outliers among these peaks exceed; compare so that NaN does too.
float outlier_bound(std::span<const float> peaks);

}  // namespace emmex::backend::cpu
