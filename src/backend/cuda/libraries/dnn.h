#pragma once

// What the kernels on cuDNN share.

#include <cudnn.h>

#include "backend/cuda/libraries/kernels.h"

namespace emmex::cuda {

void check(cudnnStatus_t status, const char* call);
/// Like check(), but returns false if cuDNN only has no kernel for the call.
bool is_supported(cudnnStatus_t status, const char* call);

/// The GPU's handle, on that queue's stream, for as long as this lives.
class Cudnn {
 public:
  explicit Cudnn(const Queue& queue);
  cudnnHandle_t handle() const { return handle_; }

 private:
  LibraryCall guard_;
  cudnnHandle_t handle_;
};

template <class T>
std::shared_ptr<T> new_descriptor(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  return owned<T>(destroy, [&](T** made) { check(create(made), "creating a descriptor"); });
}

cudnnDataType_t cudnn_type(DType dtype);
cudnnMathType_t math_type(DType dtype, double multiplications);
std::vector<int> ints_of(const Shape& shape);

/// Whether it is of floats, not empty, and small enough for cuDNN's 32-bit numbers.
bool suits_cudnn(const ir::Type& type);
/// Whether it has from one to three axes, and even padding.
bool suits_cudnn(const ir::Window& window, const Shape& data);

/// cuDNN's windows have two axes or three, so one of a single axis gets a height of 1.
ir::Window with_height(const ir::Window& window);
/// Likewise for (batch, channels, ...), of any rank up to 5.
Shape with_height(const Shape& shape);

using Tensor = std::shared_ptr<cudnnTensorStruct>;

/// Dense, with its channels either second or last.
Tensor image_tensor(const ir::Type& type, bool has_channels_last);
Tensor tensor_of(const Layout& layout);

}  // namespace emmex::cuda
