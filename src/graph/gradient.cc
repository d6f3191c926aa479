#include "graph/gradient.h"

#include <algorithm>

#include "base/collections.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "graph/program.h"
#include "ir/gradient.h"
#include "ops/registry.h"

namespace emmex::graph {
namespace {

constexpr std::string_view kName = "_gradient";

struct Forward {
  explicit Forward(const Symbol& given)
      : symbol(deep_copy(given)), order(symbol), program(symbol) {}

  Symbol symbol;
  NodeOrder order;
  Program program;
};

struct Gradient {
  std::int64_t num_args = 0;
  Shape wrt;
  bool head_gradients = false;
  std::shared_ptr<const Forward> forward;

  int variable_count() const { return static_cast<int>(forward->order.variables().size()); }
};

void take_forward(void* options, const std::vector<Symbol>& subgraphs) {
  Gradient& p = *static_cast<Gradient*>(options);
  p.forward = std::make_shared<const Forward>(subgraphs[0]);
  for (const auto& node : p.forward->order.nodes()) {
    if (!node->is_variable() && node->call.op->is_opaque())
      fail(ErrorKind::kNotImplemented, "the gradient of {} can't be a graph", place_of(*node));
  }
  if (p.wrt.rank() == 0) fail("no gradient is asked for");
  for (const std::int64_t position : p.wrt) {
    if (position >= p.variable_count()) fail("the graph has no variable {}", position);
  }
}

std::vector<ops::Input> inputs_of(const Gradient& p) {
  if (p.forward == nullptr) return {};
  std::vector<ops::Input> inputs = ops::numbered_inputs(
      "data", p.variable_count() + (p.head_gradients ? p.forward->symbol.output_count() : 0));
  for (int i = 0; const Node* variable : p.forward->order.variables()) {
    if (p.forward->order.is_auxiliary(*variable)) inputs[i].role = ops::InputRole::kState;
    ++i;
  }
  return inputs;
}

template <class Ports, class Infer>
void infer_through(const Gradient& p, Ports& ports, Infer infer) {
  const NodeOrder& order = p.forward->order;
  std::vector<decltype(ports[0])> given;
  given.reserve(p.variable_count());
  for (int i = 0; i < p.variable_count(); ++i) given.push_back(ports[i]);
  const auto entries = infer(order, given);
  int port = 0;
  for (const Node* variable : order.variables())
    ports.unify(port++, entries[order.entry_id(*variable, 0)]);
  for (const Entry& head : p.forward->symbol.heads()) {
    if (p.head_gradients) ports.unify(port++, entries[order.entry_id(head)]);
  }
  for (int i = 0; i < p.wrt.rank(); ++i)
    ports.unify(ports.output(i), ports[static_cast<int>(p.wrt[i])]);
}

void infer_shapes(const Gradient& p, ops::Shapes& s) {
  infer_through(p, s, [](const NodeOrder& order, const std::vector<Shape>& given) {
    return infer_entry_shapes(order, given);
  });
}

void infer_types(const Gradient& p, ops::Types& t) {
  infer_through(p, t, [](const NodeOrder& order, const std::vector<DType>& given) {
    return infer_entry_types(order, given, DType::kUnknown);
  });
}

ir::Values lower_gradient(const Gradient& p, ops::Inputs& in) {
  const auto end = in.values().begin() + p.variable_count();
  // One value may serve as several variables, each with a gradient of its own.
  ir::Values variables;
  for (auto value = in.values().begin(); value != end; ++value) {
    variables.push_back(ir::with_gradient(
        *value, {*value},
        [](const ir::Values&, ir::Value, ir::Value grad) { return ir::Values{grad}; }));
  }
  const ir::Values heads = p.forward->program.lower(in.environment(), variables).outputs;
  ir::Values seeds(end, in.values().end());
  for (std::size_t i = seeds.size(); i < heads.size(); ++i)
    seeds.push_back(ir::full_like(heads[i], 1));
  ir::Values sources;
  for (const std::int64_t position : p.wrt) sources.push_back(variables[position]);
  return ir::differentiate(heads, seeds, sources);
}

std::vector<Entry> gradient_node(const Symbol& forward, const Shape& positions,
                                 std::vector<Entry> inputs, bool has_head_gradients) {
  const Attrs attrs = {{"wrt", to_string(positions)},
                       {"head_gradients", has_head_gradients ? "True" : "False"}};
  return outputs_of(make_node(ops::operator_named(kName), "", attrs, std::move(inputs), {},
                              {deep_copy(forward)}));
}

}  // namespace

Symbol gradient_of(const Symbol& symbol, const std::vector<std::string>& arguments) {
  const std::vector<Entry> variables = variables_of(symbol);
  const std::vector<std::string> known = symbol.arguments();
  Shape positions;
  for (const std::string& name : arguments) {
    if (std::ranges::count(known, name) == 0) fail("the symbol has no argument '{}'", name);
    positions.push_back(
        std::ranges::find(variables, name, [](const Entry& entry) { return entry.node->name; }) -
        variables.begin());
  }
  return Symbol(gradient_node(symbol, positions, variables, false));
}

std::vector<Entry> replay_gradient(
    const std::function<std::vector<Entry>(std::vector<Entry>)>& forward,
    const std::vector<bool>& wanted, const std::vector<Entry>& all) {
  std::vector<Entry> stand_ins;
  stand_ins.reserve(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i)
    stand_ins.push_back({make_variable(text("data{}", i), {})});
  const Symbol graph(forward(stand_ins));
  const std::vector<Entry> variables = variables_of(graph);
  const auto position_in = [](const std::vector<Entry>& list, const Entry& entry) {
    return std::ranges::find(list, entry.node, &Entry::node) - list.begin();
  };
  std::vector<Entry> inputs = map_to_vector(
      variables, [&](const Entry& variable) { return all.at(position_in(stand_ins, variable)); });
  inputs.insert(inputs.end(), all.begin() + std::ssize(wanted), all.end());
  Shape positions;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) positions.push_back(position_in(variables, stand_ins[i]));
  }
  return gradient_node(graph, positions, std::move(inputs), true);
}

void add_gradient_op(ops::Registry& registry) {
  ops::Operator& op = registry.add(
      op::Function<Gradient>(kName),
      {.doc = "The gradients of a graph, which takes the first inputs as its variables.",
       .count_param = "num_args",
       .list_inputs = inputs_of,
       .outputs = [](const Gradient& p) { return ops::numbered_outputs(p.wrt.rank()); },
       .params = {ops::required(&Gradient::num_args, "num_args",
                                "The number of subgraphs and inputs."),
                  ops::required(&Gradient::wrt, "wrt", "The inputs whose gradients it returns.")
                      .at_least(0),
                  ops::param(&Gradient::head_gradients, "head_gradients",
                             "The last inputs are the outputs' gradients; else those are ones.")},
       .infer = infer_shapes,
       .types = infer_types,
       .lower = lower_gradient});
  op.subgraph_names = {"forward"};
  op.take_subgraphs = take_forward;
}

}  // namespace emmex::graph
