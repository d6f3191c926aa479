#include "passes/int8/quantize.h"

#include <algorithm>
#include <cmath>

#include "base/collections.h"
#include "base/error.h"
#include "base/terminal.h"
#include "graph/editing.h"
#include "ir/build.h"

namespace emmex::passes {
namespace {

constexpr std::string_view kQuantizedPrefix = "quantized_";
constexpr std::string_view kQuantizeSuffix = "_quantize";

// How a float operator becomes a quantized one.
struct Form {
  std::string_view real;
  std::string_view quantized;
  /// Whether it gains from int8 even if its input must be converted for it.
  bool is_layer = false;
  bool returns_int32 = false;
  bool needs_onednn = false;
};

constexpr Form kForms[] = {
    {"Convolution", "_contrib_quantized_conv", true, true},
    {"FullyConnected", "_contrib_quantized_fully_connected", true, true},
    {"_sg_mkldnn_conv", "_sg_mkldnn_conv", true, true},
    {"_sg_onednn_conv", "_sg_onednn_conv", true, true},
    {"_sg_mkldnn_fully_connected", "_sg_mkldnn_fully_connected", true, true},
    {"_sg_onednn_fully_connected", "_sg_onednn_fully_connected", true, true},
    {"elemwise_add", "_contrib_quantized_elemwise_add", false, true},
    {"elemwise_mul", "_contrib_quantized_elemwise_mul", false, true},
    {"Activation", "_contrib_quantized_act"},
    {"BatchNorm", "_contrib_quantized_batch_norm"},
    {"Concat", "_contrib_quantized_concat"},
    {"Embedding", "_contrib_quantized_embedding"},
    {"Flatten", "_contrib_quantized_flatten"},
    {"Pooling", "_contrib_quantized_pooling"},
    {"Reshape", "_contrib_quantized_reshape", false, false, true},
    {"transpose", "_contrib_quantized_transpose", false, false, true},
    {"_npx_reshape", "_npx_quantized_reshape", false, false, true},
};

void check_choice(std::string_view what, const std::string& given, const NameSet& choices) {
  if (choices.contains(given)) return;
  const auto listed = join_text(choices, ", ", [](const auto& x) { return text("'{}'", x); });
  fail("the {} must be one of {}, not '{}'", what, listed, given);
}

bool has_suitable_parameters(const Node& node, bool is_smart) {
  const std::string_view op = operator_of(node);
  if (op == "Activation") return parameter_of(node, "act_type") == "relu";
  if (op == "BatchNorm") return parameter_of(node, "output_mean_var") == "False";
  if (op != "Pooling") return parameter_of(node, "quantized") != "True";
  // Averages are far smaller than their input's range, and would keep few of their bits in it.
  const auto kind = parameter_of(node, "pool_type");
  return kind == "max" || (kind == "avg" && !is_smart);
}

// The inputs that it takes quantized, in the order of their ranges.
std::vector<int> quantized_inputs(const Node& node, bool by_channel) {
  const std::string_view op = operator_of(node);
  const int count = static_cast<int>(node.inputs.size());
  if (op == "Embedding") return {1};
  const bool is_fused_conv = op.starts_with("_sg_") && op.ends_with("_conv");
  if (!is_fused_conv && op != "BatchNorm" && !by_channel) return ir::all_axes(count);
  const bool has_addend = node.call.inputs().back().name == "sum";
  return has_addend ? std::vector{0, count - 1} : std::vector{0};
}

class Quantizer {
 public:
  Quantizer(const Symbol& symbol, const QuantizeRequest& request)
      : request_(request),
        order_(symbol),
        excluded_nodes_(request.excluded_nodes.begin(), request.excluded_nodes.end()),
        excluded_operators_(operators_named(request.excluded_operators)),
        offline_(request.offline_parameters.begin(), request.offline_parameters.end()),
        forms_(order_.entry_count()) {
    for (const NodePointer& node : order_.nodes()) {
      const Form* const form = form_for(*node);
      form != nullptr ? quantize(node, *form) : copy(*node);
    }
  }

