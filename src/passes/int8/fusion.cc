#include "passes/int8/fusion.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/parse.h"
#include "graph/editing.h"

namespace emmex::passes {
namespace {

bool is_relu(const Node& node) {
  return operator_of(node) == "relu" ||
         (operator_of(node) == "Activation" && parameter_of(node, "act_type") == "relu");
}

// Those that MXNet's own kernels know too, so that it can run what is saved here.
bool is_activation(const Node& node) {
  const std::string_view op = operator_of(node);
  const auto kind = parameter_of(node, "act_type");
  if (op == "clip") return parse_real(parameter_of(node, "a_min").value_or("")) == 0;
  if (op == "LeakyReLU") return kind == "leaky" || kind == "gelu";
  return is_relu(node) ||
         (op == "Activation" && (kind == "sigmoid" || kind == "tanh" || kind == "softrelu"));
}

bool is_batch_norm(const Node& node) {
  return operator_of(node) == "BatchNorm" && parameter_of(node, "axis") == "1" &&
         parameter_of(node, "output_mean_var") == "False";
}

bool is_sum(const Node& node) {
  return operator_of(node) == "elemwise_add" || operator_of(node) == "_npi_add";
}

// A layer and the steps after it, each the only reader of the one before.
struct Chain {
  /// Copies in which the result so far is the first input.
  std::vector<NodePointer> steps;
  /// The old node of the last step.
  NodePointer end;
  /// Such as "conv_bn_act".
  std::string kind;
  Attrs attrs{};

  explicit Chain(const NodePointer& layer)
      : steps{layer},
        end(layer),
        kind(operator_of(*layer) == "Convolution" ? "conv" : "fully_connected") {}

  NodePointer node(std::string name, Dialect dialect) const {
    const bool is_conv = operator_of(*steps[0]) == "Convolution";
    const Excerpt excerpt = excerpt_of(steps, {{steps.back()}}, false);
    return new_node(text("_{}_{}", prefix_of(dialect), is_conv ? "conv" : "fully_connected"),
                    std::move(name), attrs, excerpt.inputs, {excerpt.symbol});
  }

  static std::string_view prefix_of(Dialect dialect) {
    return dialect == Dialect::kMkldnn ? "sg_mkldnn" : "sg_onednn";
  }
};

class Fuser {
 public:
  Fuser(const Symbol& symbol, Dialect dialect) : topology_(symbol), dialect_(dialect) {}

  Symbol run() && {
    for (const NodePointer& node : topology_.nodes()) {
      const std::string_view op = operator_of(*node);
      if (op == "Convolution" || op == "FullyConnected") fuse_layer(node);
      if (op == "_contrib_requantize") fuse_conversions(node);
    }
    return with_replacements(topology_, replacements_);
  }

 private:
  bool extend(Chain& chain, bool (*suits)(const Node&), const char* word, const char* flag) {
    const NodePointer next = topology_.only_reader_of(*chain.end);
    if (next == nullptr || topology_.readers_of(*chain.end).size() > 1 || !suits(*next) ||
        taken_.contains(next.get()))
      return false;
    Entries inputs = next->inputs;
    if (is_sum(*next) && inputs[1].node == chain.end) std::swap(inputs[0], inputs[1]);
    if (inputs[0].node != chain.end || inputs[0].index != 0) return false;
    inputs[0].node = chain.steps.back();
    chain.steps.push_back(operator_of(*next) == "relu"
                              ? new_node("Activation", next->name, {{"act_type", "relu"}}, inputs)
                              : graph::with_inputs(*next, inputs));
    chain.end = next;
    chain.kind += word;
    chain.attrs[flag] = "true";
    taken_.insert(next.get());
    return true;
  }

  void fuse_layer(const NodePointer& layer) {
    Chain chain(layer);
    if (operator_of(*layer) == "FullyConnected") {
      extend(chain, is_activation, "_eltwise", "with_eltwise");
    } else {
      extend(chain, is_batch_norm, "_bn", "with_bn");
      if (!extend(chain, is_activation, "_act", "with_act") &&
          extend(chain, is_sum, "_add", "with_sum"))
        extend(chain, is_relu, "_act", "with_postsum_act");
    }
    const int number = counts_[layer->call.op]++;
    const std::string name = text("{}_{}_{}", Chain::prefix_of(dialect_), chain.kind, number);
    replacements_.push_back({chain.node(name, dialect_), {{chain.end}}});
  }

  // Whether the reader takes the node's three outputs, and nothing else takes any.
  bool hands_all_to(const NodePointer& node, const NodePointer& reader) const {
    const auto is_same = [](const Entry& a, const Entry& b) {
      return a.node == b.node && a.index == b.index;
    };
    return reader != nullptr && topology_.only_reader_of(*node) == reader &&
           std::ranges::equal(graph::outputs_of(node), reader->inputs, is_same);
  }

  void fuse_conversions(const NodePointer& requantize) {
    const NodePointer source = requantize->inputs[0].node;
    if (!hands_all_to(source, requantize) || parameter_of(*source, "min_calib_range") != "None")
      return;
    const NodePointer reader = topology_.only_reader_of(*requantize);
    // MXNet's own convolution of 1.9 has no such parameter.
    if (parameter_of(*source, "enable_float_output") && operator_of(*source) != "_sg_mkldnn_conv" &&
        !source->attrs.contains("with_sum") && hands_all_to(requantize, reader) &&
        operator_of(*reader) == "_contrib_dequantize") {
      replacements_.push_back(
          {with_parameters(*source, {{"enable_float_output", "True"}}), {{reader}}});
      return;
    }
    Attrs range;
    for (const char* end : {"min_calib_range", "max_calib_range"}) {
      range[end] = parameter_of(*requantize, end).value_or("None");
      if (range[end] == "None") return;
    }
    replacements_.push_back({with_parameters(*source, range), graph::outputs_of(requantize)});
  }

  Topology topology_;
  Dialect dialect_;
  std::set<const Node*> taken_;
  std::map<const ops::Operator*, int> counts_;
  std::vector<Replacement> replacements_;
};

}  // namespace

Symbol fused_for_quantization(const Symbol& symbol, Dialect dialect) {
  return Fuser(symbol, dialect).run();
}

NodePointer fused_alone(const NodePointer& layer, Dialect dialect) {
  return Chain(layer).node(layer->name, dialect);
}

}  // namespace emmex::passes
