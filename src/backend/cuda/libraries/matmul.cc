// MatMul on cuBLASLt. Its matrices are column-major, so it computes the transposed result from the
// transposed operands in the other order.

#include <cublasLt.h>

#include <algorithm>
#include <limits>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/kernels.h"
#include "ir/build.h"

namespace emmex::cuda {
namespace {

constexpr std::int64_t kLargestDimension = std::numeric_limits<int>::max();
// More alignment brings no other kernels.
constexpr std::uint32_t kFullAlignmentBytes = 16;
// What NVIDIA recommends for Hopper, and what serves a GEMM too small to be split up.
constexpr std::size_t kLargeWorkspaceBytes = std::size_t{32} << 20;
constexpr std::size_t kSmallWorkspaceBytes = std::size_t{64} << 10;
constexpr double kLargeMultiplications = 1 << 24;

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuBLASLt: {} failed: {}", call, cublasLtGetStatusString(status));
}

cudaDataType_t data_type(DType dtype) {
  if (is_short_float(dtype)) return dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == DType::kFloat64 ? CUDA_R_64F : CUDA_R_32F;
}

// Matrices as they lie in memory, seen as column-major.
struct Matrices {
  bool is_transposed;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
  std::int64_t count;
  std::int64_t step;
};

// None if cuBLASLt can't express the strides.
std::optional<Matrices> matrices_of(const Layout& layout) {
  const int rank = layout.rank();
  const Space batch({layout}, ir::axis_range(0, rank - 2));
  if (batch.dimensions.rank() > 1 || batch.strides[0][0] < 0 ||
      batch.dimensions[0] > kLargestDimension)
    return std::nullopt;
  for (const bool is_transposed : {false, true}) {
    const int inner = rank - (is_transposed ? 2 : 1);
    const int outer = rank - (is_transposed ? 1 : 2);
    const std::int64_t rows = layout.shape()[inner];
    const std::int64_t columns = layout.shape()[outer];
    const std::int64_t leading = columns == 1 ? rows : layout.strides[outer];
    if ((rows == 1 || layout.strides[inner] == 1) && leading >= rows &&
        std::max(leading, columns) <= kLargestDimension)
      return Matrices{is_transposed,      rows, columns, leading, batch.dimensions[0],
                      batch.strides[0][0]};
  }
  return std::nullopt;
}

std::shared_ptr<cublasLtMatrixLayoutOpaque_t> described(const Matrices& matrices, DType dtype) {
  auto layout = owned<cublasLtMatrixLayoutOpaque_t>(cublasLtMatrixLayoutDestroy, [&](auto** made) {
    check(cublasLtMatrixLayoutCreate(made, data_type(dtype), matrices.rows, matrices.columns,
                                     matrices.leading),
          "cublasLtMatrixLayoutCreate");
  });
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof(value)),
          "cublasLtMatrixLayoutSetAttribute");
  };
  if (matrices.count > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(matrices.count));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.step);
  }
  return layout;
}

double multiplications_of(const KernelRequest& request) {
  return static_cast<double>(request.outputs[0].shape().size()) *
         static_cast<double>(request.inputs[0].shape().back());
}

// One GEMM with the bias and the residual of `addends`, which has no activation.
class Gemm {
 public:
  Gemm(const KernelRequest& request, ir::Epilogue addends, std::size_t workspace_bytes)
      : dtype_(request.outputs[0].dtype()), addends_(addends), workspace_bytes_(workspace_bytes) {
    const Matrices first = matrices_of(request.inputs[1]).value();
    const Matrices second = matrices_of(request.inputs[0]).value();
    first_ = described(first, dtype_);
    second_ = described(second, dtype_);
    result_ = described(matrices_of(request.outputs[0]).value(), dtype_);
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
    if (dtype_ == DType::kFloat64) compute = CUBLAS_COMPUTE_64F;
    if (dtype_ == DType::kFloat32 && std::get<ir::MatMul>(request.primitive).allows_tf32 &&
        uses_tf32(multiplications_of(request)))
      compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    operation_ = owned<cublasLtMatmulDescOpaque_t>(cublasLtMatmulDescDestroy, [&](auto** made) {
      check(cublasLtMatmulDescCreate(made, compute, data_type(accumulator_of(dtype_))),
            "cublasLtMatmulDescCreate");
    });
    set(CUBLASLT_MATMUL_DESC_TRANSA, first.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, second.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (addends.bias) set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  }

  /// False, with nothing done, if cuBLASLt has no kernel for operands at these addresses.
  bool run(const Launch& launch) {
    const Queue& queue = queue_of(launch.stream);
    const LibraryCall guard(queue.gpu().handle());
    auto* const handle = handle_for<cublasLtHandle_t>(
        queue.gpu(), [](auto* made) { check(cublasLtCreate(made), "cublasLtCreate"); });
    std::uint32_t alignment = kFullAlignmentBytes;
    for (const std::byte* operand : operands_of(launch)) {
      while (!is_aligned(operand, alignment)) alignment /= 2;
    }
    if (addends_.bias) {
      // The heuristics look at the bias's own address, and their choice is kept for later ones.
      if (alignment < kFullAlignmentBytes) return false;
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, launch.inputs[2]);
    }
    if (!algorithms_.contains(alignment)) algorithms_[alignment] = choose(handle, alignment);
    const std::optional<cublasLtMatmulAlgo_t>& algorithm = algorithms_[alignment];
    if (!algorithm) return false;
    const AlphaBeta factors(dtype_);
    check(cublasLtMatmul(handle, operation_.get(), factors.alpha(), launch.inputs[1], first_.get(),
                         launch.inputs[0], second_.get(),
                         addends_.residual ? factors.alpha() : factors.zero(),
                         addends_.residual ? launch.inputs.back() : launch.outputs[0],
                         result_.get(), launch.outputs[0], result_.get(), &*algorithm,
                         launch.scratch, workspace_bytes_, queue.handle()),
          "cublasLtMatmul");
    return true;
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    check(cublasLtMatmulDescSetAttribute(operation_.get(), name, static_cast<const void*>(&value),
                                         sizeof(T)),
          "cublasLtMatmulDescSetAttribute");
  }

