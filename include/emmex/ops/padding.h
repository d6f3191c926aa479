#pragma once

#include <string>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class PadMode { kConstant, kEdge, kReflect };

struct Pad {
  PadMode mode = PadMode::kConstant;
  Shape pad_width{};
  double constant_value = 0;
};
inline constexpr Function<Pad> pad{"Pad"};

enum class NumpyPadMode { kConstant, kEdge, kMaximum, kMinimum, kReflect, kSymmetric };

/// `pad_width` is text, as Python prints it: "((1, 2), (0, 0))".
struct NumpyPad {
  std::string pad_width{};
  NumpyPadMode mode = NumpyPadMode::kConstant;
  double constant_value = 0;
  std::string reflect_type = "even";
};
inline constexpr Function<NumpyPad> numpy_pad{"_npi_pad"};

}  // namespace emmex::op
