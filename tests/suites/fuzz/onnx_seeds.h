#pragma once

#include "suites/fuzz/target.h"

namespace emmex::fuzz {

/// A small model for each kind of operator. One reads "weights.bin" in its folder.
Texts onnx_seeds();

}  // namespace emmex::fuzz
