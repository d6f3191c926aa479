#pragma once

// Limits on shapes and on unrolling, which keep arithmetic from overflowing and lowering short.

#include <cstdint>
#include <string_view>

#include "emmex/shape.h"

namespace emmex::ops {

/// As in NumPy 2.
inline constexpr int kMaxRank = 64;

/// Throws if the shape, which may be partly unknown, has too many axes or elements.
void check_limits(const Shape& shape);

/// Throws before a lowering repeats its primitives that often; `what` is a plural.
void check_unrolled(std::int64_t count, std::string_view what);

}  // namespace emmex::ops
