// cuDNN's recurrent layers, and its attention.

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "ir/math.h"
#include "suites/gpu/simulator/dnn.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are cuDNN's names.
struct cudnnDropoutStruct {};

struct cudnnRNNDataStruct {
  Layout layout;
};

// Each matrix has its bias behind it, which is not MXNet's order.
struct cudnnRNNStruct {
  cudnnRNNMode_t mode;
  DType dtype;
  int directions;
  std::int64_t inputs;
  std::int64_t width;
  int layers;

  int gates() const { return mode == CUDNN_LSTM ? 4 : (mode == CUDNN_GRU ? 3 : 1); }
  std::int64_t columns(int cell, int part) const {
    return part >= gates() ? width : (cell < directions ? inputs : directions * width);
  }
  std::int64_t offset(int cell, int part) const {
    std::int64_t total = 0;
    for (int i = 0; i < cell * 2 * gates() + part; ++i)
      total += width * (columns(i / (2 * gates()), i % (2 * gates())) + 1);
    return total;
  }
  std::int64_t size() const { return offset(layers * directions, 0); }
};

namespace {

using ir::Value;
using ir::Values;

// The equations of cuDNN's reference for cudnnRNNMode_t.
void advance(const cudnnRNNStruct& p, int cell, Value weights, Value x, Value& h, Value& c) {
  const auto linear = [&](int part) {
    const std::int64_t begin = p.offset(cell, part);
    const std::int64_t end = begin + p.width * p.columns(cell, part);
    const Value matrix =
        reshape(slice_axis(weights, 0, begin, end), {p.width, p.columns(cell, part)});
    return matmul(part < p.gates() ? x : h, swap_last_axes(matrix)) +
           slice_axis(weights, 0, end, end + p.width);
  };
  const auto gate = [&](int i) { return linear(i) + linear(p.gates() + i); };
  if (p.mode == CUDNN_LSTM) {
    c = sigmoid(gate(1)) * c + sigmoid(gate(0)) * tanh(gate(2));
    h = sigmoid(gate(3)) * tanh(c);
  } else if (p.mode == CUDNN_GRU) {
    h = (1 - sigmoid(gate(1))) * tanh(linear(2) + sigmoid(gate(0)) * linear(5)) +
        sigmoid(gate(1)) * h;
  } else {
    h = p.mode == CUDNN_RNN_RELU ? relu(gate(0)) : tanh(gate(0));
  }
}

// From the data, the weights and the first states.
Values recur(const cudnnRNNStruct& p, const Values& in) {
  Value x = in[0];
  const std::int64_t steps = x.shape()[0];
  Values hiddens;
  Values cells;
  Values halves;
  for (int cell = 0; cell < p.layers * p.directions; ++cell) {
    Value& h = hiddens.emplace_back(index_axis(in[2], 0, cell));
    Value& c = cells.emplace_back(index_axis(in.back(), 0, cell));
    Values outputs(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t step = halves.empty() ? i : steps - 1 - i;
      advance(p, cell, in[1], index_axis(x, 0, step), h, c);
      outputs[step] = h;
    }
    halves.push_back(stack(outputs, 0));
    if (std::ssize(halves) == p.directions) x = concatenate(std::exchange(halves, {}), 2);
  }
  Values results = {x, stack(hiddens, 0), stack(cells, 0)};
  results.resize(in.size() - 1);
  return results;
}

// Any descriptor of the backend API.
struct Descriptor {
  std::map<cudnnBackendAttributeName_t, std::vector<std::int64_t>> values{};
  bool is_final = false;

  std::int64_t number(cudnnBackendAttributeName_t name) const { return values.at(name).at(0); }
  const Descriptor& link(cudnnBackendAttributeName_t name) const {
    const auto* const other = std::bit_cast<const Descriptor*>(number(name));
    require(other->is_final, "a descriptor is finalized before its use");
    return *other;
  }
};

Descriptor& descriptor_at(void* handle) { return *static_cast<Descriptor*>(handle); }

}  // namespace

cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t* made) {
  return give(made, new cudnnDropoutStruct);
}
cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* made) {
  return give(made, new cudnnRNNDataStruct);
}
cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* made) {
  return give(made, new cudnnRNNStruct);
}
cudnnStatus_t cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t spent) {
  return destroy(spent);
}
cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t spent) {
  return destroy(spent);
}
cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t spent) { return destroy(spent); }

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t, cudnnHandle_t, float share, void*,
                                        size_t, unsigned long long) {
  return share == 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                        cudnnRNNDataLayout_t form, int steps, int batch, int width,
                                        const int* lengths, void* /*padding*/) {
  if (form != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED ||
      std::count(lengths, lengths + batch, steps) != batch)
    return CUDNN_STATUS_NOT_SUPPORTED;
  return give(&data->layout, Layout::row_major({dtype_of(type), {steps, batch, width}}));
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t options, cudnnRNNAlgo_t,
                                       cudnnRNNMode_t mode, cudnnRNNBiasMode_t biases,
                                       cudnnDirectionMode_t direction,
                                       cudnnRNNInputMode_t input_mode, cudnnDataType_t type,
                                       cudnnDataType_t, cudnnMathType_t, int32_t inputs,
                                       int32_t width, int32_t projected, int32_t layers,
                                       cudnnDropoutDescriptor_t, uint32_t) {
  if (biases != CUDNN_RNN_DOUBLE_BIAS || input_mode != CUDNN_LINEAR_INPUT || projected != width)
    return CUDNN_STATUS_NOT_SUPPORTED;
  return give(options, {mode, dtype_of(type), direction == CUDNN_BIDIRECTIONAL ? 2 : 1, inputs,
                        width, layers});
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t options,
                                         size_t* size_bytes) {
  return give(size_bytes, options->size() * size_of(options->dtype));
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t, cudnnForwardMode_t,
                                        cudnnRNNDataDescriptor_t, size_t* workspace_bytes,
                                        size_t* reserve_bytes) {
  *reserve_bytes = 0;
  return give(workspace_bytes, kCudnnWorkspaceBytes);
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t options, int32_t cell,
                                      size_t, const void* weights, int32_t part,
                                      cudnnTensorDescriptor_t, void** matrix,
                                      cudnnTensorDescriptor_t, void** bias) {
  const auto at = [&](std::int64_t offset) {
    return static_cast<std::byte*>(const_cast<void*>(weights)) + offset * size_of(options->dtype);
  };
  *matrix = at(options->offset(cell, part));
  return give(bias, at(options->offset(cell, part + 1) - options->width));
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t options,
                              cudnnForwardMode_t, const int32_t* lengths,
                              cudnnRNNDataDescriptor_t data, const void* x,
                              cudnnRNNDataDescriptor_t result, void* y,
                              cudnnTensorDescriptor_t hidden, const void* hx, void* hy,
                              cudnnTensorDescriptor_t cell, const void* cx, void* cy, size_t,
                              const void* weights, size_t workspace_bytes, void* workspace, size_t,
                              void*) {
  const Call call(__func__);
  std::vector inputs = {aligned(data->layout, x),
                        aligned(Layout::row_major({options->dtype, {options->size()}}), weights),
                        aligned(hidden->layout, hx)};
  std::vector outputs = {aligned(result->layout, y), aligned(hidden->layout, hy)};
  if (options->mode == CUDNN_LSTM) {
    inputs.push_back(aligned(cell->layout, cx));
    outputs.push_back(aligned(cell->layout, cy));
  }
  return launch(handle, [=, p = *options, shape = data->layout.shape()](int device) {
    const Cells given =
        Operand{Layout::row_major({DType::kInt32, {shape[1]}}), lengths}.read(device);
    require(std::ranges::count(given, shape[0]) == shape[1],
            "the GPU has the sequences' lengths too");
    use_workspace(device, workspace, workspace_bytes, kCudnnWorkspaceBytes);
    compute(device, inputs, outputs, [&](const Values& in) { return recur(p, in); });
  });
}

#if CUDNN_VERSION >= 91301

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t,
                                           cudnnBackendDescriptor_t* made) {
  return give(made, new Descriptor);
}
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t spent) {
  return destroy(&descriptor_at(spent));
}
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return give(&descriptor_at(handle).is_final, true);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* given) {
  if (descriptor_at(handle).is_final) return CUDNN_STATUS_NOT_INITIALIZED;
  const bool is_enum = type == CUDNN_TYPE_DATA_TYPE || type == CUDNN_TYPE_HEUR_MODE;
  const std::size_t item_bytes = type == CUDNN_TYPE_BOOLEAN ? 1 : (is_enum ? 4 : 8);
  std::memcpy((descriptor_at(handle).values[name] = std::vector<std::int64_t>(count)).data(), given,
              count * item_bytes);
  return CUDNN_STATUS_SUCCESS;
}

// Its one configuration is a copy of the heuristics, which leads to the graph.
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t, int64_t* count,
                                       void* results) {
  if (!descriptor_at(handle).is_final) return CUDNN_STATUS_NOT_INITIALIZED;
  *count = 1;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
    return give(static_cast<std::int64_t*>(results), kCudnnWorkspaceBytes);
  return give(&descriptor_at(*static_cast<void**>(results)), descriptor_at(handle));
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t arguments) {
  const Call call(__func__);
  const Descriptor& operation = descriptor_at(plan)
                                    .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                                    .link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)
                                    .link(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& pack = descriptor_at(arguments);
  const auto operand = [&](cudnnBackendAttributeName_t name) {
    const Descriptor& tensor = operation.link(name);
    const auto& ids = pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto place =
        std::ranges::find(ids, tensor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID)) - ids.begin();
    const DType dtype =
        dtype_of(static_cast<cudnnDataType_t>(tensor.number(CUDNN_ATTR_TENSOR_DATA_TYPE)));
    return Operand{{{dtype, Shape(tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS))},
                    Shape(tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES))},
                   std::bit_cast<const void*>(
                       pack.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(place))};
  };
  const double scale =
      factor_at(operand(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC).address, DType::kFloat32);
  const std::vector inputs = {operand(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC),
                              operand(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC),
                              operand(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC)};
  return launch(handle, [=, result = operand(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC),
                         workspace = std::bit_cast<const void*>(
                             pack.number(CUDNN_ATTR_VARIANT_PACK_WORKSPACE))](int device) {
    use_workspace(device, workspace, kCudnnWorkspaceBytes, kCudnnWorkspaceBytes);
    compute(device, inputs, {result}, [&](const Values& in) {
      return Values{matmul(softmax(matmul(in[0], swap_last_axes(in[1])) * scale, 3), in[2])};
    });
  });
}

#endif
// NOLINTEND(readability-identifier-naming)
