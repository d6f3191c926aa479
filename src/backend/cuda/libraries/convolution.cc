// Convolutions on cuDNN. Its heuristics choose each algorithm. Timing them would make the bits
// depend on the load.

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/dnn.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

using enum ir::Conv::Role;

constexpr std::size_t kMostWorkspaceBytes = std::size_t{1} << 30;
// Each algorithm may come with and without tensor cores.
constexpr int kMostAlgorithms = 32;

// Tensor cores take the channels last.
bool has_channels_last(const ir::Conv& p, DType dtype) {
  return p.window.rank() <= 2 &&
         (is_short_float(dtype) || (dtype == DType::kFloat32 && settings().allows_tf32));
}

// Winograd's method and the FFT spread a NaN or an outlier past its window, and don't keep whole
// numbers exact. Our own Winograd kernels check for that, but cuDNN's don't.
bool sums_directly(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
}
bool sums_directly(cudnnConvolutionBwdDataAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
}
bool sums_directly(cudnnConvolutionBwdFilterAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 ||
         algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

class Convolution {
 public:
  Convolution(const ir::Conv& p, const KernelRequest& request)
      : role_(p.role), dtype_(request.outputs[0].dtype()) {
    const ir::Type& weight =
        (p.role == kWeightGradient ? request.outputs[0] : request.inputs[1]).type;
    const ir::Type& result =
        (p.role == kForward ? request.outputs[0] : request.inputs[p.role == kDataGradient ? 0 : 1])
            .type;
    const bool is_last = has_channels_last(p, dtype_);
    data_ = image_tensor({dtype_, p.data_shape}, is_last);
    result_ = image_tensor(result, is_last);
    const std::vector<int> filter = ints_of(with_height(weight.shape));
    check(cudnnSetFilterNdDescriptor(weight_.get(), cudnn_type(dtype_),
                                     is_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                     static_cast<int>(filter.size()), filter.data()),
          "cudnnSetFilterNdDescriptor");
    const ir::Window window = with_height(p.window);
    check(cudnnSetConvolutionNdDescriptor(
              window_.get(), window.rank(), ints_of(window.pad_begin).data(),
              ints_of(window.stride).data(), ints_of(window.dilation).data(),
              CUDNN_CROSS_CORRELATION, cudnn_type(accumulator_of(dtype_))),
          "cudnnSetConvolutionNdDescriptor");
    check(cudnnSetConvolutionGroupCount(window_.get(), static_cast<int>(p.groups)),
          "cudnnSetConvolutionGroupCount");
    const double multiplications = static_cast<double>(result.shape.size()) *
                                   static_cast<double>(weight.shape.without(0).size());
    check(cudnnSetConvolutionMathType(window_.get(), math_type(dtype_, multiplications)),
          "cudnnSetConvolutionMathType");
  }

  /// False if there is none that may be used.
  bool choose_algorithm(Gpu& gpu) {
    const Cudnn cudnn(gpu.compute());
    if (role_ == kForward) {
      return choose(cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize,
                    cudnn.handle(), data_.get(), weight_.get(), window_.get(), result_.get());
    }
    if (role_ == kDataGradient) {
      return choose(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                    cudnnGetConvolutionBackwardDataWorkspaceSize, cudnn.handle(), weight_.get(),
                    result_.get(), window_.get(), data_.get());
    }
    return choose(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                  cudnnGetConvolutionBackwardFilterWorkspaceSize, cudnn.handle(), data_.get(),
                  result_.get(), window_.get(), weight_.get());
  }

  std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Takes the two operands and the result. Returns false if cuDNN refuses the call after all.
  bool run(const Launch& launch, const Pointers& at) const {
    const Cudnn cudnn(queue_of(launch.stream));
    const AlphaBeta factors(dtype_);
    if (role_ == kForward) {
      return is_supported(
          cudnnConvolutionForward(
              cudnn.handle(), factors.alpha(), data_.get(), at[0], weight_.get(), at[1],
              window_.get(), static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), launch.scratch,
              workspace_bytes_, factors.zero(), result_.get(), at[2]),
          "cudnnConvolutionForward");
    }
    if (role_ == kDataGradient) {
      return is_supported(
          cudnnConvolutionBackwardData(
              cudnn.handle(), factors.alpha(), weight_.get(), at[1], result_.get(), at[0],
              window_.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), launch.scratch,
              workspace_bytes_, factors.zero(), data_.get(), at[2]),
          "cudnnConvolutionBackwardData");
    }
    return is_supported(
        cudnnConvolutionBackwardFilter(
            cudnn.handle(), factors.alpha(), data_.get(), at[0], result_.get(), at[1],
            window_.get(), static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), launch.scratch,
            workspace_bytes_, factors.zero(), weight_.get(), at[2]),
        "cudnnConvolutionBackwardFilter");
  }

 private:
  // The ranking may be for another math type than ours, so each candidate is asked for again.
  template <class A, class B, class C, class Ranked, class Algorithm>
  bool choose(cudnnStatus_t (*rank)(cudnnHandle_t, A, B, cudnnConvolutionDescriptor_t, C, int, int*,
                                    Ranked*),
              cudnnStatus_t (*size)(cudnnHandle_t, A, B, cudnnConvolutionDescriptor_t, C, Algorithm,
                                    std::size_t*),
              cudnnHandle_t handle, A first, B second, cudnnConvolutionDescriptor_t window,
              C third) {
    std::array<Ranked, kMostAlgorithms> ranking{};
    int count = 0;
    if (!is_supported(
            rank(handle, first, second, window, third, kMostAlgorithms, &count, ranking.data()),
            "ranking the algorithms of a convolution"))
      return false;
    for (const Ranked& candidate : std::span(ranking).first(count)) {
      const bool varies = candidate.determinism != CUDNN_DETERMINISTIC;
      if (candidate.status != CUDNN_STATUS_SUCCESS || !sums_directly(candidate.algo) ||
          (varies && settings().is_deterministic) ||
          size(handle, first, second, window, third, candidate.algo, &workspace_bytes_) !=
              CUDNN_STATUS_SUCCESS ||
          workspace_bytes_ > kMostWorkspaceBytes)
        continue;
      algorithm_ = candidate.algo;
      return true;
    }
    return false;
  }

  ir::Conv::Role role_;
  DType dtype_;
  Tensor data_;
  Tensor result_;
  std::shared_ptr<cudnnFilterStruct> weight_ =
      new_descriptor(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  std::shared_ptr<cudnnConvolutionStruct> window_ =
      new_descriptor(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  int algorithm_ = 0;
  std::size_t workspace_bytes_ = 0;
};

// Null if cuDNN doesn't take it.
std::shared_ptr<const Convolution> on_cudnn(Gpu& gpu, const ir::Conv& p,
                                            const KernelRequest& request) {
  if (!suits_cudnn(p.window, p.data_shape) || !suits_cudnn(request.inputs[0].type) ||
      !suits_cudnn(request.inputs[1].type) || !suits_cudnn(request.outputs[0].type))
    return nullptr;
  const auto convolution = std::make_shared<Convolution>(p, request);
  return convolution->choose_algorithm(gpu) ? convolution : nullptr;
}

}  // namespace

