#include "backend/cpu/onednn.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

ir::Axes transposed_order(int rank) {
  ir::Axes order = ir::all_axes(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

// oneDNN has few axes, so the batch gets one.
Shape batched(const Shape& shape) {
  const int rank = shape.rank();
  const Shape matrix = shape.axes(rank - 2, rank);
  return rank == 2 ? matrix : matrix.with_inserted(0, shape.axes(0, rank - 2).size());
}

dnnl::memory::desc desc_of(const Layout& layout) {
  const Shape shape = batched(layout.shape());
  if (layout.is_row_major()) return row_major_desc(shape);
  return strided_desc(
      shape, Layout::dense({layout.dtype(), shape}, transposed_order(shape.rank())).strides);
}

KernelPointer build(const ir::MatMul& p, const KernelRequest& request) {
  const dnnl::memory::desc left = desc_of(request.inputs[0]);
  const dnnl::memory::desc right = desc_of(request.inputs[1]);
  const dnnl::memory::desc result = desc_of(request.outputs[0]);
  std::vector<OnednnOperand> inputs = {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}};
  dnnl::memory::desc bias;
  if (p.epilogue.bias) {
    bias = row_major_desc(
        Shape::filled(result.get_ndims() - 1, 1).followed_by(request.inputs[2].shape()));
    inputs.push_back({DNNL_ARG_BIAS, bias});
  }
  const dnnl::matmul::primitive_desc description(
      onednn_engine(), left,
      request.keeps_weights ? any_desc(batched(request.inputs[1].shape())) : right, bias, result,
      attributes_for(p.epilogue));
  return onednn_kernel(description, std::move(inputs), {DNNL_ARG_DST, result}, p.epilogue.residual);
}

}  // namespace

LayoutChoice matmul_layouts(std::span<const Layout> inputs) {
  const int rank = inputs[0].rank();
  LayoutChoice choice = {.output = ir::all_axes(rank)};
  for (const Layout& input : inputs) {
    const bool is_transposed =
        choice.inputs.size() < 2 && input.is_dense_in(transposed_order(rank));
    choice.inputs.emplace_back(is_transposed ? transposed_order(rank) : ir::all_axes(input.rank()));
  }
  return choice;
}

KernelPointer matmul_kernel(const ir::MatMul& p, const KernelRequest& request) {
  return with_onednn([&] { return build(p, request); });
}

}  // namespace emmex::backend::cpu
