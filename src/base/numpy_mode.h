#pragma once

// MXNet's switch between its own shapes, in which 0 is an unknown size and () an unknown rank, and
// NumPy's, in which arrays may be empty or scalar.

#include "emmex/dtype.h"
#include "emmex/shape.h"

namespace emmex {

/// The numbers are MXNet's.
enum class NumpyShapes { kOff = 0, kThisThread = 1, kAllThreads = 2 };

NumpyShapes numpy_shapes();
inline bool has_numpy_shapes() { return numpy_shapes() != NumpyShapes::kOff; }
void set_numpy_shapes(NumpyShapes mode);

/// Gives a thread of ours the mode of the one that it works for.
class NumpyShapeScope {
 public:
  explicit NumpyShapeScope(bool is_on);
  NumpyShapeScope(const NumpyShapeScope&) = delete;
  NumpyShapeScope& operator=(const NumpyShapeScope&) = delete;
  ~NumpyShapeScope();

 private:
  bool was_on_;
};

/// The floating-point dtype of `mx.np` results that nothing else decides: float32, or NumPy's
/// float64.
DType default_dtype();
void set_default_dtype(DType dtype);

// Between the current mode's spelling of a partly unknown shape and ours, which is NumPy mode's.
Shape from_frontend(Shape shape);
Shape to_frontend(Shape shape);

}  // namespace emmex
