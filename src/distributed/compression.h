#pragma once

#include "emmex/kvstore.h"

namespace emmex::distributed {

void check(const Compression& compression);

/// Packs a dense float32 array and its residual into bytes, and leaves there what those miss.
/// A residual that is none starts as zeros.
NDArray compressed(const Compression& compression, const NDArray& gradient, NDArray& residual);

/// The sum of the arrays of that shape whose bytes follow each other in `packed`.
NDArray expanded(const Compression& compression, const NDArray& packed, const Shape& shape);

}  // namespace emmex::distributed
