#include "backend/cuda/kernel.h"

#include <algorithm>

#include "ir/build.h"

namespace emmex::cuda {
namespace {

// cuBLASLt asks this of a workspace.
constexpr std::size_t kScratchAlignmentBytes = 256;
constexpr std::size_t kOperandAlignmentBytes = 16;

class SpecKernel final : public backend::Kernel {
 public:
  explicit SpecKernel(KernelSpec spec) : spec_(std::move(spec)) {}

  void launch(const Launch& launch) const override {
    const std::size_t gap_bytes = -address_of(launch.scratch) % kScratchAlignmentBytes;
    spec_.launch({launch.stream, launch.inputs, launch.outputs,
                  scratch_bytes() == 0 ? nullptr : launch.scratch + gap_bytes});
  }

  std::size_t scratch_bytes() const override {
    const std::size_t needed = spec_.scratch.size_bytes();
    return needed == 0 ? 0 : needed + kScratchAlignmentBytes;
  }

  bool may_overwrite(int output, int input) const override {
    return spec_.may_overwrite && spec_.may_overwrite(output, input);
  }

  std::optional<backend::Packing> packing(int input) const override {
    return input == 1 ? spec_.packing : std::nullopt;
  }

  bool needs_host() const override { return spec_.needs_host; }

 private:
  KernelSpec spec_;
};

// The rest runs any CPU kernel for arrays on a GPU.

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

std::size_t Scratch::add(std::size_t size_bytes) {
  const std::size_t offset = size_bytes_;
  size_bytes_ += rounded_up(size_bytes, kScratchAlignmentBytes);
  return offset;
}

KernelPointer kernel_of(KernelSpec spec) { return std::make_shared<SpecKernel>(std::move(spec)); }

KernelPointer kernel_of(Pass pass) {
  return kernel_of(KernelSpec{[pass = std::move(pass)](const Launch& launch) {
    pass(launch.stream, operands_of(launch));
  }});
}

Pointers operands_of(const Launch& launch) {
  Pointers operands(launch.inputs.begin(), launch.inputs.end());
  operands.insert(operands.end(), launch.outputs.begin(), launch.outputs.end());
  return operands;
}

void with_aligned(const Launch& launch, const std::vector<std::size_t>& sizes_bytes,
                  FunctionRef<void(const Pointers& operands)> call) {
  const Pointers given = operands_of(launch);
  Pointers aligned = given;
  std::vector<engine::Memory> temporaries;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (is_aligned(given[i], kOperandAlignmentBytes)) continue;
    aligned[i] = temporaries.emplace_back(sizes_bytes[i], queue_of(launch.stream)).data();
    if (i < launch.inputs.size()) launch.stream.copy(given[i], aligned[i], sizes_bytes[i]);
  }
  call(aligned);
  for (std::size_t i = launch.inputs.size(); i < given.size(); ++i) {
    if (aligned[i] != given[i]) launch.stream.copy(aligned[i], given[i], sizes_bytes[i]);
  }
}

std::vector<std::size_t> sizes_of(const KernelRequest& request) {
  std::vector<std::size_t> sizes;
  for (const Layouts* layouts : {&request.inputs, &request.outputs}) {
    for (const Layout& layout : *layouts) sizes.push_back(layout.type.size_bytes());
  }
  return sizes;
}

ir::Axes with_innermost(int rank, int axis) {
  ir::Axes order = ir::other_axes(rank, {axis});
  order.push_back(axis);
  return order;
}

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
