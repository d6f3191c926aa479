#include "interop/torchscript/export/graph_source.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/collections.h"
#include "base/parse.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "interop/torchscript/export/forms.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/syntax/lexer.h"
#include "io/formats/listing.h"

namespace emmex::torchscript {
namespace {

const Forms& all_forms() {
  static const Forms* const forms = [] {
    auto* const all = new Forms;
    for (const auto add : {add_formula_forms, add_layout_forms, add_layer_forms}) add(*all);
    return all;
  }();
  return *forms;
}

using Names = std::vector<std::string>;

bool has_body(const graph::Node& node) {
  return node.call.op->name == "_foreach" || node.call.op->name == "_while_loop" ||
         node.call.op->name == "_cond";
}

void add_missing_forms(const graph::NodeOrder& order, std::set<std::string>& missing) {
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    if (!has_body(*node) && !all_forms().contains(node->call.op->name))
      missing.insert(node->call.op->name);
    for (const Symbol& body : node->call.subgraphs)
      add_missing_forms(graph::NodeOrder(body), missing);
  }
}

void require_forms(const graph::NodeOrder& order) {
  std::set<std::string> missing;
  add_missing_forms(order, missing);
  if (!missing.empty()) {
    fail(ErrorKind::kNotImplemented, "these operators have no form in TorchScript: {}",
         formats::listing(missing, missing.size()));
  }
}

// None may hide a name that the code uses, or be taken for a temporary.
std::vector<std::string> argument_names(const std::vector<std::string>& inputs) {
  std::set<std::string> taken = {"self", "torch",  "ops",  "getattr", "range", "inf",
                                 "nan",  "Tensor", "bool", "int",     "len"};
  std::vector<std::string> names;
  for (const std::string& input : inputs) {
    std::string name = as_identifier(input);
    if (name.starts_with('_')) name.insert(0, "input");
    while (!taken.insert(name).second) name += "_";
    names.push_back(name);
  }
  return names;
}

struct Operand {
  /// A label's is empty.
  std::string name;
  DType dtype = DType::kUnknown;
};
using Operands = std::vector<Operand>;

std::string joined(const Operands& operands) {
  return formats::listing(map_to_vector(operands, &Operand::name), operands.size());
}

// Whether each node's result is nothing but the first state of recurrent layers.
std::vector<bool> first_states(const Symbol& symbol, const graph::NodeOrder& order) {
  std::vector<bool> is_state(order.nodes().size(), true);
  for (const graph::Entry& head : symbol.heads()) is_state[order.index_of(*head.node)] = false;
  for (const auto& node : order.nodes()) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->call.op->name != "RNN" || i < 2)
        is_state[order.index_of(*node->inputs[i].node)] = false;
    }
  }
  return is_state;
}

class Writer {
 public:
  const std::string& lines() const { return lines_; }

  /// Adds the statements of a graph, from an operand for each variable to one for each output.
  Operands write(const Symbol& symbol, const Operands& variables) {
    const graph::NodeOrder order(symbol);
    const std::vector<DType> dtypes =
        graph::infer_entry_types(order, map_to_vector(variables, &Operand::dtype));
    const std::vector<bool> is_state = first_states(symbol, order);
    Names names(order.entry_count());
    for (std::size_t i = 0; i < variables.size(); ++i)
      names[order.entry_id(*order.variables()[i], 0)] = variables[i].name;
    const auto operand_of = [&](const graph::Entry& entry) {
      const int id = order.entry_id(entry);
      if (names[id].empty() && !entry.node->is_variable())
        fail("the hidden output '{}' can't be read", graph::name_of(entry));
      return Operand{names[id], dtypes[id]};
    };
    for (const auto& node : order.nodes()) {
      if (node->is_variable()) continue;
      const int first = order.entry_id(*node, 0);
      try {
        const Operands inputs = map_to_vector(node->inputs, operand_of);
        const Operands results = has_body(*node) ? write_control_flow(node->call, inputs)
                                                 : write_operator(*node, inputs, dtypes[first],
                                                                  is_state[order.index_of(*node)]);
        std::ranges::transform(results, names.begin() + first, &Operand::name);
      } catch (const Error& error) {
        rethrow_at(graph::place_of(*node), error);
      }
    }
    return map_to_vector(symbol.heads(), operand_of);
  }