LayoutChoice conv_layouts(const ir::Node& node) {
  const int rank = node.output().rank();
  const ir::Axes order = has_channels_last(*node.as<ir::Conv>(), node.output().dtype())
                             ? backend::channels_last(rank)
                             : ir::all_axes(rank);
  return {{order, order}, order};
}

KernelPointer conv_kernel(Gpu& gpu, const ir::Conv& p, const KernelRequest& request) {
  const std::shared_ptr<const Convolution> convolution = on_cudnn(gpu, p, request);
  Scratch scratch;
  if (convolution != nullptr) scratch.add(convolution->workspace_bytes());
  const std::vector<std::size_t> sizes = {request.inputs[0].type.size_bytes(),
                                          request.inputs[1].type.size_bytes(),
                                          request.outputs[0].type.size_bytes()};
  const auto launch = [=, generated = conv_pass(p, request),
                       finish = epilogue_pass(p.epilogue, 1, request)](const Launch& given) {
    const Launch without_epilogue = {given.stream, given.inputs.first(2), given.outputs,
                                     given.scratch};
    if (convolution == nullptr) {
      generated(given.stream, operands_of(without_epilogue));
    } else {
      with_aligned(without_epilogue, sizes, [&](const Pointers& operands) {
        if (!convolution->run(without_epilogue, operands)) generated(given.stream, operands);
      });
    }
    finish(given);
  };
  return kernel_of({launch, scratch});
}

}  // namespace emmex::cuda
