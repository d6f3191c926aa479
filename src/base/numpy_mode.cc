#include "base/numpy_mode.h"

#include <array>
#include <atomic>
#include <utility>

#include "base/generation.h"

namespace emmex {
namespace {

// The libraries of 1.9 and 2.0 may share a process, and each has modes of its own.
struct Modes {
  std::atomic<bool> on_all_threads = false;
  std::atomic<DType> dtype = DType::kFloat32;
};

Modes& modes() {
  static constinit std::array<Modes, 2> by_generation;
  return by_generation[follows_mxnet_2() ? 1 : 0];
}

bool& on_this_thread() {
  thread_local std::array<bool, 2> by_generation{};
  return by_generation[follows_mxnet_2() ? 1 : 0];
}

}  // namespace

NumpyShapes numpy_shapes() {
  if (modes().on_all_threads.load(std::memory_order_relaxed)) return NumpyShapes::kAllThreads;
  return on_this_thread() ? NumpyShapes::kThisThread : NumpyShapes::kOff;
}

void set_numpy_shapes(NumpyShapes mode) {
  on_this_thread() = mode != NumpyShapes::kOff;
  if (mode != NumpyShapes::kThisThread) modes().on_all_threads = mode == NumpyShapes::kAllThreads;
}

NumpyShapeScope::NumpyShapeScope(bool is_on) : was_on_(std::exchange(on_this_thread(), is_on)) {}
NumpyShapeScope::~NumpyShapeScope() { on_this_thread() = was_on_; }

DType default_dtype() { return modes().dtype.load(std::memory_order_relaxed); }
void set_default_dtype(DType dtype) { modes().dtype = dtype; }

Shape from_frontend(Shape shape) {
  const std::int64_t least = has_numpy_shapes() ? 0 : 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < least) shape[axis] = kUnknownDimension;
  }
  return shape.rank() < least ? Shape::unknown() : shape;
}

Shape to_frontend(Shape shape) {
  if (has_numpy_shapes()) return shape;
  Shape spelt;
  for (const std::int64_t dimension : shape) spelt.push_back(dimension < 0 ? 0 : dimension);
  return spelt;
}

}  // namespace emmex
