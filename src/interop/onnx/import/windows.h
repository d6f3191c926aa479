#pragma once

#include "interop/onnx/import/step.h"

namespace emmex::onnx {

/// By the node's attributes; the bias may be no value.
Value convolved(Step& s, Value x, Value weight, Value bias);

}  // namespace emmex::onnx
