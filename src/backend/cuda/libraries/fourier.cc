// The FFT, on cuFFT.

#include <cufft.h>

#include "backend/cuda/libraries/kernels.h"

namespace emmex::cuda {
namespace {

void check(cufftResult result, const char* call) {
  if (result != CUFFT_SUCCESS)
    fail("cuFFT: {} failed with error {}", call, static_cast<int>(result));
}

class Transform {
 public:
  explicit Transform(Gpu& gpu) : gpu_(gpu) { check(cufftCreate(&plan_), "cufftCreate"); }
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;
  // The plan has tables on the GPU.
  ~Transform() {
    ignoring_errors([&] {
      gpu_.compute().synchronize();
      const LibraryCall guard(gpu_.handle());
      cufftDestroy(plan_);
    });
  }

  cufftHandle plan() const { return plan_; }

 private:
  Gpu& gpu_;
  cufftHandle plan_ = 0;
};

}  // namespace

KernelPointer fft_kernel(Gpu& gpu, const ir::Fft& p, const KernelRequest& request) {
  const Shape& shape = request.inputs[0].shape();
  const bool is_double = request.inputs[0].dtype() == DType::kFloat64;
  const LibraryCall guard(gpu.handle());
  const auto transform = std::make_shared<const Transform>(gpu);
  check(cufftSetAutoAllocation(transform->plan(), 0), "cufftSetAutoAllocation");
  long long length = shape[1];
  std::size_t workspace_bytes = 0;
  check(cufftMakePlanMany64(transform->plan(), 1, &length, nullptr, 1, length, nullptr, 1, length,
                            is_double ? CUFFT_Z2Z : CUFFT_C2C, shape[0], &workspace_bytes),
        "cufftMakePlanMany64");
  Scratch scratch;
  scratch.add(std::max<std::size_t>(workspace_bytes, 1));
  const int direction = p.is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  const auto launch = [=, sizes = sizes_of(request)](const Launch& given) {
    with_aligned(given, sizes, [&](const Pointers& at) {
      const Queue& queue = queue_of(given.stream);
      const LibraryCall launching(queue.gpu().handle());
      const cufftHandle plan = transform->plan();
      check(cufftSetStream(plan, queue.handle()), "cufftSetStream");
      check(cufftSetWorkArea(plan, given.scratch), "cufftSetWorkArea");
      check(is_double ? cufftExecZ2Z(plan, reinterpret_cast<cufftDoubleComplex*>(at[0]),
                                     reinterpret_cast<cufftDoubleComplex*>(at[1]), direction)
                      : cufftExecC2C(plan, reinterpret_cast<cufftComplex*>(at[0]),
                                     reinterpret_cast<cufftComplex*>(at[1]), direction),
            "the transform");
    });
  };
  return kernel_of({launch, scratch});
}

}  // namespace emmex::cuda
