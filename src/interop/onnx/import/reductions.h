#pragma once

#include "interop/onnx/import/step.h"

namespace emmex::onnx {

/// LogSoftmax, in which a probability near 1 keeps its relative precision.
Value log_probabilities(Value scores, int axis);

}  // namespace emmex::onnx
