// Chooses a convolution's algorithm (Winograd, depthwise, im2col), with oneDNN and the
// channels-first kernels for the rest.

#include "backend/cpu/onednn.h"
#include "backend/cpu/planar_conv.h"

namespace emmex::backend::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

Desc activation_desc(const Layout& layout) {
  return desc_of(Layout::dense(layout.type, channels_last(layout.rank())));
}

Desc row_major_desc(const ir::Type& type) { return desc_of(Layout::row_major(type)); }

// oneDNN gives groups an axis of their own.
ir::Type grouped(const Layout& weight, std::int64_t groups) {
  const Shape& shape = weight.shape();
  return {weight.dtype(),
          groups == 1 ? shape : shape.with(0, shape[0] / groups).with_inserted(0, groups)};
}

struct Geometry {
  Dims stride, gaps, before, after;
};

Geometry geometry_of(const ir::Window& window) {
  const auto dims = [](const Shape& shape) { return Dims(shape.begin(), shape.end()); };
  Dims gaps = dims(window.dilation);
  for (auto& gap : gaps) --gap;
  return {dims(window.stride), gaps, dims(window.pad_begin), dims(window.pad_end)};
}

// Null where oneDNN has only its reference loops or a plain GEMM.
KernelPointer if_tuned(const dnnl::primitive_desc& description, std::vector<OnednnOperand> inputs,
                       OnednnOperand output, const ir::Epilogue& epilogue = {}) {
  const std::string_view name = description.impl_info_str();
  if (name.starts_with("ref") || name.find("gemm:") != std::string_view::npos) return nullptr;
  return onednn_kernel(description, std::move(inputs), std::move(output), epilogue);
}

KernelPointer build(const ir::Conv& p, const KernelRequest& request) {
  using enum ir::Conv::Role;
  const std::vector<Layout>& in = request.inputs;
  const Layout& out = request.outputs[0];
  const Desc data = activation_desc(p.role == kDataGradient ? out : in[0]);
  const Desc result =
      activation_desc(p.role == kForward ? out : in[p.role == kDataGradient ? 0 : 1]);
  const ir::Type weight_type = grouped(p.role == kWeightGradient ? out : in[1], p.groups);
  const Desc weight = row_major_desc(weight_type);
  const Desc packed = any_desc(weight_type);
  const Desc bias = p.epilogue.bias ? row_major_desc(in[2].type) : Desc();

  const auto [stride, gaps, before, after] = geometry_of(p.window);
  const auto direct = dnnl::algorithm::convolution_direct;
  const dnnl::primitive_attr attributes = attributes_for(p.epilogue);

  const dnnl::convolution_forward::primitive_desc forward(
      onednn_engine(),
      p.role == kForward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training,
      direct, data, packed, bias, result, stride, gaps, before, after, attributes);
  if (p.role == kForward) {
    std::vector<OnednnOperand> inputs = {{DNNL_ARG_SRC, data}, {DNNL_ARG_WEIGHTS, weight}};
    if (p.epilogue.bias) inputs.push_back({DNNL_ARG_BIAS, bias});
    return if_tuned(forward, std::move(inputs), {DNNL_ARG_DST, result}, p.epilogue);
  }
  if (p.role == kDataGradient) {
    return if_tuned(dnnl::convolution_backward_data::primitive_desc(
                        onednn_engine(), direct, data, packed, result, stride, gaps, before, after,
                        forward, attributes),
                    {{DNNL_ARG_DIFF_DST, result}, {DNNL_ARG_WEIGHTS, weight}},
                    {DNNL_ARG_DIFF_SRC, data});
  }
  return if_tuned(dnnl::convolution_backward_weights::primitive_desc(
                      onednn_engine(), direct, data, packed, result, stride, gaps, before, after,
                      forward, attributes),
                  {{DNNL_ARG_SRC, data}, {DNNL_ARG_DIFF_DST, result}},
                  {DNNL_ARG_DIFF_WEIGHTS, weight});
}

