#include "interop/torchscript/export/graph_source.h"

#include <algorithm>
#include <cmath>
#include <set>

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

void require_forms(const graph::NodeOrder& order) {
  std::set<std::string> missing;
  for (const auto& node : order.nodes()) {
    if (!node->is_variable() && !all_forms().contains(node->call.op->name))
      missing.insert(node->call.op->name);
  }
  if (!missing.empty()) {
    fail(ErrorKind::kNotImplemented, "these operators have no form in TorchScript: {}",
         formats::listing(missing, missing.size()));
  }
}

// None may hide a name that the code uses, or be taken for a temporary.
std::vector<std::string> argument_names(const std::vector<std::string>& inputs) {
  std::set<std::string> taken = {"self",  "torch", "ops", "getattr",
                                 "range", "inf",   "nan", "Tensor"};
  std::vector<std::string> names;
  for (const std::string& input : inputs) {
    std::string name = as_identifier(input);
    if (name.starts_with('_')) name.insert(0, "input");
    while (!taken.insert(name).second) name += "_";
    names.push_back(name);
  }
  return names;
}

class Writer {
 public:
  Writer(const GraphMethod& method, const Object& module)
      : method_(method),
        order_(method.op.order()),
        arguments_(argument_names(method.inputs)),
        names_(order_.entry_count()),
        is_state_(order_.nodes().size(), true) {
    std::vector<DType> known;
    for (const graph::Node* variable : order_.variables())
      known.push_back(name_variable(*variable, module));
    dtypes_ = graph::infer_entry_types(order_, known);
    for (const graph::Entry& head : method.op.symbol().heads())
      is_state_[order_.index_of(*head.node)] = false;
    for (const auto& node : order_.nodes()) {
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->call.op->name != "RNN" || i < 2)
          is_state_[order_.index_of(*node->inputs[i].node)] = false;
      }
    }
  }

  std::string source(const std::string& name) {
    std::string lines = text("  def {}(self", name);
    for (const std::string& argument : arguments_) lines += text(", {}: Tensor", argument);
    lines += "):\n";
    for (const auto& node : order_.nodes()) {
      try {
        if (!node->is_variable()) lines += statement(*node);
      } catch (const Error& error) {
        rethrow_at(graph::place_of(*node), error);
      }
    }
    const std::vector<std::string> results = names_of(method_.op.symbol().heads());
    return text("{}    return {}\n", lines, formats::listing(results, results.size()));
  }

 private:
  // Returns its dtype, if that is known.
  DType name_variable(const graph::Node& variable, const Object& module) {
    std::string& name = names_[order_.entry_id(variable, 0)];
    if (const std::optional<std::size_t> position = method_.input_position(variable))
      name = arguments_[*position];
    if (!name.empty() || method_.is_label(variable)) return DType::kUnknown;
    const auto member = std::ranges::find(module.members, variable.name, &Member::name);
    if (member == module.members.end() || !member->value.is<NDArray>())
      fail("the graph's variable {} is neither an input nor a tensor of the module",
           string_literal(variable.name));
    name = text("getattr(self, {})", string_literal(variable.name));
    return member->value.get<NDArray>()->dtype();
  }

  std::vector<std::string> names_of(const std::vector<graph::Entry>& entries) const {
    std::vector<std::string> names;
    for (const graph::Entry& entry : entries) {
      names.push_back(names_[order_.entry_id(entry)]);
      if (names.back().empty() && !entry.node->is_variable())
        fail("the hidden output '{}' can't be read", graph::name_of(entry));
    }
    return names;
  }

  std::string statement(const graph::Node& node) {
    const int first = order_.entry_id(node, 0);
    const Site site = {node, names_of(node.inputs),
                       dtypes_[node.inputs.empty() ? first : order_.entry_id(node.inputs[0])],
                       is_state_[order_.index_of(node)]};
    std::string value = all_forms().at(node.call.op->name)(site);
    const int count = node.call.visible_output_count();
    // PyTorch widens integers where MXNet keeps their dtype. Positions choose their own.
    const std::string& op = node.call.op->name;
    const bool may_be_positions = op == "argmax" || op == "argmin" || op == "topk";
    if (count == 1 && !may_be_positions &&
        (!is_floating(dtypes_[first]) || dtypes_[first] != site.dtype))
      value = text("torch.to({}, {})", value, code_of(dtypes_[first]));
    std::string targets;
    for (int i = 0; i < count; ++i)
      targets += (i > 0 ? ", " : "") + (names_[first + i] = text("_{}", first + i));
    return text("    {} = {}\n", targets, value);
  }

  const GraphMethod& method_;
  const graph::NodeOrder& order_;
  std::vector<std::string> arguments_;
  // Indexed by NodeOrder::entry_id.
  std::vector<std::string> names_;
  std::vector<DType> dtypes_;
  /// Indexed by NodeOrder::index_of.
  std::vector<bool> is_state_;
};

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
  require_forms(method.graph->op.order());
  return Writer(*method.graph, module).source(method.name);
}

}  // namespace emmex::torchscript
