#pragma once

#include <cstdint>

namespace emmex::formats {

// Deflate shrinks zeros a thousandfold, so a small file could fill any memory.
inline constexpr std::uint64_t kMostUnpackedRatio = 256;
inline constexpr std::uint64_t kSpareUnpackedBytes = std::uint64_t{1} << 30;

/// What a gzip or ZIP file of that size may unpack to.
constexpr std::uint64_t most_unpacked_bytes(std::uint64_t packed_bytes) {
  return kSpareUnpackedBytes + kMostUnpackedRatio * packed_bytes;
}

}  // namespace emmex::formats