  Entry real(const Entry& old) {
    Forms& forms = forms_[order_.entry_id(old)];
    if (forms.real.node != nullptr) return forms.real;
    if (forms.as_data.empty())
      fail("{}: its output '{}' can't be quantized", graph::place_of(*old.node),
           graph::name_of(old));
    forms.real = {
        new_node("_contrib_dequantize", old.node->name + "_dequantize", {}, forms.as_data)};
    return forms.real;
  }

  const std::vector<std::string>& observed() const { return observed_; }

 private:
  // An old entry in the new graph. Each form is made when it is first needed; the quantized ones
  // are three entries.
  struct Forms {
    Entry real;
    Entries as_data;
    Entries as_weight;
    bool is_computed_quantized = false;
  };

  const Form* form_for(const Node& node) const {
    const auto* const form = std::ranges::find(kForms, operator_of(node), &Form::real);
    const bool is_smart = request_.mode == "smart";
    if (form == std::end(kForms) || is_excluded(node) || !has_suitable_parameters(node, is_smart) ||
        (form->needs_onednn && request_.dialect != Dialect::kOnednn))
      return nullptr;
    const auto is_at_hand = [&](int input) {
      return forms_[order_.entry_id(node.inputs[input])].is_computed_quantized;
    };
    const bool pays = form->is_layer || !is_smart ||
                      std::ranges::all_of(quantized_inputs(node, false), is_at_hand);
    return pays ? form : nullptr;
  }

  // A fused node is also excluded by the names and operators that it holds.
  bool is_excluded(const Node& node) const {
    if (excluded_nodes_.contains(node.name) || excluded_operators_.contains(operator_of(node)))
      return true;
    if (node.call.subgraphs.empty()) return false;
    const graph::NodeOrder inner(node.call.subgraphs[0]);
    const auto layer = std::ranges::find_if_not(inner.nodes(), &Node::is_variable);
    return layer != inner.nodes().end() && is_excluded(**layer);
  }

  void copy(const Node& node) {
    Entries inputs = map_to_vector(node.inputs, [&](const Entry& x) { return real(x); });
    const NodePointer made = graph::with_inputs(node, std::move(inputs));
    for (int i = 0, count = node.output_count(); i < count; ++i)
      forms_[order_.entry_id(node, i)].real = {made, i};
  }

  const Entries& as_weight(const Entry& old) {
    Entries& made = forms_[order_.entry_id(old)].as_weight;
    if (!made.empty()) return made;
    const std::string name = graph::name_of(old);
    const std::string own = name + std::string(kQuantizeSuffix);
    if (old.node->is_variable() && offline_.contains(name) &&
        (name.ends_with("weight") || name.ends_with("bias"))) {
      for (const char* end : {"", "_min", "_max"})
        made.push_back({graph::make_variable(own + end, {})});
    } else {
      made = graph::outputs_of(
          new_node("_contrib_quantize_v2", own, {{"out_type", "int8"}}, {real(old)}));
    }
    return made;
  }

  // A monitor of 2.0 sees a variable only under the name of an input that it is given to.
  const Entries& as_data(const Node& reader, int input) {
    const Entry& old = reader.inputs[input];
    Entries& made = forms_[order_.entry_id(old)].as_data;
    if (!made.empty()) return made;
    const bool goes_by_reader = old.node->is_variable() && request_.dialect == Dialect::kOnednn;
    const std::string seen = goes_by_reader
                                 ? text("{}_{}", reader.name, reader.call.inputs()[input].name)
                                 : graph::name_of(old);
    const std::string name =
        old.node->is_variable() ? seen : text("{}_{}", old.node->name, old.index);
    made = graph::outputs_of(new_node("_contrib_quantize_v2", name + std::string(kQuantizeSuffix),
                                      {{"out_type", request_.dtype}}, {real(old)}));
    if (request_.calibrates_inputs) observed_.push_back(seen);
    return made;
  }

