// cuDNN's handles and tensors, convolution and batch normalisation.

#include <algorithm>
#include <map>

#include "ir/math.h"
#include "suites/gpu/simulator/dnn.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are cuDNN's names.
struct cudnnFilterStruct {
  Layout layout;
};

struct cudnnConvolutionStruct {
  ir::Window window;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

Shape shape_of(const int* numbers, int count) {
  return Shape(std::vector<std::int64_t>(numbers, numbers + count));
}

bool is_packed(const Layout& layout) {
  return layout.is_row_major() || layout.is_dense_in(backend::channels_last(layout.rank()));
}

// In all three roles, algorithm 1 sums directly, and 4 transforms its operands.
constexpr int kDirectAlgorithm = 1;

// As cuDNN's own ranking may, it starts with one that can't be used. Only the last is
// deterministic.
template <class Ranked>
cudnnStatus_t rank(int* count, Ranked* ranking) {
  for (int i = 0; const int algorithm : {0, 4, kDirectAlgorithm, kDirectAlgorithm}) {
    ranking[i] = {.algo = static_cast<decltype(Ranked::algo)>(algorithm),
                  .status = i == 0 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS,
                  .determinism = i == 3 ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC};
    ++i;
  }
  return give(count, 4);
}

struct Convolving {
  cudnnHandle_t handle;
  cudnnConvolutionDescriptor_t options;
  cudnnTensorDescriptor_t data;
  cudnnFilterDescriptor_t weight;
  const void* alpha;
  const void* beta;
  int algorithm;
  void* workspace;
  std::size_t workspace_bytes;
};

cudnnStatus_t convolve(const Convolving& given, ir::Conv::Role role,
                       const std::vector<Operand>& inputs, const Operand& result) {
  const DType dtype = result.layout.dtype();
  require(factor_at(given.alpha, dtype) == 1 && factor_at(given.beta, dtype) == 0,
          "results are plain");
  require(given.algorithm == kDirectAlgorithm && is_packed(result.layout),
          "an algorithm and a layout are supported");
  ir::Conv conv = {role, given.options->window, given.options->groups, given.data->layout.shape()};
  conv.window.size = given.weight->layout.shape().axes(2, conv.data_shape.rank());
  const bool as_tf32 = dtype == DType::kFloat32 && given.options->math != CUDNN_FMA_MATH;
  return launch(given.handle, [=](int device) {
    use_workspace(device, given.workspace, given.workspace_bytes, kCudnnWorkspaceBytes);
    compute(
        device, inputs, {result},
        [&](const ir::Values& in) { return ir::Values{ir::apply(conv, in)}; }, as_tf32);
  });
}

}  // namespace