  std::optional<cublasLtMatmulAlgo_t> choose(cublasLtHandle_t handle, std::uint32_t alignment) {
    const auto preferences =
        owned<cublasLtMatmulPreferenceOpaque_t>(cublasLtMatmulPreferenceDestroy, [](auto** made) {
          check(cublasLtMatmulPreferenceCreate(made), "cublasLtMatmulPreferenceCreate");
        });
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preferences.get(), name, &value, sizeof(value)),
            "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes_});
    // The other ways to split a sum add its parts in 16 bits, or in no fixed order.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(name, alignment);
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, operation_.get(), first_.get(), second_.get(), result_.get(), result_.get(),
        preferences.get(), 1, &best, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return std::nullopt;
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    return count > 0 && best.state == CUBLAS_STATUS_SUCCESS ? std::optional(best.algo)
                                                            : std::nullopt;
  }

  DType dtype_;
  ir::Epilogue addends_;
  std::size_t workspace_bytes_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> first_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> second_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> result_;
  // By the operands' alignment.
  std::map<std::uint32_t, std::optional<cublasLtMatmulAlgo_t>> algorithms_;
};

}  // namespace

LayoutChoice matmul_layouts(const ir::Node& node, std::span<const Layout> inputs) {
  LayoutChoice choice = {.output = ir::all_axes(node.output().rank())};
  if (!is_floating(node.output().dtype())) return choice;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool suits = i < 2 && matrices_of(inputs[i]);
    choice.inputs.push_back(suits ? std::nullopt : std::optional(ir::all_axes(inputs[i].rank())));
  }
  return choice;
}

// cuBLASLt's own ReLU may lose a NaN and its GELU is an approximation, so activations are ours.
KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request) {
  const Layout& result = request.outputs[0];
  const double multiplications = multiplications_of(request);
  const bool suits = is_floating(result.dtype()) && multiplications > 0 && matrices_of(result) &&
                     matrices_of(request.inputs[0]) && matrices_of(request.inputs[1]);
  Scratch scratch;
  std::shared_ptr<Gemm> with_addends;
  std::shared_ptr<Gemm> alone;
  if (suits) {
    scratch.add(multiplications < kLargeMultiplications ? kSmallWorkspaceBytes
                                                        : kLargeWorkspaceBytes);
    alone = std::make_shared<Gemm>(request, ir::Epilogue{}, scratch.size_bytes());
    if (p.epilogue.bias || p.epilogue.residual)
      with_addends = std::make_shared<Gemm>(request, p.epilogue, scratch.size_bytes());
  }
  const int columns = result.rank() - 1;
  const auto launch = [=, generated = matmul_pass(request),
                       activate =
                           epilogue_pass({.activation = p.epilogue.activation}, columns, request),
                       finish = epilogue_pass(p.epilogue, columns, request)](const Launch& given) {
    if (with_addends != nullptr && with_addends->run(given)) return activate(given);
    if (alone == nullptr || !alone->run(given))
      generated(given.stream, {given.inputs[0], given.inputs[1], given.outputs[0]});
    finish(given);
  };
  return kernel_of({launch, scratch});
}

}  // namespace emmex::cuda
