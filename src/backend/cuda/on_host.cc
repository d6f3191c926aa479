// Any kernel of the CPU, for arrays on a GPU.

#include "backend/cuda/kernel.h"

namespace emmex::cuda {
namespace {

// The bytes from a layout's lowest element to its highest, counted from its first.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

Reach reach_of(const Layout& layout) {
  if (layout.shape().size() == 0) return {};
  const auto element_bytes = static_cast<std::int64_t>(size_of(layout.dtype()));
  Reach reach = {0, element_bytes};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t bytes = (layout.shape()[axis] - 1) * layout.strides[axis] * element_bytes;
    (bytes < 0 ? reach.begin : reach.end) += bytes;
  }
  return reach;
}

class HostRun {
 public:
  std::byte* take(std::size_t size_bytes) {
    return memory_.emplace_back(std::max<std::size_t>(size_bytes, 1)).data();
  }

  void launch(const backend::Kernel& kernel, Pointers inputs, const Pointers& outputs) {
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const std::optional<backend::Packing> packing = kernel.packing(i);
      if (!packing) continue;
      std::byte* const packed = take(packing->size_bytes);
      launch(*packing->kernel, {inputs[i]}, {packed});
      inputs[i] = packed;
    }
    kernel.launch({backend::host_stream(), inputs, outputs, take(kernel.scratch_bytes())});
  }

 private:
  std::vector<engine::Memory> memory_;
};

}  // namespace

KernelPointer on_host(const KernelRequest& request) {
  const KernelPointer kernel =
      backend::cpu_backend().compile({request.primitive, request.inputs, request.outputs});
  const auto launch = [kernel, in = request.inputs, out = request.outputs](const Launch& given) {
    Queue& queue = queue_of(given.stream);
    HostRun run;
    Pointers inputs;
    Pointers outputs;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const auto [begin, end] = reach_of(in[i]);
      std::byte* const copy = run.take(end - begin);
      queue.download(given.inputs[i] + begin, copy, end - begin);
      inputs.push_back(copy - begin);
    }
    for (const Layout& layout : out) outputs.push_back(run.take(layout.type.size_bytes()));
    run.launch(*kernel, inputs, outputs);
    for (std::size_t i = 0; i < out.size(); ++i)
      queue.upload(outputs[i], given.outputs[i], out[i].type.size_bytes());
  };
  return kernel_of({.launch = launch, .needs_host = true});
}

}  // namespace emmex::cuda