namespace emmex::simulator {

DType dtype_of(cudnnDataType_t type) {
  return std::map<cudnnDataType_t, DType>{{CUDNN_DATA_HALF, DType::kFloat16},
                                          {CUDNN_DATA_BFLOAT16, DType::kBfloat16},
                                          {CUDNN_DATA_FLOAT, DType::kFloat32},
                                          {CUDNN_DATA_DOUBLE, DType::kFloat64}}
      .at(type);
}

Operand aligned(const Layout& layout, const void* address) {
  Operand operand = {layout, address};
  require(operand.is_aligned(16), "cuDNN's operands are aligned");
  return operand;
}

cudnnStatus_t launch(cudnnHandle_t handle, std::function<void(int device)> work) {
  require(handle->device == current_device(), "a handle is the context's");
  launch(handle->stream, [device = handle->device, work = std::move(work)] { work(device); });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace emmex::simulator

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "the simulation refuses it"; }
void cudnnGetLastErrorString(char* message, size_t /*size*/) { *message = '\0'; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return give(handle, new cudnnContext{current_device()});
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return give(&handle->stream, stream);
}
cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) {
  return give(stream, handle->stream);
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* made) {
  return give(made, new cudnnTensorStruct);
}
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* made) {
  return give(made, new cudnnFilterStruct);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* made) {
  return give(made, new cudnnConvolutionStruct);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t spent) { return destroy(spent); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t spent) { return destroy(spent); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t spent) {
  return destroy(spent);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int* dimensions, const int* strides) {
  const Layout layout = {{dtype_of(type), shape_of(dimensions, rank)}, shape_of(strides, rank)};
  if (rank < 3 || std::ranges::min(layout.shape()) < 1 || std::ranges::min(layout.strides) < 1)
    return CUDNN_STATUS_BAD_PARAM;
  return give(&tensor->layout, layout);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank,
                                         const int* dimensions) {
  const ir::Axes order =
      format == CUDNN_TENSOR_NHWC ? backend::channels_last(rank) : ir::all_axes(rank);
  return give(&filter->layout, Layout::dense({dtype_of(type), shape_of(dimensions, rank)}, order));
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t options, int rank,
                                              const int* padding, const int* stride,
                                              const int* dilation, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t sums) {
  if (rank < 2 || rank > 3 || mode != CUDNN_CROSS_CORRELATION || size_of(dtype_of(sums)) < 4)
    return CUDNN_STATUS_NOT_SUPPORTED;
  return give(&options->window, {{},
                                 shape_of(stride, rank),
                                 shape_of(dilation, rank),
                                 shape_of(padding, rank),
                                 shape_of(padding, rank)});
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t options, int groups) {
  return give(&options->groups, groups);
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t options,
                                          cudnnMathType_t math) {
  return give(&options->math, math);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, cudnnTensorDescriptor_t,
                                                     cudnnFilterDescriptor_t,
                                                     cudnnConvolutionDescriptor_t,
                                                     cudnnTensorDescriptor_t, int, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* ranking) {
  return rank(count, ranking);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, int, int* count, cudnnConvolutionBwdDataAlgoPerf_t* ranking) {
  return rank(count, ranking);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnFilterDescriptor_t, int, int* count, cudnnConvolutionBwdFilterAlgoPerf_t* ranking) {
  return rank(count, ranking);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t, size_t* size_bytes) {
  return give(size_bytes, kCudnnWorkspaceBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, cudnnConvolutionBwdDataAlgo_t, size_t* size_bytes) {
  return give(size_bytes, kCudnnWorkspaceBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnFilterDescriptor_t, cudnnConvolutionBwdFilterAlgo_t, size_t* size_bytes) {
  return give(size_bytes, kCudnnWorkspaceBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t data, const void* x,
                                      cudnnFilterDescriptor_t weight, const void* w,
                                      cudnnConvolutionDescriptor_t options,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_bytes, const void* beta,
                                      cudnnTensorDescriptor_t result, void* y) {
  const Call call(__func__);
  return convolve(
      {handle, options, data, weight, alpha, beta, algorithm, workspace, workspace_bytes},
      ir::Conv::Role::kForward, {aligned(data->layout, x), aligned(weight->layout, w)},
      aligned(result->layout, y));
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t weight, const void* w,
                                           cudnnTensorDescriptor_t result, const void* dy,
                                           cudnnConvolutionDescriptor_t options,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_bytes, const void* beta,
                                           cudnnTensorDescriptor_t data, void* dx) {
  const Call call(__func__);
  return convolve(
      {handle, options, data, weight, alpha, beta, algorithm, workspace, workspace_bytes},
      ir::Conv::Role::kDataGradient, {aligned(result->layout, dy), aligned(weight->layout, w)},
      aligned(data->layout, dx));
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t data, const void* x,
    cudnnTensorDescriptor_t result, const void* dy, cudnnConvolutionDescriptor_t options,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t workspace_bytes,
    const void* beta, cudnnFilterDescriptor_t weight, void* dw) {
  const Call call(__func__);
  return convolve(
      {handle, options, data, weight, alpha, beta, algorithm, workspace, workspace_bytes},
      ir::Conv::Role::kWeightGradient, {aligned(data->layout, x), aligned(result->layout, dy)},
      aligned(weight->layout, dw));
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* /*alpha*/, const void* /*beta*/,
    cudnnTensorDescriptor_t data, const void* x, cudnnTensorDescriptor_t result, void* y,
    cudnnTensorDescriptor_t channels, const void* scale, const void* shift, double share,
    void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse) {
  const Call call(__func__);
  if (mode != CUDNN_BATCHNORM_SPATIAL || data->layout.rank() < 4) return CUDNN_STATUS_BAD_PARAM;
  const auto vector_at = [&](const void* address) { return aligned(channels->layout, address); };
  const std::vector inputs = {aligned(data->layout, x), vector_at(scale), vector_at(shift),
                              vector_at(running_mean), vector_at(running_variance)};
  const std::vector outputs = {aligned(result->layout, y), inputs[3], inputs[4],
                               vector_at(saved_mean), vector_at(saved_inverse)};
  const auto normalize = [=](const ir::Values& in) {
    const ir::Axes axes = ir::other_axes(in[0].rank(), {1});
    const auto count = static_cast<double>(in[0].shape().without(1).size());
    const ir::Value mean = ir::mean(in[0], axes);
    const ir::Value variance = ir::mean(square(in[0] - mean), axes);
    const ir::Value inverse = 1 / sqrt(variance + epsilon);
    return ir::Values{(in[0] - mean) * inverse * in[1] + in[2], in[3] * (1 - share) + mean * share,
                      in[4] * (1 - share) + variance * (share * count / (count - 1)), mean,
                      inverse};
  };
  return launch(handle, [=](int device) { compute(device, inputs, outputs, normalize); });
}
// NOLINTEND(readability-identifier-naming)
