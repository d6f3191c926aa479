#pragma once

// MXNet's switch between its own shapes, in which 0 is an unknown extent and () an unknown rank,
// and NumPy's, in which arrays may be empty or scalar.

#include "emmex/shape.h"

namespace emmex {

/// The numbers are MXNet's.
enum class NumpyShapes { kOff = 0, kThisThread = 1, kAllThreads = 2 };

NumpyShapes numpy_shapes();
inline bool has_numpy_shapes() { return numpy_shapes() != NumpyShapes::kOff; }
void set_numpy_shapes(NumpyShapes mode);

// Between the current mode's spelling of a partly unknown shape and ours, which is NumPy mode's.
Shape from_frontend(Shape shape);
Shape to_frontend(Shape shape);

}  // namespace emmex
