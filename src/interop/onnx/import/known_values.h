#pragma once

// Computes small tensors while a model is traced, so that its arithmetic on shapes stays symbolic.

#include <unordered_map>

#include "array/tracer/tracer.h"

namespace emmex::onnx {

/// A tensor's elements in row-major order. A float is held as its bits, and as float32's if
/// shorter.
using Elements = Dims;

Elements elements_of(const NDArray& array);
double real_of(DType dtype, std::int64_t element);
/// Pins them.
NDArray array_of(const ir::Type& type, const Elements& elements);

class KnownValues {
 public:
  /// The most elements of a tensor here.
  static constexpr std::int64_t kLargest = 64;

  static bool is_small(const Shape& shape) {
    return !shape.is_symbolic() && shape.size() <= kLargest;
  }

  void add(const tracer::Proxy& proxy, Elements elements);
  /// What was added or found before, or null.
  const Elements* find(const tracer::Proxy& proxy) const;

  enum class Need {
    /// Reads no array and adds no guard: the answer only saves work.
    kOptional,
    kRequired,
  };
  /// Null if they depend on a placeholder, on a larger tensor or on a larger primitive.
  const Elements* compute(const tracer::Proxy& proxy, Need need);

 private:
  // The proxy keeps its address from being used again.
  std::unordered_map<const tracer::Proxy::Slot*, std::pair<tracer::Proxy, Elements>> known_;
};

}  // namespace emmex::onnx
