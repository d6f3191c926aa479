// RNN inference on cuDNN, which has MXNet's gates in the same order, but lays the weights out in
// its own way, so they are packed.

#include <algorithm>

#include "backend/cuda/codegen/kernels.h"
#include "backend/cuda/libraries/dnn.h"

namespace emmex::cuda {
namespace {

using ir::Recurrent;

class Layers {
 public:
  Layers(Gpu& gpu, const Recurrent& p, const ir::Type& data, const ir::Type& state)
      : dtype_(data.dtype),

        directions_(p.directions),
        gates_(static_cast<int>(p.cell)),
        inputs_(data.shape[2]),
        width_(state.shape[2]),
        input_(sequences(data.shape)),
        output_(sequences(data.shape.with(2, directions_ * width_))),
        state_(tensor_of(Layout::row_major(state))) {
    const cudnnRNNMode_t plain = p.candidate == ir::Opcode::kRelu ? CUDNN_RNN_RELU : CUDNN_RNN_TANH;
    const cudnnRNNMode_t gated = p.cell == Recurrent::Cell::kLstm ? CUDNN_LSTM : CUDNN_GRU;
    const Cudnn cudnn(gpu.compute());
    check(cudnnSetDropoutDescriptor(dropout_.get(), cudnn.handle(), 0, nullptr, 0, 0),
          "cudnnSetDropoutDescriptor");
    const auto multiplications = static_cast<double>(data.shape[0] * state.shape.size()) *
                                 static_cast<double>(gates_ * (inputs_ + width_));
    const int width = static_cast<int>(width_);
    check(cudnnSetRNNDescriptor_v8(
              layers_.get(), CUDNN_RNN_ALGO_STANDARD, gates_ == 1 ? plain : gated,
              CUDNN_RNN_DOUBLE_BIAS, directions_ == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL,
              CUDNN_LINEAR_INPUT, cudnn_type(dtype_), cudnn_type(accumulator_of(dtype_)),
              math_type(dtype_, multiplications), static_cast<int>(inputs_), width, width, 1,
              dropout_.get(), CUDNN_RNN_PADDED_IO_DISABLED),
          "cudnnSetRNNDescriptor_v8");
    check(cudnnGetRNNWeightSpaceSize(cudnn.handle(), layers_.get(), &weight_bytes_),
          "cudnnGetRNNWeightSpaceSize");
    std::size_t reserve_bytes = 0;
    check(cudnnGetRNNTempSpaceSizes(cudnn.handle(), layers_.get(), CUDNN_FWD_MODE_INFERENCE,
                                    input_.get(), &workspace_bytes_, &reserve_bytes),
          "cudnnGetRNNTempSpaceSizes");
  }

  std::size_t weight_bytes() const { return weight_bytes_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }
  std::string format() const {
    return text("cudnn {} {} {} {}", directions_, gates_, inputs_, width_);
  }

  // MXNet has all the matrices and then all the biases, each in the order of cuDNN's numbers.
  void pack(const Launch& launch) const {
    const Cudnn cudnn(queue_of(launch.stream));
    const Tensor matrix = new_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    const Tensor vector = new_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    const std::byte* source = launch.inputs[0];
    for (const bool is_bias : {false, true}) {
      for (int i = 0; i < directions_ * 2 * gates_; ++i) {
        const int cell = i / (2 * gates_);
        const int part = i % (2 * gates_);
        void* matrix_place = nullptr;
        void* bias_place = nullptr;
        check(cudnnGetRNNWeightParams(cudnn.handle(), layers_.get(), cell, weight_bytes_,
                                      launch.outputs[0], part, matrix.get(), &matrix_place,
                                      vector.get(), &bias_place),
              "cudnnGetRNNWeightParams");

        const std::int64_t columns = is_bias ? 1 : (part < gates_ ? inputs_ : width_);
        const std::size_t size_bytes = width_ * columns * size_of(dtype_);
        launch.stream.copy(source, static_cast<std::byte*>(is_bias ? bias_place : matrix_place),
                           size_bytes);
        source += size_bytes;
      }
    }
  }