 private:
  void line(const std::string& statement) {
    lines_ += std::string(2 * depth_, ' ') + statement + "\n";
  }

  void block(const std::string& head, FunctionRef<void()> write_body) {
    line(head + ":");
    ++depth_;
    write_body();
    --depth_;
  }

  Operand temporary(DType dtype = DType::kUnknown) { return {text("_{}", temporaries_++), dtype}; }

  Operand assigned(const std::string& value, DType dtype = DType::kUnknown) {
    Operand target = temporary(dtype);
    line(text("{} = {}", target.name, value));
    return target;
  }

  Operands write_operator(const graph::Node& node, const Operands& inputs, DType dtype,
                          bool is_state) {
    const Site site = {node, map_to_vector(inputs, &Operand::name),
                       inputs.empty() ? dtype : inputs[0].dtype, is_state};
    const std::string& op = node.call.op->name;
    std::string value = all_forms().at(op)(site);
    Operands results(node.call.visible_output_count());
    // PyTorch widens integers where MXNet keeps their dtype. Positions choose their own.
    const bool may_be_positions = op == "argmax" || op == "argmin" || op == "topk";
    if (results.size() == 1 && !may_be_positions && (!is_floating(dtype) || dtype != site.dtype))
      value = text("torch.to({}, {})", value, code_of(dtype));
    std::ranges::generate(results, [&] { return temporary(); });
    line(text("{} = {}", joined(results), value));
    return results;
  }

  // `places` has the place of each of the body's variables among the inputs.
  Operands write_body(const Symbol& body, const Shape& places, const Operands& inputs) {
    Operands variables;
    for (const std::int64_t place : places) variables.push_back(inputs[place]);
    return write(body, variables);
  }

  std::string write_condition(const ops::Call& call, const Operands& inputs) {
    const Shape places = parse_shape(ops::attrs_of(call).at("cond_input_locs"));
    return assigned(text("bool({})", write_body(call.subgraphs[0], places, inputs)[0].name)).name;
  }

  Operands write_control_flow(const ops::Call& call, const Operands& inputs) {
    const Attrs attrs = ops::attrs_of(call);
    const auto places = [&](const char* key) { return parse_shape(attrs.at(key)); };
    if (call.op->name == "_cond")
      return write_cond(call, {places("then_input_locs"), places("else_input_locs")}, inputs);
    if (call.op->name == "_while_loop")
      return write_loop(call, places("func_input_locs"), places("func_var_locs"), 0,
                        attrs.at("max_iterations"), inputs);
    const Shape data = places("in_data_locs");
    const Shape states = places("in_state_locs");
    return write_loop(call, graph::foreach_places(data, states, places("remain_locs")), states,
                      data.rank(), text("torch.size({}, 0)", inputs[0].name), inputs);
  }

  Operands write_cond(const ops::Call& call, const std::array<Shape, 2>& places,
                      const Operands& inputs) {
    const std::string holds = write_condition(call, inputs);
    Operands results(call.visible_output_count());
    std::ranges::generate(results, [&] { return temporary(); });
    for (const int branch : {0, 1}) {
      block(branch == 0 ? "if " + holds : "else", [&] {
        const Operands own = write_body(call.subgraphs[1 + branch], places[branch], inputs);
        line(text("{} = {}", joined(results), joined(own)));
      });
    }
    return results;
  }

