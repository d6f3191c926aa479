// MXNet's fused convolution and dense layer. The node's subgraph holds the layer and what follows
// it. A quantized one computes the layer in integers and the rest in float32, which a pass then
// moves into the layer's kernel.

#include <algorithm>

#include "base/parse.h"
#include "emmex/io.h"
#include "ir/low_precision.h"
#include "passes/families.h"
#include "passes/int8/fused_result.h"
#include "passes/rewriting.h"
#include "passes/subgraph.h"

namespace emmex::passes {
namespace {

using ops::Inputs;

struct Fused : FusedResult {
  bool with_sum = false;
  /// Whether the addend is the data, and so no input of its own.
  bool dedup_sum = false;
  std::optional<bool> channel_wise_quantize{};
  /// As JSON, which tells two nodes' Plans apart.
  std::string subgraph{};

  std::shared_ptr<const Subgraph> graph{};
  const Node* layer = nullptr;
  /// The inputs that are quantized, in the order of their ranges.
  std::vector<int> quantized_inputs{};
  std::vector<ops::Input> inputs{};
  DType calibrated_dtype = DType::kInt8;
};

bool is_never_negative(const Node& node) {
  static const auto* const always =
      new NameSet(operators_named({"relu", "abs", "exp", "sqrt", "square", "_npi_absolute",
                                   "_npi_exp", "_npi_sqrt", "_npi_square"}));
  if (operator_of(node) == "clip") return parse_real(parameter_of(node, "a_min").value_or("")) >= 0;
  if (operator_of(node) != "Activation") return always->contains(operator_of(node));
  const auto kind = parameter_of(node, "act_type");
  return kind == "relu" || kind == "sigmoid" || kind == "softrelu";
}

// Its operands must be the first inputs.
const Node* layer_in(const Subgraph& graph, std::string_view op) {
  const graph::NodeOrder& order = graph.order();
  const auto layer = std::ranges::find_if(
      order.nodes(), [](const NodePointer& node) { return !node->is_variable(); });
  const auto source = [](const Entry& input) -> const Node* { return input.node.get(); };
  if (layer == order.nodes().end() || operator_of(**layer) != op ||
      std::ranges::mismatch((*layer)->inputs, order.variables(), {}, source).in1 !=
          (*layer)->inputs.end() ||
      graph.symbol().output_count() != 1)
    fail("its subgraph must start with a {} of the first inputs, and have one output", op);
  return layer->get();
}

void list_inputs(Fused& p) {
  const bool is_dense = operator_of(*p.layer) == "FullyConnected";
  const std::vector<ops::Input> own = p.layer->call.inputs();
  p.inputs = p.graph->inputs();
  for (std::size_t i = 0; i < own.size(); ++i) p.inputs[i].name = own[i].name;
  const bool has_addend = p.with_sum && !p.dedup_sum && p.inputs.size() > own.size();
  if (has_addend) p.inputs.back().name = "sum";
  if (!p.quantized) return;
  p.quantized_inputs = ir::all_axes(
      is_dense && !p.channel_wise_quantize.value_or(false) ? static_cast<int>(own.size()) : 1);
  if (has_addend && (!is_dense || p.returns_integers()))
    p.quantized_inputs.push_back(p.graph->input_count() - 1);
  for (const int place : p.quantized_inputs) {
    const ops::Input input = p.inputs[place];
    for (const char* end : {"_min", "_max"}) p.inputs.push_back({input.name + end, input.role});
  }
}

ops::Call read_call(const ops::Operator& op, std::string_view layer, Attrs attrs,
                    std::vector<Symbol> subgraphs) {
  // These only repeat what the subgraph holds.
  for (const char* key : {"with_bn", "with_act", "with_relu", "with_eltwise", "with_postsum_act",
                          "with_postsum_relu", "num_args"})
    attrs.erase(key);
  const auto p = std::static_pointer_cast<Fused>(parsed_options(op, attrs));
  if (subgraphs.empty() && !p->subgraph.empty()) subgraphs = {symbol_from_json(p->subgraph)};
  p->graph = only_subgraph(subgraphs);
  p->subgraph = to_json(subgraphs[0]);
  p->layer = layer_in(*p->graph, layer);
  if (is_never_negative(*p->graph->symbol().heads()[0].node)) p->calibrated_dtype = DType::kUint8;
  list_inputs(*p);
  return {&op, p, std::move(subgraphs)};
}

void fused_types(const Fused& p, ops::Types& t) {
  if (!p.quantized) {
    p.graph->infer(t, !p.enabled_float_output);
    return t.unify(t.output(), p.enabled_float_output.value_or(DType::kUnknown));
  }
  for (int port = 0; port < p.graph->input_count(); ++port) {
    if (std::ranges::count(p.quantized_inputs, port) == 0) {
      t.unify(port, DType::kFloat32);
    } else if (port == 0 || port >= std::ssize(p.layer->inputs)) {
      check_bytes(t, port);
    } else if (port == 1 || t[port] != DType::kInt32) {
      t.unify(port, DType::kInt8);
    }
  }
  t.unify(t.output(), p.dtype(p.calibrated_dtype));
  range_types(t, p.graph->input_count());
}

struct Filters {
  Value integers;
  /// One for all, or one for each.
  Value steps;
};

// A BatchNorm that follows only scales each filter, so it changes none of these integers.
Filters quantized_by_filter(Value weight) {
  if (weight.shape().size() == 0) fail("weights of shape {} can't be quantized", weight.shape());
  const Value largest = reduce(ir::Reduction::kMax, abs(weight), ir::axis_range(1, weight.rank()));
  return {saturated(weight * where(largest > 0, 127 / largest, 0), DType::kInt8),
          flat(largest / 127)};
}

Values lower_quantized(const Fused& p, Inputs& in) {
  const graph::NodeOrder& order = p.graph->order();
  Values real = in.values();
  Values steps(real.size());
  for (int range = p.graph->input_count(); const int place : p.quantized_inputs) {
    const Quantized input = quantized_input(in, place, std::exchange(range, range + 2));
    real[place] = input.real();
    steps[place] = input.step();
  }
  const Filters filters = steps[1] ? Filters{in[1], steps[1]} : quantized_by_filter(in[1]);
  const Sums sums = integer_sums(p.layer->call, in[0], filters.integers, DType::kFloat32);
  Value y = sums.value * sums.spread(filters.steps * steps[0]);
  if (p.layer->inputs.size() > 2) y = y + sums.spread(real[2]);

  Values values(order.nodes().size());
  for (int i = 0; const Node* variable : order.variables())
    values[order.index_of(*variable)] = real[i++];
  for (const NodePointer& node : order.nodes()) {
    if (node->is_variable()) continue;
    Values operands;
    for (const Entry& input : node->inputs) {
      if (input.index > 0) fail("its subgraph reads '{}'", graph::name_of(input));
      operands.push_back(values[order.index_of(*input.node)]);
    }
    if (node.get() != p.layer) y = lower_as(node->call, operands);
    values[order.index_of(*node)] = y;
  }
  return p.outputs_of(stop_gradient(y), p.calibrated_dtype);
}

void add_fused(ops::Registry& registry, const std::string& name, std::string_view layer,
               std::string_view doc) {
  ops::Params params =
      result_params<Fused>() +
      ops::Params{ops::param(&Fused::with_sum, "with_sum", "The last input is added."),
                  ops::param(&Fused::dedup_sum, "dedup_sum", "That input is the data."),
                  ops::param(&Fused::channel_wise_quantize, "channel_wise_quantize",
                             "A dense layer takes float32 weights, and quantizes each row."),
                  ops::param(&Fused::subgraph, "subgraph", "The graph, as JSON.")};
  for (ops::Param& param : params) param.is_listed = false;
  ops::Operator& op = registry.add(
      op::Function<Fused>(name),
      {.doc = doc,
       .list_inputs = [](const Fused& p) { return p.inputs; },
       .outputs =
           [](const Fused& p) {
             return p.returns_integers() ? ops::Outputs{{"output"}, {"output_min"}, {"output_max"}}
                                         : ops::Outputs(1);
           },
       .params = params,
       .infer =
           [](const Fused& p, ops::Shapes& s) {
             p.graph->infer(s);
             range_shapes(s, p.graph->input_count());
           },
       .types = fused_types,
       .lower =
           [](const Fused& p, Inputs& in) {
             return p.quantized ? lower_quantized(p, in) : p.graph->lower(in);
           }});
  op.read_call = [&op, layer](const Attrs& attrs, std::vector<Symbol> subgraphs) {
    return read_call(op, layer, attrs, std::move(subgraphs));
  };
}

}  // namespace

void add_fused_ops(ops::Registry& registry) {
  for (const char* dialect : {"mkldnn", "onednn"}) {
    add_fused(registry, text("_sg_{}_conv", dialect), "Convolution",
              "A Convolution with its BatchNorm, addend and activation, in float32 or in int8.");
    add_fused(registry, text("_sg_{}_fully_connected", dialect), "FullyConnected",
              "A FullyConnected with its activation and addend, in float32 or in int8.");
  }
}

}  // namespace emmex::passes
