#include "ops/limits.h"

#include "base/error.h"

namespace emmex::ops {

void check_limits(const Shape& shape) {
  if (shape.rank() > kMaxRank)
    fail("a shape has {} axes, but at most {} are supported", shape.rank(), kMaxRank);
  if (shape.count() != kUnknownDimension) return;
  Shape known;
  for (const Dim& dimension : dims_of(shape)) {
    if (dimension < kUnknownDimension) fail("shape {} has a negative dimension", shape);
    if (dimension != kUnknownDimension) known.push_back(dimension);
  }
  known.count();
}

void check_unrolled(std::int64_t count, std::string_view what) {
  constexpr std::int64_t kMaxUnrolled = 1 << 20;
  if (count > kMaxUnrolled)
    fail("there are {} {}, but at most {} are supported", count, what, kMaxUnrolled);
}

}  // namespace emmex::ops