KernelPointer build_int8(const ir::LowPrecisionConv& p, const KernelRequest& request) {
  using enum ir::LowPrecisionConv::Operand;
  const std::vector<Layout>& in = request.inputs;
  const Desc data = activation_desc(in[kData]);
  const Desc result = activation_desc(request.outputs[0]);
  const ir::Type weight = grouped(in[kWeight], p.groups);
  const Desc vector = in.size() > kScale ? row_major_desc(in[kScale].type) : Desc();
  std::vector<OnednnOperand> inputs = {{DNNL_ARG_SRC, data},
                                       {DNNL_ARG_WEIGHTS, row_major_desc(weight)}};
  dnnl::primitive_attr attributes = attributes_for();
  if (in.size() > kScale) {
    inputs.push_back({DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, vector});
    inputs.push_back({DNNL_ARG_BIAS, vector});
    // A bit for each axis that counts filters.
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, p.groups == 1 ? 0b1 : 0b11);
    dnnl::post_ops steps;
    steps.append_eltwise(dnnl::algorithm::eltwise_clip, p.low, p.high);
    attributes.set_post_ops(steps);
  }
  const auto [stride, gaps, before, after] = geometry_of(p.window);
  return onednn_kernel(
      dnnl::convolution_forward::primitive_desc(
          onednn_engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
          data, any_desc(weight), vector, result, stride, gaps, before, after, attributes),
      std::move(inputs), {DNNL_ARG_DST, result});
}

// oneDNN's AVX-512 weight gradient steps through the padding before an axis, the data and the
// padding after it, as if a window could not hang over both ends. Where one does, it takes wrong
// taps or writes past the weights.
bool is_onednn_weight_gradient_right(const ir::Conv& p) {
  for (int axis = 0; axis < p.window.rank(); ++axis) {
    if (p.data_shape[axis + 2] < p.window.span(axis) + p.window.stride[axis] ||
        2 * std::max(p.window.pad_begin[axis], p.window.pad_end[axis]) > p.window.span(axis))
      return false;
  }
  return true;
}

// Its vectors run along a group's output channels, and its data gradient visits every tap at every
// pixel, even if the window has far fewer positions.
bool suits_onednn(const ir::Conv& p, const ConvSizes& sizes) {
  if (p.window.rank() > 3) return false;
  if (p.role == ir::Conv::Role::kWeightGradient) return is_onednn_weight_gradient_right(p);
  if (p.role == ir::Conv::Role::kForward) return !sizes.is_direct() || sizes.positions.back() < 6;
  return sizes.channels >= 8 &&
         sizes.image.size() / p.window.stride.size() <= 4 * sizes.positions.size();
}

// What conv_layouts chose. Where both layouts are the same, whichever kernel is faster.
bool has_channels_first(const ir::Conv& p, const KernelRequest& request) {
  const Layout& other =
      p.role == ir::Conv::Role::kWeightGradient ? request.inputs[1] : request.outputs[0];
  const ir::Axes last = channels_last(other.rank());
  if (other.dtype() != DType::kFloat32 || !other.is_dense_in(last) ||
      !request.inputs[0].is_dense_in(last))
    return true;
  return other.shape()[1] == 1 && request.inputs[0].shape()[1] == 1;
}

}  // namespace

bool has_exact_onednn_int8() {
  const auto has = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  return has(dnnl::cpu_isa::avx2_vnni) || has(dnnl::cpu_isa::avx512_core_vnni);
}

KernelPointer onednn_int8_kernel(const ir::LowPrecisionConv& p, const KernelRequest& request) {
  return with_onednn([&] { return build_int8(p, request); });
}

KernelPointer conv_kernel(const ir::Conv& p, const KernelRequest& request) {
  if (has_channels_first(p, request)) return planar_conv_kernel(p, request);
  for (const auto make : {winograd_kernel, depthwise_kernel, im2col_conv_kernel}) {
    if (KernelPointer kernel = make(p, request)) return kernel;
  }
  const KernelPointer kernel = suits_onednn(p, ConvSizes(p, request))
                                   ? with_onednn([&] { return build(p, request); })
                                   : nullptr;
  return kernel ? kernel : transposing_conv_kernel(p, request);
}

}  // namespace emmex::backend::cpu
