// Decides which kernel serves a primitive. What has none here goes to the CPU's, through copies.

#include <algorithm>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/kernels.h"
#include "backend/cuda/prepare.h"
#include "ir/build.h"
#include "ir/decomposition.h"

namespace emmex::cuda {
namespace {

using backend::Support;

// Shorter rows run faster decomposed and fused, and longer ones need many blocks.
constexpr std::int64_t kShortestRow = 8;
constexpr std::int64_t kLongestRow = 1 << 17;

bool has_kernel(const ir::Primitive& primitive, DType operand, DType result) {
  if (const auto* map = std::get_if<ir::Map>(&primitive)) return has_expression(map->op);
  if (is_one_of<ir::MatMul, ir::Conv>(primitive)) return operand == result;
  return is_one_of<ir::Constant, ir::Size, ir::Iota, ir::RandomBits, ir::Cast, ir::SliceUpdate,
                   ir::Concat, ir::Gather, ir::ScatterAdd, ir::ScatterSet, ir::Reduce,
                   ir::ArgReduce, ir::Scan, ir::Sort, ir::Pool, ir::Unpool, ir::Softmax,
                   ir::Normalize, ir::Recurrent, ir::Attention, ir::Fft, ir::Fused>(primitive);
}

bool has_kernel(const ir::Node& node) {
  const DType result = node.types[0].dtype;
  return has_kernel(node.primitive, node.inputs.empty() ? result : node.inputs[0].dtype(), result);
}

bool works_on_rows(const ir::Node& node, const ir::Axes& axes) {
  const Shape& shape = node.inputs[0].shape();
  const Dim length = ir::count_along(shape, axes);
  const int rank = shape.rank();
  return !shape.is_empty() && length >= kShortestRow && length <= kLongestRow &&
         axes == ir::axis_range(rank - static_cast<int>(axes.size()), rank);
}

bool is_batch_norm(const ir::Node& node) {
  const auto* p = node.as<ir::Normalize>();
  return p != nullptr && cuda::is_batch_norm(*p, node.inputs[0].type(), node.inputs[1].shape(),
                                             node.inputs[2].shape());
}

// cuDNN's batch normalisation would need widened data stored first, and is made for channels that
// come second. The pieces take any order, and fuse with the cast before and the ReLU after.
bool is_better_fused(ir::Value data) {
  const ir::Node* source = &data.node();
  while (source->as<ir::Map>() || source->as<ir::Pool>()) source = &source->inputs[0].node();
  return source->as<ir::Cast>() ||
         (source->as<ir::Conv>() && conv_layouts(*source).output != ir::all_axes(data.rank()));
}

// For pooling and batch normalisation: channels last if the data has them so.
ir::Axes image_order(const Layout& data) {
  const bool is_last = data.rank() >= 3 && data.rank() <= 4 && !data.is_row_major() &&
                       data.is_dense_in(backend::channels_last(data.rank()));
  return is_last ? backend::channels_last(data.rank()) : ir::all_axes(data.rank());
}

struct Compiler {
  Gpu& gpu;
  const KernelRequest& request;

  KernelPointer operator()(const ir::Constant& p) const {
    return kernel_of(fill_pass(request.outputs[0], p.value));
  }
  KernelPointer operator()(const ir::Iota& /*p*/) const {
    return kernel_of(iota_pass(request.outputs[0]));
  }
  KernelPointer operator()(const ir::RandomBits& p) const { return random_kernel(p, request); }
  KernelPointer operator()(const ir::Map& p) const {
    if (p.op == ir::Opcode::kCopy)
      return kernel_of(copy_pass(request.inputs[0], request.outputs[0]));
    return (*this)(backend::lone_program(request));
  }
  KernelPointer operator()(const ir::Cast& /*p*/) const {
    return (*this)(backend::lone_program(request));
  }
  KernelPointer operator()(const ir::Reduce& /*p*/) const {
    return (*this)(backend::lone_program(request));
  }
  KernelPointer operator()(const ir::Fused& p) const {
    return fused_kernel(p, request.inputs, request.outputs);
  }
  KernelPointer operator()(const ir::SliceUpdate& p) const {
    return slice_update_kernel(p, request);
  }
  KernelPointer operator()(const ir::Concat& p) const { return concat_kernel(p, request); }
  KernelPointer operator()(const ir::Gather& p) const { return gather_kernel(p, request); }
  KernelPointer operator()(const ir::ScatterAdd& p) const {
    return scatter_kernel(p.axis, true, request);
  }
  KernelPointer operator()(const ir::ScatterSet& p) const {
    return scatter_kernel(p.axis, false, request);
  }
  KernelPointer operator()(const ir::ArgReduce& p) const { return arg_reduce_kernel(p, request); }
  KernelPointer operator()(const ir::Scan& p) const { return scan_kernel(gpu, p, request); }
  KernelPointer operator()(const ir::Sort& p) const { return sort_kernel(gpu, p, request); }
  KernelPointer operator()(const ir::MatMul& p) const { return matmul_kernel(p, request); }
  KernelPointer operator()(const ir::Conv& p) const { return conv_kernel(gpu, p, request); }
  // cuDNN's pooling is wrong on large windows, and has no maximum of -inf.
  KernelPointer operator()(const ir::Pool& p) const { return kernel_of(pool_pass(p, request)); }
  KernelPointer operator()(const ir::Unpool& p) const { return unpool_kernel(p, request); }
  KernelPointer operator()(const ir::Softmax& p) const { return softmax_kernel(p, request); }
  KernelPointer operator()(const ir::Normalize& p) const {
    const Layouts& in = request.inputs;
    return cuda::is_batch_norm(p, in[0].type, in[1].shape(), in[2].shape())
               ? batch_norm_kernel(p, request)
               : kernel_of(normalize_pass(p, request));
  }
  KernelPointer operator()(const ir::Recurrent& p) const {
    return recurrent_kernel(gpu, p, request);
  }
  KernelPointer operator()(const ir::Attention& p) const {
    return attention_kernel(gpu, p, request);
  }
  KernelPointer operator()(const ir::Fft& p) const { return fft_kernel(gpu, p, request); }
  template <class Other>
  KernelPointer operator()(const Other& /*p*/) const {
    return on_host(request);
  }
};

class CudaBackend final : public backend::Backend {
 public:
  explicit CudaBackend(Gpu& gpu) : gpu_(gpu) {}