  void quantize(const NodePointer& old, const Form& form) {
    const bool by_channel = form.is_layer && request_.granularity == "channel-wise";
    // Only the fused operators have a scale for each filter.
    const NodePointer node =
        by_channel && old->call.subgraphs.empty() ? fused_alone(old, request_.dialect) : old;
    const bool is_fused = !node->call.subgraphs.empty();
    const std::vector<ops::Input> declared = node->call.inputs();
    Entries inputs(declared.size());
    for (const int i : quantized_inputs(*node, by_channel)) {
      const bool is_weight = declared[i].role == ops::InputRole::kWeight;
      const Entries& given = is_weight ? as_weight(node->inputs[i]) : as_data(*node, i);
      inputs[i] = given[0];
      inputs.insert(inputs.end(), given.begin() + 1, given.end());
    }
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (inputs[i].node == nullptr) inputs[i] = real(node->inputs[i]);
    }
    Attrs attrs = node->attrs;
    if (is_fused) attrs["quantized"] = "true";
    if (by_channel && operator_of(*node).ends_with("fully_connected"))
      attrs["channel_wise_quantize"] = "true";
    Entries outputs = graph::outputs_of(new_node(is_fused ? operator_of(*node) : form.quantized,
                                                 text("{}{}", kQuantizedPrefix, node->name), attrs,
                                                 inputs, node->call.subgraphs));
    if (form.returns_int32) {
      outputs = graph::outputs_of(new_node("_contrib_requantize", "requantize_" + node->name,
                                           {{"out_type", request_.dtype}}, outputs));
    }
    if (form.returns_int32 || form.real == "BatchNorm") observed_.push_back(graph::name_of({old}));
    forms_[order_.entry_id(*old, 0)] = {.as_data = outputs, .is_computed_quantized = true};
  }

  const QuantizeRequest& request_;
  graph::NodeOrder order_;
  NameSet excluded_nodes_;
  NameSet excluded_operators_;
  NameSet offline_;
  std::vector<Forms> forms_;
  std::vector<std::string> observed_;
};

// The names under which calibration may have seen what this node is to quantize.
std::vector<std::string> observed_names(const Node& node) {
  const auto output_of = [](const Node& quantized) {
    const bool is_renamed = quantized.name.starts_with(kQuantizedPrefix);
    return quantized.name.substr(is_renamed ? kQuantizedPrefix.size() : 0) + "_output";
  };
  const std::string_view op = operator_of(node);
  if (op == "_contrib_requantize") return {output_of(*node.inputs[0].node)};
  if (op == "_contrib_quantized_batch_norm") return {output_of(node)};
  if (op != "_contrib_quantize_v2" && op != "_contrib_quantize_asym") return {};
  return {graph::name_of(node.inputs[0]), node.name.substr(0, node.name.rfind(kQuantizeSuffix))};
}

void calibrate(Node& node, const std::string& name, const Interval& range) {
  if (!std::isfinite(range.low) || !std::isfinite(range.high))
    fail("calibration found '{}' to reach from {} to {}", name, range.low, range.high);
  if (range.low < 0 && parameter_of(node, "out_type") == "uint8") {
    warn(text("'{}' has negative values, which uint8 clips; use 'auto' or 'int8'", name));
  }
  graph::set_attribute(node, "min_calib_range", text("{}", range.low));
  graph::set_attribute(node, "max_calib_range", text("{}", range.high));
}

}  // namespace

QuantizedGraph quantized_graph(const Symbol& symbol, const QuantizeRequest& request) {
  check_choice("quantized dtype", request.dtype, {"auto", "int8", "uint8"});
  check_choice("mode", request.mode, {"full", "smart"});
  check_choice("granularity", request.granularity, {"channel-wise", "tensor-wise"});
  Quantizer quantizer(symbol, request);
  Entries heads = map_to_vector(symbol.heads(), [&](const Entry& x) { return quantizer.real(x); });
  return {Symbol(std::move(heads)), quantizer.observed()};
}

Symbol with_calibration(const Symbol& quantized, const ByName<Interval>& ranges) {
  Symbol calibrated = graph::deep_copy(quantized);
  const graph::NodeOrder order(calibrated);
  for (const NodePointer& node : order.nodes()) {
    for (const std::string& name : observed_names(*node)) {
      const auto found = ranges.find(name);
      if (found == ranges.end()) continue;
      calibrate(*node, name, found->second);
      break;
    }
  }
  return calibrated;
}

}  // namespace emmex::passes
