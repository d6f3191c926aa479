// Decides which kernel serves a primitive.

#include <algorithm>

#include "backend/backend.h"
#include "backend/cpu/element_loops.h"
#include "backend/cpu/kernels.h"
#include "base/element.h"
#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/numerics.h"

namespace emmex::backend {
namespace cpu {
namespace {

bool is_fusible(const ir::Primitive& primitive) {
  return is_one_of<ir::Map, ir::Cast, ir::Reduce>(primitive);
}

bool has_empty_input(const ir::Node& node) {
  return std::ranges::any_of(node.inputs, [](ir::Value x) { return x.shape().is_empty(); });
}

// A result that has elements, though an input has none.
KernelPointer empty_input_kernel(const KernelRequest& request) {
  const Layout& output = request.outputs[0];
  if (is_one_of<ir::ScatterAdd, ir::ScatterSet>(request.primitive))
    return copy_kernel({ir::Map{ir::Opcode::kCopy}, {request.inputs[0]}, {output}});
  double value = 0;
  if (const auto* p = std::get_if<ir::Reduce>(&request.primitive))
    value = neutral_of(p->op, output.dtype());
  const auto* pool = std::get_if<ir::Pool>(&request.primitive);
  if (pool != nullptr && pool->op == ir::Reduction::kMax && request.inputs.size() == 1)
    value = lowest_of(output.dtype());
  return copy_kernel({ir::Constant{output.type, value}, {}, {output}});
}

// For inputs that are not empty.
KernelPointer arithmetic_kernel(const KernelRequest& request) {
  const ir::Primitive& primitive = request.primitive;

  if (is_fusible(primitive)) return fused_kernel(lone_program(request), request);
  if (is_one_of<ir::Gather, ir::ScatterAdd, ir::ScatterSet>(primitive))
    return index_kernel(request);
  if (is_one_of<ir::ArgReduce, ir::Sort>(primitive)) return order_kernel(request);
  if (const auto* p = std::get_if<ir::Scan>(&primitive)) return scan_kernel(*p, request);
  if (const auto* p = std::get_if<ir::Pool>(&primitive)) return pool_kernel(p->window, request);
  if (const auto* p = std::get_if<ir::Unpool>(&primitive)) return pool_kernel(p->window, request);
  if (const auto* p = std::get_if<ir::MatMul>(&primitive)) return matmul_kernel(*p, request);
  if (const auto* p = std::get_if<ir::Fft>(&primitive)) return fft_kernel(*p, request);
  return conv_kernel(std::get<ir::Conv>(primitive), request);
}

// For a primitive that has a decomposition.
bool has_whole_kernel(const ir::Node& node) {
  if (node.as<ir::LowPrecisionConv>()) return has_low_precision_kernel(node);
  if (node.as<ir::Fft>()) return !has_empty_input(node);
  if (node.as<ir::Host>()) return true;
  if (node.as<ir::Resample>()) return has_resample_kernel(node);
  if (node.as<ir::Recurrent>()) return has_recurrent_kernel(node);
  if (is_one_of<ir::Attention, ir::WindowNorm>(node.primitive))
    return node.types[0].dtype == DType::kFloat32 && !has_empty_input(node);
  return has_softmax_norm_kernel(node);
}

class CpuBackend final : public Backend {
 public:
  Support support(const ir::Node& node) const override {
    const DType dtype = node.output().dtype();
    if (is_one_of<ir::MatMul, ir::Conv, ir::Fft>(node.primitive) && size_of(dtype) < 4)
      return Support::kWiden;
    if (ir::has_decomposition(node.primitive))
      return has_whole_kernel(node) ? Support::kKernel : Support::kDecompose;
    return node.as<ir::ScatterAdd>() && ir::is_16_bit_float(dtype) ? Support::kWiden
                                                                   : Support::kKernel;
  }

  bool can_fuse(const ir::Node& node) const override {
    return is_fusible(node.primitive) && !has_empty_input(node);
  }

  bool takes_epilogue(const ir::Node& node) const override {
    return node.output().dtype() == DType::kFloat32 && !has_empty_input(node);
  }

  LayoutChoice choose_layouts(const ir::Node& node, std::span<const Layout> inputs) const override {
    const int rank = node.output().rank();
    if (node.as<ir::MatMul>() != nullptr) return matmul_layouts(inputs);
    if (node.as<ir::Conv>() != nullptr) return conv_layouts(node, inputs);
    if (node.as<ir::LowPrecisionConv>() != nullptr) return low_precision_layouts(node);
    if (node.as<ir::Attention>() != nullptr) return attention_layouts(node, inputs);
    if (const auto* p = node.as<ir::Resample>()) return resample_layouts(*p, inputs[0]);
    if (is_one_of<ir::Pool, ir::Unpool, ir::WindowNorm>(node.primitive))
      return {{inputs.size(), channels_last(rank)}, channels_last(rank)};
    if (ir::has_decomposition(node.primitive) || is_one_of<ir::Host, ir::Scan>(node.primitive))
      return host_layouts(node);
    // Slices are gathered fastest in the data's own order.
    if (node.as<ir::Gather>() != nullptr) return {.output = common_order(inputs.first(1), rank)};
    if (is_one_of<ir::ArgReduce, ir::Sort>(node.primitive)) return order_layouts(node);
    const bool follows_inputs = is_fusible(node.primitive) ||
                                is_one_of<ir::Fused, ir::Concat, ir::SliceUpdate>(node.primitive);
    return {.output = follows_inputs ? common_order(inputs, rank) : ir::all_axes(rank)};
  }

  KernelPointer compile(const KernelRequest& request) const override {
    const ir::Primitive& primitive = request.primitive;
    const auto* map = std::get_if<ir::Map>(&primitive);
    if (is_one_of<ir::Constant, ir::Concat, ir::SliceUpdate>(primitive) ||
        (map != nullptr && map->op == ir::Opcode::kCopy)) {
      return copy_kernel(request);
    }
    if (const auto* p = std::get_if<ir::Fused>(&primitive)) return fused_kernel(*p, request);
    if (const auto* p = std::get_if<ir::RandomBits>(&primitive)) return random_kernel(*p, request);
    if (const auto* p = std::get_if<ir::Host>(&primitive)) return host_kernel(*p, request);
    if (const auto* p = std::get_if<ir::LowPrecisionConv>(&primitive))
      return low_precision_conv_kernel(*p, request);
    if (const auto* p = std::get_if<ir::Attention>(&primitive))
      return attention_kernel(*p, request);
    if (const auto* p = std::get_if<ir::Recurrent>(&primitive))
      return recurrent_kernel(*p, request);
    if (const auto* p = std::get_if<ir::WindowNorm>(&primitive))
      return pool_kernel(p->window, request);
    if (const auto* p = std::get_if<ir::Resample>(&primitive)) return resample_kernel(*p, request);
    if (is_one_of<ir::Softmax, ir::Normalize>(primitive)) return softmax_norm_kernel(request);
    if (is_one_of<ir::Iota>(primitive)) return iota_kernel(request);
    const auto is_empty = [](const Layout& input) { return input.shape().size() == 0; };
    return std::ranges::any_of(request.inputs, is_empty) ? empty_input_kernel(request)
                                                         : arithmetic_kernel(request);
  }

  KernelPointer chained(const KernelPointer& first, const KernelPointer& second) const override {
    return chain_kernel(first, second);
  }

  Stream& stream() const override { return host_stream(); }
};

}  // namespace
}  // namespace cpu

const Backend& cpu_backend() {
  static const auto* const backend = new cpu::CpuBackend;
  return *backend;
}

}  // namespace emmex::backend
