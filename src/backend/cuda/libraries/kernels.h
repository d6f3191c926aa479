#pragma once

// The kernels that call NVIDIA's libraries. Each has a generated one to fall back on, unless the
// back end asks first whether the library takes the work.

#include <array>
#include <map>

#include "backend/cuda/kernel.h"

namespace emmex::cuda {

using backend::LayoutChoice;

// matmul.cc, on cuBLASLt

LayoutChoice matmul_layouts(const ir::Node& node, std::span<const Layout> inputs);
KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request);

// convolution.cc and batch_norm.cc, on cuDNN

/// Whether padding each end as much as the beginning yields the same positions.
bool pads_evenly(const ir::Window& window, const Shape& data);
LayoutChoice conv_layouts(const ir::Node& node);
KernelPointer conv_kernel(Gpu& gpu, const ir::Conv& p, const KernelRequest& request);
bool is_batch_norm(const ir::Normalize& p, const ir::Type& data, const Shape& scale,
                   const Shape& shift);
KernelPointer batch_norm_kernel(const ir::Normalize& p, const KernelRequest& request);

// Whole layers, whose operands are all row-major: recurrent.cc and attention.cc on cuDNN, and
// fourier.cc on cuFFT.

/// Whether the library runs that layer on such inputs.
bool takes(const ir::Recurrent& p, const ir::Values& inputs);
bool takes(Gpu& gpu, const ir::Attention& p, const ir::Values& inputs);
KernelPointer recurrent_kernel(Gpu& gpu, const ir::Recurrent& p, const KernelRequest& request);
KernelPointer attention_kernel(Gpu& gpu, const ir::Attention& p, const KernelRequest& request);
KernelPointer fft_kernel(Gpu& gpu, const ir::Fft& p, const KernelRequest& request);

// factorizations.cc, on cuSOLVER

/// Null unless the host kernel is a factorisation that is worth it.
KernelPointer factorization_kernel(const ir::Host& p, const KernelRequest& request);

/// Whether float32 work of that many multiplications may round its operands to TF32.
inline bool uses_tf32(double multiplications) {
  // Less takes no longer than its launch, at any precision.
  constexpr double kFewest = 1 << 22;
  return settings().allows_tf32 && multiplications >= kFewest;
}

/// A library's alpha and beta, which are doubles for float64 and else floats.
class AlphaBeta {
 public:
  explicit AlphaBeta(DType dtype, double alpha = 1)
      : is_double_(dtype == DType::kFloat64),
        doubles_{alpha, 0},
        floats_{static_cast<float>(alpha), 0} {}

  const void* alpha() const { return at(0); }
  const void* zero() const { return at(1); }

 private:
  const void* at(int i) const {
    return is_double_ ? static_cast<const void*>(&doubles_[i]) : &floats_[i];
  }

  bool is_double_;
  std::array<double, 2> doubles_;
  std::array<float, 2> floats_;
};

/// Owns what `create` makes, and frees it with `destroy`.
template <class T, class Status>
std::shared_ptr<T> owned(Status (*destroy)(T*), FunctionRef<void(T**)> create) {
  T* made = nullptr;
  create(&made);
  return {made, destroy};
}

/// A library's handle for that GPU, which lasts as long as the process. It needs a LibraryCall.
template <class Handle>
Handle handle_for(const Gpu& gpu, FunctionRef<void(Handle*)> create) {
  static auto* const handles = new std::map<int, Handle>;
  if (!handles->contains(gpu.id())) {
    Handle made{};
    create(&made);
    handles->emplace(gpu.id(), made);
  }
  return handles->at(gpu.id());
}

}  // namespace emmex::cuda
