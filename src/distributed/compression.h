#pragma once

// 1-bit and 2-bit gradient compression, with error feedback.

#include "emmex/kvstore.h"

namespace emmex::distributed {

/// Throws for an invalid bit count or threshold.
void check(const Compression& compression);

/// Quantizes a dense float32 gradient plus its residual into bytes, and leaves the error in the
/// residual. A residual that is none starts as zeros.
NDArray compressed(const Compression& compression, const NDArray& gradient, NDArray& residual);

/// Decompresses the arrays of that shape that follow each other in `packed`, and sums them.
NDArray expanded(const Compression& compression, const NDArray& packed, const Shape& shape);

}  // namespace emmex::distributed
