// cuBLASLt. It offers no kernel for an odd address of a 16-bit matrix, as the real one may not.

#include <cublasLt.h>

#include <bit>
#include <cstring>
#include <map>

#include "ir/math.h"
#include "suites/gpu/simulator/operands.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are cuBLASLt's names.
struct cublasLtContext {
  int device;
};

namespace {

// Any descriptor. Each attribute has the size that cublasLt.h gives it.
struct Attributes {
  std::map<int, std::int64_t> values;
  Layout matrix{};

  std::int64_t at(int name, std::int64_t fallback = 0) const {
    return values.contains(name) ? values.at(name) : fallback;
  }
};

constexpr int kComputeType = -1;
constexpr std::size_t kNeededWorkspaceBytes = 4096;

Attributes& attributes_of(void* descriptor) { return *static_cast<Attributes*>(descriptor); }

template <class Handle>
cublasStatus_t create(Handle* handle, Attributes attributes) {
  *handle = reinterpret_cast<Handle>(new Attributes(std::move(attributes)));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(void* descriptor) {
  delete &attributes_of(descriptor);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(void* descriptor, int name, const void* value, std::size_t size_bytes,
                   bool is_wide) {
  if (size_bytes != (is_wide ? 8 : 4)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(attributes_of(descriptor).values[name] = 0), value, size_bytes);
  return CUBLAS_STATUS_SUCCESS;
}

Operand matrices_at(const void* address, cublasLtMatrixLayout_t layout) {
  const Attributes& given = attributes_of(layout);
  const Shape shape =
      given.matrix.shape().with_inserted(0, given.at(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1));
  return {{{given.matrix.dtype(), shape},
           given.matrix.strides.with_inserted(
               0, given.at(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET))},
          address};
}

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) {
  return "the simulation refuses it";
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy(operation);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t wishes) {
  return destroy(wishes);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* wishes) {
  return create(wishes, {});
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext{current_device()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  const Shape shape = {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns)};
  if (shape.size() == 0 || leading < shape[0]) return CUBLAS_STATUS_INVALID_VALUE;
  const std::map<cudaDataType, DType> dtypes = {{CUDA_R_16F, DType::kFloat16},
                                                {CUDA_R_16BF, DType::kBfloat16},
                                                {CUDA_R_32F, DType::kFloat32},
                                                {CUDA_R_64F, DType::kFloat64}};
  return create(layout, {{}, {{dtypes.at(type), shape}, {1, leading}}});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  if (scale != (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F))
    return CUBLAS_STATUS_INVALID_VALUE;
  return create(operation, {{{kComputeType, compute}}});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t size_bytes) {
  return set(layout, name, value, size_bytes, name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size_bytes) {
  return set(operation, name, value, size_bytes, name == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t wishes,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t size_bytes) {
  return set(wishes, name, value, size_bytes, name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

// The algorithm holds the alignment that it counts on.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*operation*/, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t wishes, int /*wanted*/, cublasLtMatmulHeuristicResult_t* results,
    int* count) {
  results[0] = {};
  results[0].algo.data[0] =
      attributes_of(wishes).at(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256);
  *count = 1;
  return results[0].algo.data[0] < 4 ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const Call call(__func__);
  require(handle->device == current_device(), "a handle is the context's");
  const Attributes options = attributes_of(operation);
  const Operand result = matrices_at(d, d_layout);
  const DType dtype = result.layout.dtype();
  const double scale = factor_at(alpha, dtype);
  const double kept = factor_at(beta, dtype);
  const bool has_bias = options.at(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS;
  std::vector<Operand> inputs = {matrices_at(a, a_layout), matrices_at(b, b_layout)};
  if (kept != 0) inputs.push_back(matrices_at(c, c_layout));
  if (has_bias) {
    inputs.push_back({Layout::row_major({dtype, {1, result.layout.shape()[1], 1}}),
                      std::bit_cast<const void*>(options.at(CUBLASLT_MATMUL_DESC_BIAS_POINTER))});
  }
  for (const Operand& operand : inputs)
    require(operand.is_aligned(algorithm->data[0]) && result.is_aligned(algorithm->data[0]),
            "matrices are aligned");
  const auto product = [=](const ir::Values& in) {
    const auto turned = [&](int i, int name) {
      return options.at(name) == CUBLAS_OP_T ? ir::swap_last_axes(in[i]) : in[i];
    };
    ir::Value y =
        ir::matmul(turned(0, CUBLASLT_MATMUL_DESC_TRANSA), turned(1, CUBLASLT_MATMUL_DESC_TRANSB)) *
        scale;
    if (kept != 0) y = y + in[2] * kept;
    return ir::Values{has_bias ? y + in.back() : y};
  };
  launch(stream, [=, device = handle->device] {
    use_workspace(device, workspace, workspace_bytes, kNeededWorkspaceBytes);
    compute(device, inputs, {result}, product,
            options.at(kComputeType) == CUBLAS_COMPUTE_32F_FAST_TF32);
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
