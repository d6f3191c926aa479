#include "interop/torchscript/syntax/tree.h"

#include <algorithm>
#include <array>

namespace emmex::torchscript {

ClassPointer Library::find_class(std::string_view name) const {
  const auto found = classes.find(name);
  return found == classes.end() ? nullptr : ClassPointer(shared_from_this(), &found->second);
}

FunctionPointer Library::find_function(std::string_view name) const {
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : share(found->second);
}

ObjectPointer instance_of(const ClassPointer& declared) {
  auto object = std::make_shared<Object>();
  object->name = declared->name.substr(declared->name.rfind('.') + 1);
  object->declared = declared;
  object->is_module = declared->kind == Class::Kind::kModule;
  for (const Function& method : declared->methods) object->methods.emplace_back(declared, &method);
  return object;
}

IValue enum_member(const ClassPointer& declared, const Field& constant) {
  return tuple_of({constant.name, constant.value->value}, declared);
}

const Infix* find_infix(std::string_view symbol) {
  static constexpr std::array<Infix, 25> kInfixes = {{
      {"or", 1, ""},           {"and", 2, ""},
      {"<", 4, "lt"},          {"<=", 4, "le"},
      {">", 4, "gt"},          {">=", 4, "ge"},
      {"==", 4, "eq"},         {"!=", 4, "ne"},
      {"is", 4, "__is__"},     {"is not", 4, "__isnot__"},
      {"in", 4, "__in__"},     {"not in", 4, "__notin__"},
      {"|", 5, "__or__"},      {"^", 6, "__xor__"},
      {"&", 7, "__and__"},     {"<<", 8, "__lshift__"},
      {">>", 8, "__rshift__"}, {"+", 9, "add"},
      {"-", 9, "sub"},         {"*", 10, "mul"},
      {"/", 10, "div"},        {"//", 10, "floordiv"},
      {"%", 10, "remainder"},  {"@", 10, "matmul"},
      {"**", 12, "pow"},
  }};
  const auto* const found = std::ranges::find(kInfixes, symbol, &Infix::symbol);
  return found == kInfixes.end() ? nullptr : found;
}

}  // namespace emmex::torchscript
