// Chooses between channels-last and channels-first for a convolution, and runs a channels-first
// kernel on channels-last operands.

#include <algorithm>

#include "backend/cpu/planar_conv.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

// Whether a convolution or a pooling reads anything that is made of the node's result.
bool feeds_a_window(const ir::Node& node) {
  const std::deque<ir::Node>& nodes = node.graph->nodes();
  std::vector<bool> depends(nodes.size());
  depends[node.id] = true;
  for (auto later = nodes.begin() + node.id + 1; later != nodes.end(); ++later) {
    if (std::ranges::none_of(later->inputs, [&](ir::Value x) { return depends[x.node().id]; }))
      continue;
    if (is_one_of<ir::Conv, ir::LowPrecisionConv, ir::Pool, ir::Unpool>(later->primitive))
      return true;
    depends[later->id] = true;
  }
  return false;
}

// Either layout serves all sizes, so this goes by hints and adds no guard.
bool prefers_channels_first(const ir::Node& node, std::span<const Layout> inputs) {
  const ir::Conv& p = *node.as<ir::Conv>();
  const Shape& result = p.role == Role::kForward
                            ? node.output().shape()
                            : node.inputs[p.role == Role::kDataGradient ? 0 : 1].shape();
  const std::int64_t channels = p.data_shape.dim(1).hint() / p.groups;
  const std::int64_t filters = result.dim(1).hint() / p.groups;
  std::int64_t positions = 1;
  for (int axis = 2; axis < result.rank(); ++axis) positions *= result.dim(axis).hint();
  // Short lines and small images fill the vectors badly.
  if (result.dim(result.rank() - 1).hint() < 12 || positions < 144) return false;
  // So do a few filters with the channels last.
  if (p.groups == 1 && filters <= kMostDirectFilters && !is_pointwise(p.window)) return true;
  const bool is_strided_gradient = p.role == Role::kDataGradient && p.window.stride.size() > 1;
  const bool is_depthwise = p.groups > 1 && channels == 1 && filters == 1;
  if (is_depthwise && is_strided_gradient && p.window.rank() <= 2) return false;
  if (suits_winograd(p, std::min(channels, filters))) return false;
  // With this many channels and taps, oneDNN saves more by needing no im2col than transposes cost.
  if (p.role != Role::kWeightGradient && !is_strided_gradient && p.window.rank() == 3 &&
      p.window.size.size() >= 27 && channels % 16 == 0 && filters % 16 == 0)
    return false;
  // Otherwise it pays only by sparing the transposes before and after, as in eager mode.
  const auto is_first = [](const Layout& x) { return x.is_row_major() || x.is_broadcast(); };
  return is_first(inputs[0]) && (p.role != Role::kWeightGradient || is_first(inputs[1])) &&
         !feeds_a_window(node);
}

class TransposingKernel final : public Kernel {
 public:
  TransposingKernel(const ir::Conv& p, const KernelRequest& request) {
    const ir::Primitive copy = ir::Map{ir::Opcode::kCopy};
    KernelRequest inner = request;
    const auto stage = [&](Layout& layout, bool is_output) {
      if (layout.is_row_major()) return Stage();
      const Layout given = std::exchange(layout, Layout::row_major(layout.type));
      const std::size_t offset_bytes = staged_bytes_;
      staged_bytes_ += rounded_up(layout.shape().size(), kMostLanes) * size_of(layout.dtype());
      return Stage{copy_kernel({copy, {is_output ? layout : given}, {is_output ? given : layout}}),
                   offset_bytes};
    };
    for (Layout& input : inner.inputs) inputs_.push_back(stage(input, false));
    output_ = stage(inner.outputs[0], true);
    kernel_ = planar_conv_kernel(p, inner);
  }

  void launch(const Launch& launch) const override {
    std::byte* const scratch = launch.scratch + staged_bytes_;
    std::array<std::byte*, 4> inputs{};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      inputs[i] = inputs_[i].copy ? launch.scratch + inputs_[i].offset_bytes : launch.inputs[i];
      if (inputs_[i].copy)
        inputs_[i].copy->launch(
            {launch.stream, launch.inputs.subspan(i, 1), {&inputs[i], 1}, scratch});
    }
    std::byte* const output =
        output_.copy ? launch.scratch + output_.offset_bytes : launch.outputs[0];
    kernel_->launch({launch.stream, {inputs.data(), inputs_.size()}, {&output, 1}, scratch});
    if (output_.copy) output_.copy->launch({launch.stream, {&output, 1}, launch.outputs, scratch});
  }

  std::size_t scratch_bytes() const override {
    std::size_t most = std::max(kernel_->scratch_bytes(), output_.scratch_bytes());
    for (const Stage& input : inputs_) most = std::max(most, input.scratch_bytes());
    return staged_bytes_ + most;
  }
  std::size_t own_bytes() const override { return kernel_->own_bytes(); }
  std::optional<Packing> packing(int input) const override { return kernel_->packing(input); }

 private:
  struct Stage {
    /// Null if the operand is used where it is.
    KernelPointer copy;
    std::size_t offset_bytes = 0;

    std::size_t scratch_bytes() const { return copy ? copy->scratch_bytes() : 0; }
  };

  std::size_t staged_bytes_ = 0;
  std::vector<Stage> inputs_;
  Stage output_;
  KernelPointer kernel_;
};

}  // namespace

LayoutChoice conv_layouts(const ir::Node& node, std::span<const Layout> inputs) {
  const ir::Conv& p = *node.as<ir::Conv>();
  const ir::Axes first = ir::all_axes(node.output().rank());
  const bool is_first =
      node.output().dtype() != DType::kFloat32 || prefers_channels_first(node, inputs);
  const ir::Axes order = is_first ? first : channels_last(node.output().rank());
  LayoutChoice choice = {{inputs.size(), order}, order};
  if (p.role == Role::kWeightGradient) {
    choice.output = first;
  } else {
    choice.inputs[1] = first;
  }
  if (p.epilogue.bias) choice.inputs[2] = ir::all_axes(1);
  return choice;
}

KernelPointer transposing_conv_kernel(const ir::Conv& p, const KernelRequest& request) {
  return std::make_shared<TransposingKernel>(p, request);
}

}  // namespace emmex::backend::cpu