  void run(Stream& stream, std::span<std::byte* const> in, std::span<std::byte* const> out,
           const std::byte* lengths, std::byte* workspace) const {
    const Cudnn cudnn(queue_of(stream));
    const bool has_cells = in.size() > 3;
    check(cudnnRNNForward(cudnn.handle(), layers_.get(), CUDNN_FWD_MODE_INFERENCE,
                          reinterpret_cast<const std::int32_t*>(lengths), input_.get(), in[0],
                          output_.get(), out[0], state_.get(), in[2], out[1], state_.get(),
                          has_cells ? in[3] : nullptr, has_cells ? out[2] : nullptr, weight_bytes_,
                          in[1], workspace_bytes_, workspace, 0, nullptr),
          "cudnnRNNForward");
  }

 private:
  // With equal lengths, the packed form is (steps, batch, width).
  std::shared_ptr<cudnnRNNDataStruct> sequences(const Shape& shape) const {
    auto result = new_descriptor(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);
    const std::vector<int> dimensions = ints_of(shape);
    check(cudnnSetRNNDataDescriptor(result.get(), cudnn_type(dtype_),
                                    CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, dimensions[0],
                                    dimensions[1], dimensions[2],
                                    std::vector(dimensions[1], dimensions[0]).data(), nullptr),
          "cudnnSetRNNDataDescriptor");
    return result;
  }

  DType dtype_;

  int directions_;
  int gates_;
  std::int64_t inputs_;
  std::int64_t width_;
  std::shared_ptr<cudnnRNNDataStruct> input_;
  std::shared_ptr<cudnnRNNDataStruct> output_;
  Tensor state_;
  std::shared_ptr<cudnnDropoutStruct> dropout_ =
      new_descriptor(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);
  std::shared_ptr<cudnnRNNStruct> layers_ =
      new_descriptor(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
  std::size_t weight_bytes_ = 0;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

bool takes(const Recurrent& p, const ir::Values& inputs) {
  if (!p.is_ordinary() || p.role != Recurrent::Role::kForward || p.is_reversed || p.has_lengths ||
      p.projection > 0 || p.cell_min || p.cell_max || !p.resets_after_matmul)
    return false;
  constexpr std::int64_t kMostSteps = 65535;
  const ir::Type all_states = {inputs[2].dtype(),
                               inputs[2].shape().with_inserted(0, inputs[0].shape()[0])};
  return inputs[0].dtype() != DType::kBfloat16 && inputs[0].shape()[0] <= kMostSteps &&
         suits_cudnn(all_states) &&
         std::ranges::all_of(inputs, [](ir::Value x) { return suits_cudnn(x.type()); });
}

KernelPointer recurrent_kernel(Gpu& gpu, const Recurrent& p, const KernelRequest& request) {
  const ir::Type& data = request.inputs[0].type;
  const auto layers = std::make_shared<const Layers>(gpu, p, data, request.inputs[2].type);
  const Layout lengths = Layout::row_major({DType::kInt32, {data.shape[1]}});
  std::vector<std::size_t> sizes = sizes_of(request);
  sizes[1] = layers->weight_bytes();
  Scratch scratch;
  scratch.add(lengths.type.size_bytes());
  const std::size_t workspace = scratch.add(layers->workspace_bytes());
  const auto launch =
      [=, fill = fill_pass(lengths, static_cast<double>(data.shape[0]))](const Launch& given) {
        fill(given.stream, {given.scratch});
        with_aligned(given, sizes, [&](const Pointers& at) {
          layers->run(given.stream, std::span(at).first(given.inputs.size()),
                      std::span(at).last(given.outputs.size()), given.scratch,
                      given.scratch + workspace);
        });
      };
  const KernelPointer pack =
      kernel_of(KernelSpec{[layers](const Launch& given) { layers->pack(given); }});
  // cuDNN spreads the steps over streams of its own, so it stays out of captures.
  return kernel_of({.launch = launch,
                    .scratch = scratch,
                    .needs_host = true,
                    .packing = backend::Packing{layers->format(), layers->weight_bytes(), pack}});
}

}  // namespace emmex::cuda
