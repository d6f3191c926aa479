// Upgrades nodes that older or newer versions of MXNet saved.

#include <algorithm>

#include "base/error.h"
#include "base/numpy_mode.h"
#include "io/formats/symbol_json.h"
#include "io/formats/variables.h"

namespace emmex::formats {
namespace {

constexpr std::int64_t kListsAuxiliaryInputs = 900;
constexpr std::int64_t kStoresInitializers = 904;
constexpr std::int64_t kCountsAxesFromTheEnd = 905;

void underscore_annotations(Attrs& attrs) {
  for (const std::string_view key : graph::kBareAnnotations) {
    if (const auto bare = attrs.extract(std::string(key))) {
      attrs.emplace(text("__{}__", key), bare.mapped());
    }
  }
}

// An operator's annotation for one of its inputs, such as `weight_lr_mult`.
struct InputAnnotation {
  std::string input;
  std::string_view key;
  std::string value;
};

std::vector<InputAnnotation> extract_input_annotations(Attrs& attrs) {
  std::vector<InputAnnotation> found;
  for (const std::string_view key : graph::kBareAnnotations) {
    const std::string suffix = text("_{}", key);
    const auto has_suffix = [&](const auto& attr) { return attr.first.ends_with(suffix); };
    for (const auto& attr : attrs) {
      if (!has_suffix(attr)) continue;
      found.push_back({attr.first.substr(0, attr.first.size() - suffix.size()), key, attr.second});
    }
    std::erase_if(attrs, has_suffix);
  }
  return found;
}

void annotate_input(const InputAnnotation& annotation, graph::Node& node) {
  const std::vector<ops::Input> inputs = node.call.inputs();
  const std::size_t position =
      std::ranges::find(inputs, annotation.input, &ops::Input::name) - inputs.begin();
  if (position < inputs.size() && node.inputs[position].node->is_variable()) {
    node.inputs[position].node->attrs[text("__{}__", annotation.key)] = annotation.value;
  } else {  // An AttrScope sets it on every node, even one without such an input.
    node.attrs[text("__{}_{}__", annotation.input, annotation.key)] = annotation.value;
  }
}

void add_initializers(const graph::Node& node) {
  const std::vector<ops::Input> inputs = node.call.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    graph::Node& source = *node.inputs[i].node;
    if (source.is_variable() && !inputs[i].initializer.empty()) {
      source.attrs.emplace("__init__", inputs[i].initializer);
    }
  }
}

// A count in the text could have a million variables made up, each with a copy of the attributes.
void check_missing_inputs(const ops::Operator& op, const std::string& name, const Attrs& attrs,
                          std::size_t listed, const std::vector<Symbol>& subgraphs) {
  constexpr std::size_t kMostMissing = 64;
  if (!op.is_variadic) return;
  try {
    const std::size_t count =
        ops::parse_call(op, attrs, static_cast<int>(listed), subgraphs).inputs().size();
    if (count > listed + kMostMissing)
      fail("it takes {} inputs, but the file lists {}", count, listed);
  } catch (const Error& error) {
    rethrow_at(text("{} '{}'", op.name, name), error);
  }
}

// MXNet 2.0 has three parameters for such a number, and `value_type` says which one holds it.
void take_typed_number(Attrs& attrs, const std::string& name, std::string_view pattern) {
  const auto type = attrs.find("value_type");
  if (type == attrs.end()) return;
  const std::string chosen = type->second;
  for (int code = 0; const char* const kind : {"int", "uint", "double"}) {
    const auto number = attrs.extract(std::string(pattern).replace(pattern.find("{}"), 2, kind));
    if (number && chosen == std::to_string(code)) attrs[name] = number.mapped();
    ++code;
  }
}

// What 2.0's beta writes into graphs, and its operators don't take.
void mend_slips(const ops::Operator& op, Attrs& attrs) {
  const auto respell = [&](const std::string& written, const std::string& meant) {
    if (const auto attr = attrs.extract(written)) attrs.emplace(meant, attr.mapped());
  };
  const auto drop_if_none = [&](const std::string& key) {
    if (attrs.contains(key) && attrs.at(key) == "None") attrs.erase(key);
  };
  if (op.name == "sort" || op.name == "argsort") respell("is_ascend_s", "is_ascend");
  if (op.name == "_npi_around") respell("decimal", "decimals");
  if (op.name == "_npi_hstack") drop_if_none("dim");
  if (op.name == "Pooling" || op.name == "_contrib_quantized_pooling") drop_if_none("output_size");
}

}  // namespace

void upgrade_parameters(std::int64_t version, const ops::Operator& op, Attrs& attrs) {
  if (version < kCountsAxesFromTheEnd && (op.name == "argmax" || op.name == "argmin")) {
    const auto axis = attrs.find("axis");
    if (axis != attrs.end() && axis->second == "-1") attrs.erase(axis);  // It meant all axes.
  }
  if (version < kVersion2) return;
  mend_slips(op, attrs);
  if (op.name == "_full") take_typed_number(attrs, "value", "{}_value");
  if (op.name == "_linspace") {
    take_typed_number(attrs, "start", "start_{}");
    take_typed_number(attrs, "stop", "stop_{}");
  }
  if (op.name == "_full" || op.name == "_linspace") attrs.erase("value_type");
  const auto dtype = attrs.find("dtype");
  if (dtype == attrs.end() || (dtype->second != "None" && dtype->second != "-1")) return;
  const auto param = std::ranges::find(op.params, "dtype", &ops::Param::name);
  if (param == op.params.end() || param->kind != ops::Param::Kind::kDType) return;
  dtype->second = param->is_nullable
                      ? "None"
                      : name_of(op.name == "_npi_indices" ? DType::kInt64 : default_dtype());
}

std::shared_ptr<graph::Node> upgraded_node(std::int64_t version, const ops::Operator* op,
                                           std::string name, Attrs attrs,
                                           std::vector<graph::Entry> inputs,
                                           std::vector<Symbol> subgraphs) {
  underscore_annotations(attrs);
  if (op == nullptr) {
    if (!inputs.empty() || !subgraphs.empty()) fail("the variable '{}' has inputs", name);
    return graph::make_variable(std::move(name), std::move(attrs));
  }
  upgrade_parameters(version, *op, attrs);
  const std::vector<InputAnnotation> annotations = extract_input_annotations(attrs);
  const std::size_t listed_inputs = inputs.size();
  check_missing_inputs(*op, name, attrs, listed_inputs, subgraphs);
  auto node = graph::make_node(*op, std::move(name), std::move(attrs), std::move(inputs), {},
                               std::move(subgraphs));
  if (version >= kListsAuxiliaryInputs && node->inputs.size() != listed_inputs) {
    fail("{} takes {} inputs, but the file lists {}", graph::place_of(*node), node->inputs.size(),
         listed_inputs);
  }
  for (const InputAnnotation& annotation : annotations) annotate_input(annotation, *node);
  if (version < kStoresInitializers) add_initializers(*node);
  return node;
}

void respell_unknown_dimensions(const Symbol& symbol) {
  const graph::NodeOrder order(symbol);
  for (const auto& node : order.nodes()) {
    if (node->is_variable() && node->attrs.contains("__shape__"))
      node->attrs["__shape__"] = to_string(declared_shape(*node));
  }
}

}  // namespace emmex::formats
