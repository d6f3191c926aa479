#include "abi/common/operator_listing.h"

#include <algorithm>
#include <unordered_map>

namespace emmex::abi {
namespace {

using ops::Param;
using Kind = Param::Kind;

std::string choices_text(const Param& param) {
  std::vector<std::string_view> names = param.choices;
  if (param.kind == Kind::kDType && names.empty()) {
    for (int code = 0; code < kDTypeCount; ++code) names.push_back(name_of(dtype_from_code(code)));
  }
  std::ranges::sort(names);
  std::string list = param.is_nullable ? "None" : "";
  for (const std::string_view name : names) list += text("{}'{}'", list.empty() ? "" : ", ", name);
  return "{" + list + "}";
}

bool is_choice(const Param& param) {
  return param.kind == Kind::kChoice || param.kind == Kind::kDType;
}

std::string type_text(const Param& param) {
  if (is_choice(param)) return choices_text(param);
  const bool is_nullable = param.is_nullable;
  switch (param.kind) {
    case Kind::kBool:
      return is_nullable ? "boolean or None" : "boolean";
    case Kind::kInteger:
      return is_nullable ? "int or None" : "int";
    case Kind::kReal:
      return is_nullable ? "double or None" : "float";
    case Kind::kString:
      return "string";
    case Kind::kShape:
    case Kind::kOptionalTuple:
      return is_nullable ? "Shape or None" : "Shape(tuple)";
    default:
      return "tuple of <float>";
  }
}

// "(1, 2)" as "[1,2]", and "(3,)" as "[3]".
std::string bracketed(std::string tuple) {
  if (!tuple.starts_with('(')) return tuple;
  std::erase(tuple, ' ');
  return "[" + tuple.substr(1, tuple.size() - (tuple.ends_with(",)") ? 3 : 2)) + "]";
}

std::string default_text(const Param& param, const void* defaults) {
  const std::string value = param.format(defaults);
  if (param.kind == Kind::kBool && value != "None") return value == "True" ? "1" : "0";
  const bool is_quoted =
      is_choice(param) || param.kind == Kind::kInteger || param.kind == Kind::kString;
  return is_quoted ? "'" + value + "'" : bracketed(value);
}

void describe(const ops::Operator& op, OperatorListing& listing) {
  std::vector<std::string> names = op.input_names;
  if (op.is_variadic && names.empty()) names.emplace_back("data");
  std::vector<std::string> types(names.size(), "NDArray-or-Symbol");
  std::vector<std::string> descriptions(names.size(), "An input.");
  if (op.is_variadic) {
    types.back() += "[]";
    descriptions.back() = "A list of inputs.";
  }
  names.insert(names.begin(), op.subgraph_names.begin(), op.subgraph_names.end());
  types.insert(types.begin(), op.subgraph_names.size(), "Symbol");
  descriptions.insert(descriptions.begin(), op.subgraph_names.size(), "A subgraph.");
  const std::shared_ptr<void> defaults = op.copy_options(nullptr);
  for (const Param& param : op.params) {
    if (!param.is_listed) continue;
    names.emplace_back(param.name);
    types.push_back(type_string(param, defaults.get()));
    descriptions.emplace_back(param.doc);
  }
  listing.names.assign(std::move(names));
  listing.types.assign(std::move(types));
  listing.descriptions.assign(std::move(descriptions));
}

}  // namespace

std::string type_string(const Param& param, const void* defaults) {
  if (param.is_required) return type_text(param) + ", required";
  // MXNet leaves the space out after a list of choices.
  return text("{},{}optional, default={}", type_text(param), is_choice(param) ? "" : " ",
              default_text(param, defaults));
}

const ops::Operator& operator_of(const void* handle) {
  return not_null(static_cast<const ops::Operator*>(handle), "operator");
}

OperatorListing& listing_of(const ops::Operator& op) {
  static auto* const listings = [] {
    auto* const all = new std::unordered_map<const ops::Operator*, OperatorListing>;
    for (const ops::Operator* listed : ops::all_operators()) describe(*listed, (*all)[listed]);
    return all;
  }();
  return listings->at(&op);
}

Strings& operator_names() {
  static auto* const list = [] {
    std::vector<std::string> names;
    for (const ops::Operator* op : ops::all_operators()) {
      names.push_back(op->name);
      names.insert(names.end(), op->aliases.begin(), op->aliases.end());
    }
    std::ranges::sort(names);
    auto* const strings = new Strings;
    strings->assign(std::move(names));
    return strings;
  }();
  return *list;
}

}  // namespace emmex::abi
