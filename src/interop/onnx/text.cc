// Prints a model in ONNX's textual syntax.

#include "interop/onnx/model.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kMostElementsShown = 8;

template <class Items, class Print>
std::string joined(const Items& items, Print print) {
  std::string out;
  for (std::string_view separator; const auto& item : items)
    out += text("{}{}", std::exchange(separator, ", "), print(item));
  return out;
}

template <class Items>
std::string joined(const Items& items) {
  return joined(items, std::identity());
}

std::string quoted_text(const std::string& name) { return text("{:?}", name); }

std::string identifier(const std::string& name) {
  constexpr std::string_view kPlain =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const bool is_plain =
      name.find_first_not_of(kPlain) == std::string::npos && (name.empty() || name[0] > '9');
  return is_plain ? name : quoted_text(name);
}

std::string text_of(const Port& port) {
  std::string_view type = name_of(port.dtype);
  if (port.dtype == DType::kFloat32) type = "float";
  if (port.dtype == DType::kFloat64) type = "double";
  Names axes;
  for (int axis = 0; axis < port.shape.rank(); ++axis) {
    if (port.shape[axis] >= 0) {
      axes.push_back(std::to_string(port.shape[axis]));
    } else {
      axes.push_back(port.axis_names[axis].empty() ? "?" : identifier(port.axis_names[axis]));
    }
  }
  return text("{}{} {}", type, axes.empty() ? "" : "[" + joined(axes) + "]", identifier(port.name));
}

std::string initializer_text(const Initializer& tensor) {
  const NDArray& array = tensor.array;
  std::string head = text_of({tensor.name, array.dtype(), array.shape()});
  if (array.size() > kMostElementsShown) return head;
  return text("{} = {{{}}}", head,
              is_floating(array.dtype()) ? joined(array.to_vector<double>())
                                         : joined(array.to_vector<std::int64_t>()));
}

std::string graph_text(const Graph& graph, const std::string& name);

std::string attribute_text(const Attributes::value_type& named) {
  const auto& [name, value] = named;
  if (value.graph) return text("{} = {}", name, graph_text(*value.graph, name));
  const std::string items = joined(value.integers) +
                            joined(value.reals, [](double x) { return text("{:#g}", x); }) +
                            joined(value.texts, quoted_text);
  return text("{} = {}", name, value.kind >= Attribute::Kind::kReals ? "[" + items + "]" : items);
}

std::string graph_text(const Graph& graph, const std::string& name) {
  std::string out = text("{} ({}) => ({})\n", name, joined(graph.inputs, text_of),
                         joined(graph.outputs, text_of));
  if (!graph.initializers.empty())
    out += text("<{}>\n", joined(graph.initializers, initializer_text));
  out += "{\n";
  for (const Node& node : graph.nodes) {
    const std::string attributes = joined(node.attributes, attribute_text);
    out += text("  {} = {} {}({})\n", joined(node.outputs, identifier), node.op,
                attributes.empty() ? "" : "<" + attributes + "> ", joined(node.inputs, identifier));
  }
  return out + "}";
}

}  // namespace

std::string to_text(const Model& model) {
  return text("<ir_version: 8, opset_import: [\"\" : {}]>\n{}\n", model.opset,
              graph_text(model.graph, "main"));
}

}  // namespace emmex::onnx