  // The stacked rows, and then the states. Without `sequences` it is a while_loop, whose body runs
  // even if the condition fails at once, since the rows of zeros need its shapes.
  Operands write_loop(const ops::Call& call, const Shape& places, const Shape& state_variables,
                      int sequences, const std::string& count, Operands inputs) {
    const Symbol& body = call.subgraphs.back();
    Operands states;
    for (const std::int64_t variable : state_variables) {
      Operand& state = inputs[places[static_cast<int>(variable)]];
      state = states.emplace_back(assigned(state.name, state.dtype));
    }
    Operands lists(body.output_count() - states.size());
    std::ranges::generate(lists, [&] { return assigned("[]"); });
    const std::string step = temporary().name;
    block(text("for {} in range({})", step, count), [&] {
      const std::string runs = sequences == 0 ? write_condition(call, inputs) : "True";
      if (sequences == 0) block(text("if {} > 0 and not {}", step, runs), [&] { line("break"); });
      for (int i = 0; i < sequences; ++i)
        inputs[i] =
            assigned(text("torch.atleast_1d(torch.select({}, 0, {}))", inputs[i].name, step),
                     inputs[i].dtype);
      const Operands results = write_body(body, places, inputs);
      for (std::size_t i = 0; i < lists.size(); ++i) {
        const std::string& row = results[i].name;
        assigned(
            text("torch.append({}, {})", lists[i].name,
                 sequences > 0 ? row : text("{0} if {1} else torch.zeros_like({0})", row, runs)));
      }
      if (sequences == 0) block("if not " + runs, [&] { line("break"); });
      if (!states.empty())
        line(text("{} = {}", joined(states),
                  joined({results.begin() + std::ssize(lists), results.end()})));
    });
    Operands results;
    for (const Operand& list : lists) {
      const std::string rows =
          sequences > 0
              ? list.name
              : text("{0} + [torch.zeros_like({0}[0])] * ({1} - len({0}))", list.name, count);
      results.push_back(assigned(text("torch.stack({}, 0)", rows)));
    }
    results.insert(results.end(), states.begin(), states.end());
    return results;
  }

  std::string lines_;
  std::size_t depth_ = 2;
  int temporaries_ = 0;
};

Operand operand_for(const graph::Node& variable, const GraphMethod& method, const Names& arguments,
                    const Object& module) {
  if (const std::optional<std::size_t> position = method.input_position(variable))
    return {arguments[*position]};
  if (method.is_label(variable)) return {};
  const auto member = std::ranges::find(module.members, variable.name, &Member::name);
  if (member == module.members.end() || !member->value.is<NDArray>())
    fail("the graph's variable {} is neither an input nor a tensor of the module",
         string_literal(variable.name));
  return {text("getattr(self, {})", string_literal(variable.name)),
          member->value.get<NDArray>()->dtype()};
}

}  // namespace

std::string Site::number(double value) const {
  if (is_floating(dtype)) return float_literal(value);
  require(std::abs(value) < 0x1p63, "so large a number with integers");
  return std::to_string(static_cast<std::int64_t>(value));
}

void Site::require(bool condition, std::string_view what) {
  if (!condition) fail(ErrorKind::kNotImplemented, "{} has no form in TorchScript", what);
}

std::string list_literal(const std::vector<std::string>& items) {
  return "[" + formats::listing(items, items.size()) + "]";
}

std::string list_literal(const Shape& numbers) { return repr(list_of(numbers)); }
std::string bool_literal(bool flag) { return repr(flag); }
std::string float_literal(double number) { return repr(number); }

std::string graph_source(const Function& method, const Object& module) {
  if (!is_identifier(method.name))
    fail("{} can't name a method in TorchScript", string_literal(method.name));
  const GraphMethod& graph = *method.graph;
  require_forms(graph.op.order());
  const Names arguments = argument_names(graph.inputs);
  std::string head = text("  def {}(self", method.name);
  for (const std::string& argument : arguments) head += text(", {}: Tensor", argument);
  Operands variables;
  for (const graph::Node* variable : graph.op.order().variables())
    variables.push_back(operand_for(*variable, graph, arguments, module));
  Writer writer;
  const Operands results = writer.write(graph.op.symbol(), variables);
  return text("{}):\n{}    return {}\n", head, writer.lines(), joined(results));
}

}  // namespace emmex::torchscript
