#pragma once

// Philox on vectors, compiled for each Highway target.

#include <cstddef>

#include "backend/philox.h"

namespace emmex::backend::cpu {

/// Philox blocks are made in groups of this many, which fill whole vectors on every target.
inline constexpr std::int64_t kBlocksPerGroup = 16;

/// Writes the groups from `begin` to `end` to their places in `out`: for each block four uint32 of
/// 24 bits, or two uint64 of 53.
void write_random_groups(const RandomStream& stream, bool is_64bit, std::int64_t begin,
                         std::int64_t end, std::byte* out);

}  // namespace emmex::backend::cpu
