#pragma once

// What the parts of the simulated cuDNN share.

#include <cudnn.h>

#include "suites/gpu/simulator/operands.h"

// NOLINTBEGIN(readability-identifier-naming): cudnn.h declares these.
struct cudnnContext {
  int device;
  CUstream stream = nullptr;
};

struct cudnnTensorStruct {
  emmex::backend::Layout layout;
};
// NOLINTEND(readability-identifier-naming)

namespace emmex::simulator {

inline constexpr std::size_t kCudnnWorkspaceBytes = 1000;

DType dtype_of(cudnnDataType_t type);
/// Checks the alignment that cuDNN's fastest kernels need.
Operand aligned(const Layout& layout, const void* address);
/// Has the work run on the handle's stream, and gives it the device.
cudnnStatus_t launch(cudnnHandle_t handle, std::function<void(int device)> work);

template <class T>
cudnnStatus_t give(T* place, std::type_identity_t<T> value) {
  *place = std::move(value);
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t destroy(T* descriptor) {
  delete descriptor;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace emmex::simulator