  Support support(const ir::Node& node) const override {
    if (!has_kernel(node)) {
      return ir::has_decomposition(node.primitive) ? Support::kDecompose
                                                   : backend::cpu_backend().support(node);
    }
    const auto kernel_if = [](bool has_one) {
      return has_one ? Support::kKernel : Support::kDecompose;
    };
    if (const auto* p = node.as<ir::Recurrent>()) return kernel_if(takes(*p, node.inputs));
    if (const auto* p = node.as<ir::Attention>()) return kernel_if(takes(gpu_, *p, node.inputs));
    if (const auto* p = node.as<ir::Softmax>()) return kernel_if(works_on_rows(node, {p->axis}));
    if (const auto* p = node.as<ir::Normalize>()) {
      const bool suits_cudnn = is_batch_norm(node) && !is_better_fused(node.inputs[0]);
      return kernel_if(suits_cudnn || works_on_rows(node, p->axes));
    }
    return node.as<ir::ScatterAdd>() && is_short_float(node.output().dtype()) ? Support::kWiden
                                                                              : Support::kKernel;
  }

  bool can_fuse(const ir::Node& node) const override {
    return is_one_of<ir::Map, ir::Cast, ir::Reduce>(node.primitive) && has_kernel(node);
  }

  bool takes_epilogue(const ir::Node& node) const override {
    return has_kernel(node) && accumulator_of(node.output().dtype()) == DType::kFloat32;
  }

  LayoutChoice choose_layouts(const ir::Node& node, std::span<const Layout> inputs) const override {
    if (!has_kernel(node)) return backend::cpu_backend().choose_layouts(node, inputs);
    if (is_one_of<ir::Recurrent, ir::Attention, ir::Fft>(node.primitive))
      return backend::host_layouts(node);
    if (node.as<ir::MatMul>()) return matmul_layouts(node, inputs);
    if (node.as<ir::Conv>()) return conv_layouts(node);
    const int rank = node.output().rank();
    if (node.as<ir::Pool>() || is_batch_norm(node)) {
      const ir::Axes order = image_order(inputs[0]);
      return {{inputs.size(), order}, order};
    }
    const bool follows_inputs =
        !is_one_of<ir::RandomBits, ir::Gather, ir::Sort, ir::Normalize>(node.primitive);
    return {.output = follows_inputs ? backend::common_order(inputs, rank) : ir::all_axes(rank)};
  }

  KernelPointer compile(const KernelRequest& request) const override {
    if (const auto* host = std::get_if<ir::Host>(&request.primitive)) {
      if (KernelPointer kernel = factorization_kernel(*host, request)) return kernel;
    }
    const DType result = request.outputs[0].dtype();
    const DType operand = request.inputs.empty() ? result : request.inputs[0].dtype();
    if (!has_kernel(request.primitive, operand, result)) return on_host(request);
    return std::visit(Compiler{gpu_, request}, request.primitive);
  }

  Stream& stream() const override { return gpu_.compute(); }
  engine::Device* device() const override { return &gpu_; }

  std::unique_ptr<ir::Graph> prepared(const ir::Graph& graph) const override {
    return prepare(graph, *this);
  }

 private:
  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<const backend::Backend> new_backend(Gpu& gpu) {
  return std::make_unique<CudaBackend>(gpu);
}

}  // namespace emmex::cuda
