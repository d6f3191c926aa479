#include "c_api/support/operator_listing.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <unordered_map>

#include "base/collections.h"
#include "base/fork.h"
#include "c_api/support/arguments.h"
#include "c_api/support/version.h"
#include "io/formats/symbol_json.h"

namespace emmex::c_api {
namespace {

using ops::Param;
using Kind = Param::Kind;

std::string choices_text(const Param& param) {
  std::vector<std::string_view> names = param.choices;
  if (param.kind == Kind::kDType && names.empty()) {
    for (int code = 0; code < kDTypeCount; ++code) names.push_back(name_of(dtype_from_code(code)));
  }
  // The activations that came with 2.0 are operators of 2.0, too.
  std::erase_if(names, [](std::string_view name) {
    const ops::Operator* const op = ops::find_operator(name);
    return op != nullptr && op->is_new_in_2 && spelling() == ops::Spelling::kBefore2;
  });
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

Listing describe(const ops::Operator& op) {
  std::vector<Argument> arguments;
  arguments.reserve(op.subgraph_names.size() + op.input_names.size() + op.params.size());
  for (const std::string& name : op.subgraph_names)
    arguments.push_back({name, "Symbol", "A subgraph."});
  for (const std::string& name : op.input_names)
    arguments.push_back({name, "NDArray-or-Symbol", "An input."});
  if (op.is_variadic) {
    if (op.input_names.empty()) arguments.push_back({"data"});
    arguments.back() = {arguments.back().name, "NDArray-or-Symbol[]", "A list of inputs."};
  }
  const std::shared_ptr<void> defaults = op.copy_options(nullptr);
  for (const Param& param : op.params) {
    const std::string_view name = ops::listed_name(param, spelling());
    if (!name.empty())
      arguments.push_back(
          {std::string(name), type_string(param, defaults.get()), std::string(param.doc)});
  }
  return {std::string(ops::name_of(op, spelling())), op.doc, arguments};
}

// The names of 0.9 that are gone, or that now mean another operator.
const ByName<std::string_view>& early_names() {
  static const ByName<std::string_view> kNames = {{"_sample_uniform", "_random_uniform"},
                                                  {"_sample_normal", "_random_normal"},
                                                  {"CuDNNBatchNorm", "BatchNorm"}};
  return kNames;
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

const Listing& listing_of(const ops::Operator& op) {
  static auto* const mutex = new LeafMutex;
  static auto* const listings = new std::unordered_map<const ops::Operator*, Listing>;
  Listing listing = describe(op);
  const std::scoped_lock lock(*mutex);
  return listings->try_emplace(&op, std::move(listing)).first->second;
}

std::vector<const ops::Operator*> listed_operators() {
  std::vector<const ops::Operator*> operators = ops::all_operators();
  std::erase_if(operators, [](const ops::Operator* op) {
    return ops::listed_names(*op, spelling()).empty() ||
           &operator_called(ops::name_of(*op, spelling())) != op;
  });
  return operators;
}

OperatorLists& operator_lists() {
  static std::atomic<OperatorLists*> newest = nullptr;
  const std::vector<const ops::Operator*> operators = listed_operators();
  auto handles = map_to_vector(operators, [](const auto* op) { return handle_of(*op); });
  if (OperatorLists* const known = newest; known != nullptr && known->handles == handles)
    return *known;
  std::set<std::string> names;
  for (const ops::Operator* op : operators) names.merge(ops::listed_names(*op, spelling()));
  if (kApi == Api::k0_9) {
    for (const auto& [name, later] : early_names()) names.insert(name);
  }
  auto* const lists = new OperatorLists{std::move(handles)};
  lists->names.assign({names.begin(), names.end()});
  newest = lists;
  return *lists;
}

const ops::Operator& operator_called(std::string_view name) {
  return ops::operator_named(kApi == Api::k0_9 ? value_or(early_names(), name, name) : name,
                             spelling());
}

Attrs parameters_of(const ops::Operator& op, std::int64_t count, const char* const* keys,
                    const char* const* values) {
  Attrs attrs = attrs_of(count, keys, values);
  formats::upgrade_parameters(static_cast<int>(kApi), op, attrs);
  return attrs;
}

}  // namespace emmex::c_api
