#include <cufft.h>

#include <complex>
#include <numbers>

#include "suites/gpu/simulator/operands.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are cuFFT's names.
namespace {

constexpr std::size_t kWorkspaceBytes = 300;

struct Transform {
  Layout layout;
  CUstream stream = nullptr;
  void* workspace = nullptr;
};

std::deque<Transform>& transforms() {
  static auto* const all = new std::deque<Transform>;
  return *all;
}

cufftResult transform(cufftHandle plan, DType dtype, const void* source, const void* target,
                      int direction) {
  const Call call("cufftExec");
  const Transform p = transforms().at(plan);
  const Operand input = {p.layout, source};
  const Operand output = {p.layout, target};
  if (dtype != p.layout.dtype() || !input.is_aligned(2 * size_of(dtype)) ||
      !output.is_aligned(2 * size_of(dtype)))
    return CUFFT_INVALID_VALUE;
  launch(p.stream, [=, device = p.stream->device] {
    use_workspace(device, p.workspace, kWorkspaceBytes, kWorkspaceBytes);
    const Cells x = input.read(device);
    const std::size_t length = p.layout.shape()[1];
    Cells y;
    for (std::size_t i = 0; i < x.size() / 2; ++i) {
      std::complex<double> total;
      for (std::size_t k = 0, at = i / length * length; k < length; ++k, ++at) {
        const auto turns = static_cast<double>(k * i % length) / static_cast<double>(length);
        total += std::complex(x[2 * at], x[2 * at + 1]) *
                 std::polar(1.0, direction * 2 * std::numbers::pi * turns);
      }
      y.insert(y.end(), {total.real(), total.imag()});
    }
    output.write(device, y);
  });
  return CUFFT_SUCCESS;
}

}  // namespace

cufftResult cufftCreate(cufftHandle* plan) {
  *plan = static_cast<int>(transforms().size());
  transforms().emplace_back();
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan) {
  transforms().at(plan) = {};
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle /*plan*/, int allocates) {
  return allocates == 0 ? CUFFT_SUCCESS : CUFFT_NOT_SUPPORTED;
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long* lengths, long long* inner,
                                long long, long long, long long* outer, long long, long long,
                                cufftType type, long long count, size_t* workspace_bytes) {
  if (rank != 1 || inner != nullptr || outer != nullptr || count < 1 || lengths[0] < 1)
    return CUFFT_INVALID_SIZE;
  transforms().at(plan).layout = Layout::row_major(
      {type == CUFFT_Z2Z ? DType::kFloat64 : DType::kFloat32, {count, lengths[0], 2}});
  *workspace_bytes = kWorkspaceBytes;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  transforms().at(plan).stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void* workspace) {
  transforms().at(plan).workspace = workspace;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* source, cufftComplex* target,
                         int direction) {
  return transform(plan, DType::kFloat32, source, target, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* source, cufftDoubleComplex* target,
                         int direction) {
  return transform(plan, DType::kFloat64, source, target, direction);
}
// NOLINTEND(readability-identifier-naming)
