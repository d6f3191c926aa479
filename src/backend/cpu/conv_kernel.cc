#include "backend/cpu/onednn.h"

namespace emmex::backend::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

Desc activation_desc(const Layout& layout) {
  return strided_desc(layout.shape(),
                      Layout::dense(layout.type, channels_last(layout.rank())).strides);
}

// oneDNN gives groups an axis of their own.
Shape grouped(const Shape& weight, std::int64_t groups) {
  return groups == 1 ? weight : weight.with(0, weight[0] / groups).with_inserted(0, groups);
}

KernelPointer build(const ir::Conv& p, const KernelRequest& request) {
  using enum ir::Conv::Role;
  const std::vector<Layout>& in = request.inputs;
  const Layout& out = request.outputs[0];
  const Desc data = activation_desc(p.role == kDataGradient ? out : in[0]);
  const Desc result =
      activation_desc(p.role == kForward ? out : in[p.role == kDataGradient ? 0 : 1]);
  const Shape weight_shape = grouped((p.role == kWeightGradient ? out : in[1]).shape(), p.groups);
  const Desc weight = row_major_desc(weight_shape);
  const Desc packed = any_desc(weight_shape);
  const Desc bias = p.epilogue.bias ? row_major_desc(in[2].shape()) : Desc();

  const Dims stride(p.window.stride.begin(), p.window.stride.end());
  const Dims before(p.window.pad_begin.begin(), p.window.pad_begin.end());
  const Dims after(p.window.pad_end.begin(), p.window.pad_end.end());
  Dims gaps;
  for (const std::int64_t dilation : p.window.dilation) gaps.push_back(dilation - 1);
  const auto direct = dnnl::algorithm::convolution_direct;
  const dnnl::primitive_attr attributes = attributes_for(p.epilogue);

  const dnnl::convolution_forward::primitive_desc forward(
      onednn_engine(),
      p.role == kForward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training,
      direct, data, packed, bias, result, stride, gaps, before, after, attributes);
  if (p.role == kForward) {
    std::vector<OnednnOperand> inputs = {{DNNL_ARG_SRC, data}, {DNNL_ARG_WEIGHTS, weight}};
    if (p.epilogue.bias) inputs.push_back({DNNL_ARG_BIAS, bias});
    return onednn_kernel(forward, std::move(inputs), {DNNL_ARG_DST, result}, p.epilogue);
  }
  if (p.role == kDataGradient) {
    return onednn_kernel(dnnl::convolution_backward_data::primitive_desc(
                             onednn_engine(), direct, data, packed, result, stride, gaps, before,
                             after, forward, attributes),
                         {{DNNL_ARG_DIFF_DST, result}, {DNNL_ARG_WEIGHTS, weight}},
                         {DNNL_ARG_DIFF_SRC, data});
  }
  return onednn_kernel(dnnl::convolution_backward_weights::primitive_desc(
                           onednn_engine(), direct, data, packed, result, stride, gaps, before,
                           after, forward, attributes),
                       {{DNNL_ARG_SRC, data}, {DNNL_ARG_DIFF_DST, result}},
                       {DNNL_ARG_DIFF_WEIGHTS, weight});
}

}  // namespace

KernelPointer conv_kernel(const ir::Conv& p, const KernelRequest& request) {
  for (const auto make : {winograd_kernel, depthwise_kernel, patch_conv_kernel}) {
    if (KernelPointer kernel = make(p, request)) return kernel;
  }
  return with_onednn([&] { return build(p, request); });
}

}  // namespace emmex::backend::cpu
