// Exports the operators that have an ONNX counterpart. A form returns an empty name for options
// that it can't express, and the operator is then exported as its primitives.

#include <algorithm>

#include "emmex/ops/activation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/normalization.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/resizing.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"

namespace emmex::onnx {
namespace {

using ir::Value;

// The operator's first primitive of that kind, if it reads the operator's data as it is.
template <class P>
const ir::Node* direct_node(const Lowering& lowered) {
  const auto& nodes = lowered.inputs[0].graph().nodes();
  const auto found = std::find_if(nodes.begin() + lowered.first_node, nodes.end(),
                                  [](const ir::Node& node) { return node.as<P>() != nullptr; });
  return found != nodes.end() && found->inputs[0] == lowered.inputs[0] ? &*found : nullptr;
}

std::string convolution(Builder& out, const Lowering& lowered) {
  const ir::Node* const node = direct_node<ir::Conv>(lowered);
  return node != nullptr ? write_convolution(out, *node, out.full(lowered.inputs)) : "";
}

std::string dense(Builder& out, const Lowering& lowered) {
  const Value x = lowered.inputs[0];
  const Value y = lowered.outputs[0];
  if (y.rank() != 2) return "";
  Names inputs = {out.full(x), out.full(lowered.inputs[1])};
  if (x.rank() != 2) inputs[0] = out.add("Flatten", {inputs[0]});
  if (lowered.inputs.size() > 2) inputs.push_back(out.full(flat(lowered.inputs[2])));
  return out.add("Gemm", inputs, {{"transB", 1}});
}

std::string flatten(Builder& out, const Lowering& lowered) {
  return lowered.inputs[0].rank() > 2 ? out.add("Flatten", out.full(lowered.inputs)) : "";
}

template <class Options>
std::string batch_norm(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<Options>(out);
  ir::Values inputs = lowered.inputs;
  if (inputs[0].rank() < 2 || inputs[0].dtype() != inputs[1].dtype()) return "";
  if constexpr (requires { p.axis; }) {
    if (p.axis != 1 && p.axis != 1 - inputs[0].rank()) return "";
  }
  Names names = out.full(inputs);
  if (p.fix_gamma) names[1] = out.constant(NDArray::ones(inputs[1].shape(), inputs[1].dtype()));
  return out.add("BatchNormalization", names, {{"epsilon", p.eps}});
}

std::string layer_norm(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::LayerNorm>(out);
  if (p.axis != -1 && p.axis != lowered.inputs[0].rank() - 1) return "";
  return out.add("LayerNormalization", out.full(lowered.inputs), {{"epsilon", p.eps}});
}

std::string instance_norm(Builder& out, const Lowering& lowered) {
  return out.add("InstanceNormalization", out.full(lowered.inputs),
                 {{"epsilon", options_of<op::InstanceNorm>(out).eps}});
}

std::string response_norm(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::LRN>(out);
  if (p.nsize % 2 == 0) return "";
  return out.add("LRN", out.full(lowered.inputs),
                 {{"alpha", p.alpha}, {"beta", p.beta}, {"bias", p.knorm}, {"size", p.nsize}});
}

std::string pooling(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::Pooling>(out);
  const bool is_max = p.pool_type == op::PoolType::kMax;
  if ((!is_max && p.pool_type != op::PoolType::kAvg) || p.layout >= op::Layout::kNDHWC) return "";
  const Names data = out.full(lowered.inputs);
  if (p.global_pool) return out.add(is_max ? "GlobalMaxPool" : "GlobalAveragePool", data);
  const ir::Node* const node = direct_node<ir::Pool>(lowered);
  if (node == nullptr) return "";
  const ir::Window& window = node->as<ir::Pool>()->window;
  if (window.pad_begin.is_symbolic() || window.pad_end.is_symbolic()) return "";
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.pad_end[axis] >= window.size[axis]) return "";
  }
  Attributes attributes = window_attributes(window);
  if (is_max) return out.add("MaxPool", data, attributes);
  // The extra padding of a pooling convention never counts in an average.
  const bool counts_pad =
      p.count_include_pad.value_or(true) && std::ranges::max(window.pad_begin) > 0;
  if (counts_pad && window.pad_begin != window.pad_end) return "";
  attributes.emplace("count_include_pad", counts_pad);
  return out.add("AveragePool", data, attributes);
}

