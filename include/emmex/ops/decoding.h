#pragma once

// Operators that decode image files.

#include <cstdint>
#include <string>

#include "emmex/function.h"

namespace emmex::op {

struct Decoding {
  /// Only for imread.
  std::string filename{};
  std::int64_t flag = 1;
  bool to_rgb = true;
};
/// Decodes a JPEG, PNG, BMP, TIFF or WebP file, with the channels last. Inputs: buf.
inline constexpr Function<Decoding> imdecode{"_cvimdecode"};
/// Reads a JPEG, PNG, BMP, TIFF or WebP file, with the channels last. Inputs: none.
inline constexpr Function<Decoding> imread{"_cvimread"};

}  // namespace emmex::op
