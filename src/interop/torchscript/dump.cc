// Prints a Module's tree as text.

#include "base/error.h"
#include "base/nesting.h"
#include "base/unicode.h"
#include "emmex/module.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/syntax/printer.h"

namespace emmex {
namespace torchscript {
namespace {

constexpr int kIndent = 2;

std::string elements_text(const NDArray& array) {
  std::string items;
  const auto add = [&](const auto& numbers) {
    for (const auto number : numbers) items += text("{}{}", items.empty() ? "" : ", ", number);
  };
  if (!is_floating(array.dtype())) {
    add(array.to_vector<std::int64_t>());
  } else if (array.dtype() == DType::kFloat64) {
    add(array.to_vector<double>());
  } else {
    add(array.to_vector<float>());
  }
  return "[" + items + "]";
}

std::string member_text(const Member& member, const DumpOptions& options) {
  const char* const role = member.role == Role::kParameter ? "parameter"
                           : member.role == Role::kBuffer  ? "buffer"
                                                           : "attribute";
  const bool shows_value =
      member.role == Role::kAttribute ? options.attribute_values : options.parameter_values;
  const auto* const array = member.value.get<NDArray>();
  std::string line =
      text("{} {}: {}", role, printable(member.name),
           array != nullptr ? repr(member.value) : to_string(member.type.value_or(Type{"Any"})));
  if (shows_value) line += " = " + (array != nullptr ? elements_text(*array) : repr(member.value));
  return line;
}

std::string graph_text(const GraphMethod& method, const std::string& margin) {
  const auto names_of = [](const std::vector<graph::Entry>& entries) {
    std::string names;
    for (const graph::Entry& entry : entries)
      names += (names.empty() ? "" : ", ") + printable(graph::name_of(entry));
    return names;
  };
  std::string lines;
  for (const auto& node : method.op.order().nodes()) {
    if (node->is_variable()) continue;
    std::string arguments = names_of(node->inputs);
    for (const auto& [key, value] : ops::attrs_of(node->call))
      arguments += text("{}{}={}", arguments.empty() ? "" : ", ", key, printable(value));
    lines += text("{}{} = {}({})\n", margin, names_of(graph::outputs_of(node)), node->call.op->name,
                  arguments);
  }
  return text("{}{}return {}\n", lines, margin, names_of(method.op.symbol().heads()));
}

std::string method_text(const Function& method, int indent, const DumpOptions& options) {
  const auto unchanged = [](const std::string& name) { return name; };
  std::string source = source_of(method, indent, unchanged);
  // Only a script's names are identifiers. Any other method has just its head so far.
  if (method.source == nullptr) source = printable(source.substr(0, source.size() - 1)) + "\n";
  if (!options.method_bodies) return source.substr(0, source.find(":\n")) + "\n";
  const std::string margin(indent + kIndent, ' ');
  if (method.graph) source += graph_text(*method.graph, margin);
  return method.native ? source + margin + "(C++)\n" : source;
}

std::string module_text(const Object& module, int indent, const DumpOptions& options) {
  const Nesting nesting("modules are");
  const std::string margin(indent + kIndent, ' ');
  std::string lines = text("module {} {{\n", printable(module.name));
  for (const Member& member : module.members) {
    if (module_in(member.value) == nullptr) lines += margin + member_text(member, options) + "\n";
  }
  for (const FunctionPointer& method : module.methods)
    lines += method_text(*method, indent + kIndent, options);
  for (const Member& member : module.members) {
    if (const Object* const child = module_in(member.value))
      lines += text("{}{}: {}", margin, printable(member.name),
                    module_text(*child, indent + kIndent, options));
  }
  return lines + std::string(indent, ' ') + "}\n";
}

}  // namespace
}  // namespace torchscript

std::string Module::dump(const DumpOptions& options) const {
  return torchscript::module_text(*object_, 0, options);
}

}  // namespace emmex