std::string activation(Builder& out, const Lowering& lowered) {
  const op::ActType type = options_of<op::Activation>(out).act_type;
  if (type != op::ActType::kSoftrelu && type != op::ActType::kSoftsign) return "";
  return out.add(type == op::ActType::kSoftrelu ? "Softplus" : "Softsign",
                 out.full(lowered.inputs));
}

std::string leaky_relu(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::LeakyReLU>(out);
  const Value x = lowered.inputs[0];
  if (p.act_type == op::LeakyType::kLeaky || p.act_type == op::LeakyType::kElu) {
    return out.add(p.act_type == op::LeakyType::kElu ? "Elu" : "LeakyRelu", {out.full(x)},
                   {{"alpha", p.slope}});
  }
  if (p.act_type == op::LeakyType::kSelu) return out.add("Selu", {out.full(x)});
  if (p.act_type != op::LeakyType::kPrelu || x.rank() < 2 || lowered.inputs[1].rank() != 1)
    return "";
  return out.add("PRelu", out.full({x, along_axis(lowered.inputs[1], 0, x.rank() - 1)}));
}

std::string clip(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::Clip>(out);
  const Value x = lowered.inputs[0];
  if (p.a_min > p.a_max) return "";
  return out.add("Clip",
                 {out.full(x), out.scalar(p.a_min, x.dtype()), out.scalar(p.a_max, x.dtype())});
}

std::string up_sampling(Builder& out, const Lowering& lowered) {
  // With a weight it is a transposed convolution.
  if (lowered.inputs.size() > 1) return "";
  const auto scale = static_cast<float>(options_of<op::UpSampling>(out).scale);
  return out.add(
      "Resize",
      {out.full(lowered.inputs[0]), "", out.constant(NDArray::from({4}, {1, 1, scale, scale}))},
      {{"mode", "nearest"},
       {"coordinate_transformation_mode", "asymmetric"},
       {"nearest_mode", "floor"}});
}

std::string bilinear_resize(Builder& out, const Lowering& lowered) {
  const bool aligns = options_of<op::BilinearResize>(out).align_corners;
  return out.add("Resize",
                 {out.full(lowered.inputs[0]), "", "", out.integers(lowered.outputs[0].shape())},
                 {{"mode", "linear"},
                  {"coordinate_transformation_mode", aligns ? "align_corners" : "half_pixel"}});
}

}  // namespace

void write_standard_form(Builder& out, const Lowering& lowered) {
  static const std::map<std::string_view, std::string (*)(Builder&, const Lowering&)> forms = {
      {"Activation", activation},
      {"BatchNorm", batch_norm<op::BatchNorm>},
      {"BatchNorm_v1", batch_norm<op::BatchNormV1>},
      {"Convolution", convolution},
      {"Convolution_v1", convolution},
      {"Deconvolution", convolution},
      {"Flatten", flatten},
      {"FullyConnected", dense},
      {"InstanceNorm", instance_norm},
      {"LRN", response_norm},
      {"LayerNorm", layer_norm},
      {"LeakyReLU", leaky_relu},
      {"Pooling", pooling},
      {"UpSampling", up_sampling},
      {"_contrib_BilinearResize2D", bilinear_resize},
      {"_contrib_SyncBatchNorm", batch_norm<op::SyncBatchNorm>},
      {"clip", clip}};
  if (lowered.inputs.empty() || !is_floating(lowered.inputs[0].dtype())) return;
  if (out.call->op->name == "RNN") return write_recurrent_form(out, lowered);
  const auto form = forms.find(out.call->op->name);
  // A result that is an input, or is older, has its tensor already.
  if (form == forms.end() || lowered.outputs[0].node().id < lowered.first_node) return;
  if (std::string name = form->second(out, lowered); !name.empty())
    out.bind(lowered.outputs[0], std::move(name));
}

}  // namespace emmex::onnx
