#pragma once

// Building blocks of the CUDA back end's kernels: launches, scratch memory and the CPU fallback.

#include <functional>

#include "backend/backend.h"
#include "backend/cuda/gpu.h"
#include "engine/memory.h"

namespace emmex::cuda {

using backend::KernelRequest;
using backend::Launch;
using backend::Layout;
using engine::Stream;
using KernelPointer = std::shared_ptr<const backend::Kernel>;
using Layouts = std::vector<Layout>;
using Pointers = std::vector<std::byte*>;

/// Launches one generated kernel. The pointers are in the order in which its Writer added the
/// arrays.
using Pass = std::function<void(Stream&, const Pointers&)>;

/// Divides a kernel's scratch memory into parts that are aligned for any library.
class Scratch {
 public:
  /// Returns the part's offset.
  std::size_t add(std::size_t size_bytes);
  std::size_t size_bytes() const { return size_bytes_; }

 private:
  std::size_t size_bytes_ = 0;
};

/// The parts of a backend::Kernel, for kernel_of().
struct KernelSpec {
  std::function<void(const Launch&)> launch;
  Scratch scratch{};
  std::function<bool(int output, int input)> may_overwrite{};
  bool needs_host = false;
  /// For the second input.
  std::optional<backend::Packing> packing{};
};

KernelPointer kernel_of(KernelSpec spec);
/// A kernel that calls the Pass with the inputs and then the outputs.
KernelPointer kernel_of(Pass pass);
/// The inputs and then the outputs.
Pointers operands_of(const Launch& launch);

/// Runs a kernel of the CPU on copies of the operands.
KernelPointer on_host(const KernelRequest& request);

/// Launches a library's call on dense operands. Libraries need them at multiples of 16 bytes, which
/// a view may miss; that one goes through a temporary.
void with_aligned(const Launch& launch, const std::vector<std::size_t>& sizes_bytes,
                  FunctionRef<void(const Pointers& operands)> call);
/// The sizes in bytes of the inputs and then the outputs.
std::vector<std::size_t> sizes_of(const KernelRequest& request);

using backend::is_one_of;

inline bool is_short_float(DType dtype) { return is_floating(dtype) && size_of(dtype) == 2; }
/// What sums of that dtype are kept in.
inline DType accumulator_of(DType dtype) { return is_short_float(dtype) ? DType::kFloat32 : dtype; }
/// The order in which a Layout with that axis innermost is dense.
ir::Axes with_innermost(int rank, int axis);

}  // namespace emmex::cuda
