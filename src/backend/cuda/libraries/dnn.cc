#include "backend/cuda/libraries/dnn.h"

#include <limits>

namespace emmex::cuda {

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> details{};
  cudnnGetLastErrorString(details.data(), details.size());
  fail("cuDNN: {} failed: {} {}", call, cudnnGetErrorString(status), details.data());
}

bool is_supported(cudnnStatus_t status, const char* call) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, call);
  return true;
}

Cudnn::Cudnn(const Queue& queue)
    : guard_(queue.gpu().handle()), handle_(handle_for<cudnnHandle_t>(queue.gpu(), [](auto* made) {
        check(cudnnCreate(made), "cudnnCreate");
      })) {
  // Setting it has a price, even to the same stream.
  cudaStream_t present = nullptr;
  check(cudnnGetStream(handle_, &present), "cudnnGetStream");
  if (present != queue.handle()) check(cudnnSetStream(handle_, queue.handle()), "cudnnSetStream");
}

cudnnDataType_t cudnn_type(DType dtype) {
  if (is_short_float(dtype))
    return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

// cuDNN's default allows TF32.
cudnnMathType_t math_type(DType dtype, double multiplications) {
  if (is_short_float(dtype)) return CUDNN_TENSOR_OP_MATH;
  return dtype == DType::kFloat64 || uses_tf32(multiplications) ? CUDNN_DEFAULT_MATH
                                                                : CUDNN_FMA_MATH;
}

std::vector<int> ints_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

bool suits_cudnn(const ir::Type& type) {
  return is_floating(type.dtype) && type.shape.size() > 0 &&
         type.shape.size() <= std::numeric_limits<int>::max();
}

bool pads_evenly(const ir::Window& window, const Shape& data) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t slack = data[axis + 2] + 2 * window.pad_begin[axis] - window.span(axis);
    if (slack < 0 || slack / window.stride[axis] + 1 != window.positions(axis, data[axis + 2]))
      return false;
  }
  return true;
}

bool suits_cudnn(const ir::Window& window, const Shape& data) {
  return window.rank() >= 1 && window.rank() <= 3 && pads_evenly(window, data);
}

ir::Window with_height(const ir::Window& window) {
  if (window.rank() > 1) return window;
  return {window.size.with_inserted(0, 1), window.stride.with_inserted(0, 1),
          window.dilation.with_inserted(0, 1), window.pad_begin.with_inserted(0, 0),
          window.pad_end.with_inserted(0, 0)};
}

Shape with_height(const Shape& shape) {
  return shape.rank() >= 4 ? shape : with_height(shape.with_inserted(2, 1));
}

Tensor image_tensor(const ir::Type& type, bool has_channels_last) {
  const ir::Type full = {type.dtype, with_height(type.shape)};
  return tensor_of(has_channels_last
                       ? Layout::dense(full, backend::channels_last(full.shape.rank()))
                       : Layout::row_major(full));
}

Tensor tensor_of(const Layout& layout) {
  Tensor tensor = new_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  check(cudnnSetTensorNdDescriptor(tensor.get(), cudnn_type(layout.dtype()), layout.rank(),
                                   ints_of(layout.shape()).data(), ints_of(layout.strides).data()),
        "cudnnSetTensorNdDescriptor");
  return tensor;
}

}  // namespace emmex::cuda
