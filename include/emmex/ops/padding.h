#pragma once

// Padding operators.

#include <cstdint>
#include <string>
#include <vector>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class PadMode { kConstant, kEdge, kReflect };

struct Pad {
  PadMode mode = PadMode::kConstant;
  Shape pad_width{};
  double constant_value = 0;
};
/// Extends each axis at both ends.
inline constexpr Function<Pad> pad{"Pad"};

enum class NumpyPadMode { kConstant, kEdge, kMaximum, kMinimum, kReflect, kSymmetric, kWrap };

/// `pad_width` is text, as Python prints it: "((1, 2), (0, 0))".
struct NumpyPad {
  std::string pad_width{};
  NumpyPadMode mode = NumpyPadMode::kConstant;
  double constant_value = 0;
  std::string reflect_type = "even";
};
/// Extends each axis at both ends.
inline constexpr Function<NumpyPad> numpy_pad{"_npi_pad"};

/// Takes an image with the channels last. `type` is OpenCV's code for the border.
struct Border {
  std::int64_t top = 0;
  std::int64_t bot = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
  std::int64_t type = 0;
  double value = 0;
  std::vector<double> values{};
};
/// Puts a border around an image with the channels last. Inputs: src.
inline constexpr Function<Border> copy_make_border{"_cvcopyMakeBorder"};

}  // namespace emmex::op
