#pragma once

#include "ops/registry.h"

namespace emmex::ops {

/// As int64, with negative ones counted from the end. One out of range is an error of the result.
inline Value checked_indices(Value given, std::int64_t dimension,
                             ErrorKind kind = ErrorKind::kIndex) {
  const Value indices = cast(given, DType::kInt64);
  const auto count = static_cast<double>(dimension);
  return provided((indices >= -count) & (indices < count),
                  where(indices < 0, indices + count, indices),
                  text("an index is out of range for an axis of size {}", dimension), kind);
}

}  // namespace emmex::ops
