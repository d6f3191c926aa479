#include "interop/torchscript/conversion.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/nesting.h"
#include "base/parse.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {
namespace {

constexpr const char* kValueIs = "a value is";

IValue copied(const IValue& value, std::unordered_map<const void*, IValue>& copies) {
  const Nesting nesting(kValueIs);
  if (value.identity() == nullptr) return value;
  if (const auto found = copies.find(value.identity()); found != copies.end()) return found->second;
  IValue copy;
  if (value.is<ListPointer>()) {
    copy = list_of(*value.items());
  } else if (const auto* tuple = value.get<TuplePointer>()) {
    copy = tuple_of((*tuple)->items, (*tuple)->named);
  } else if (const auto* old = value.get<DictPointer>()) {
    const auto dict = std::make_shared<Dict>();
    for (const IValue& key : (*old)->keys()) dict->set(key, (*old)->at(key));
    copy = dict;
  } else {
    copy = std::make_shared<Object>(value.object());
  }
  copies[value.identity()] = copy;
  for_each_part(copy, [&](IValue& part) { part = copied(part, copies); });
  return copy;
}

bool all_are(const IValues& values, const Type& type) {
  return std::ranges::all_of(values, [&](const IValue& item) { return is_instance(item, type); });
}

using Converted = std::optional<IValue>;

struct Conversion {
  const Library* library;
  /// Memoized by container and NamedTuple. One that holds a Union of itself would otherwise be
  /// tried an exponential number of times.
  std::map<std::pair<const IValues*, const Class*>, Converted> tried{};
};

Converted converted(const IValue& value, const Type& type, Conversion& conversion);

// `types` has one for each item, or one for all.
std::optional<IValues> converted_items(const IValues& items, const std::vector<Type>& types,
                                       Conversion& conversion) {
  IValues results;
  for (const IValue& item : items) {
    const Converted result = converted(item, types[results.size() % types.size()], conversion);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

Converted converted_named(const IValues& items, const ClassPointer& named, Conversion& conversion) {
  if (named->kind != Class::Kind::kNamedTuple || named->fields.size() != items.size())
    return std::nullopt;
  const auto [place, is_new] = conversion.tried.try_emplace({&items, named.get()});
  if (!is_new) return place->second;
  IValues results;
  for (const Field& field : named->fields) {
    const Converted result = converted(items[results.size()], field.type, conversion);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return place->second = tuple_of(std::move(results), named);
}

Converted converted_sequence(const IValues& items, const Type& type, Conversion& conversion) {
  const Library* const library = conversion.library;
  if (const ClassPointer named = library != nullptr ? library->find_class(type.name) : nullptr)
    return converted_named(items, named, conversion);
  if (type.name != "List" && (type.name != "Tuple" || type.arguments.size() != items.size()))
    return std::nullopt;
  std::optional<IValues> results = converted_items(items, type.arguments, conversion);
  if (!results) return std::nullopt;
  return type.name == "List" ? list_of(std::move(*results)) : tuple_of(std::move(*results));
}

Converted converted(const IValue& value, const Type& type, Conversion& conversion) {
  const Nesting nesting(kValueIs);
  if (is_instance(value, type)) return value;
  if (type.name == "float" && value.is<std::int64_t>()) return value.real();
  if (type.name == "Device" && value.is<std::string>()) return device_named(value.string());
  if (type.name == "Optional" || type.name == "Union") {
    for (const Type& choice : type.arguments) {
      if (Converted result = converted(value, choice, conversion)) return result;
    }
    return std::nullopt;
  }
  if (const IValues* items = value.items()) return converted_sequence(*items, type, conversion);
  const auto* old = value.get<DictPointer>();
  if (old == nullptr || type.name != "Dict") return std::nullopt;
  const auto keys = converted_items((*old)->keys(), {type.arguments[0]}, conversion);
  const auto values = converted_items((*old)->values(), {type.arguments[1]}, conversion);
  if (!keys || !values) return std::nullopt;
  auto dict = std::make_shared<Dict>();
  for (std::size_t i = 0; i < keys->size(); ++i) dict->set((*keys)[i], (*values)[i]);
  return dict;
}

Type common_type(const IValues& values, const Type& fallback) {
  constexpr std::size_t kMostChoices = 64;
  std::vector<Type> types;
  for (const IValue& value : values) {
    Type type = type_of(value);
    if (std::ranges::find(types, type) == types.end()) types.push_back(std::move(type));
    if (types.size() > kMostChoices) return {"Any"};
  }
  if (types.size() <= 1) return types.empty() ? fallback : types[0];
  if (types.size() == 2 && std::erase(types, Type{"NoneType"}) == 1) return {"Optional", types};
  return {"Union", types};
}

}  // namespace

Context device_named(std::string_view name) {
  const std::size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon);
  if (kind != "cpu" && kind != "cuda") fail("there is no device {}", string_literal(name));
  if (kind == "cpu") return cpu();
  return gpu(colon == name.npos ? 0 : static_cast<int>(parse_integer(name.substr(colon + 1))));
}

IValue from_dynamic(const Dynamic& value) {
  const Nesting nesting(kValueIs);
  using enum Dynamic::Kind;
  switch (value.kind()) {
    case kNone:
      return {};
    case kTensor:
      return value.tensor();
    case kInt:
      return value.as_int();
    case kFloat:
      return value.as_float();
    case kBool:
      return value.as_bool();
    case kString:
      return value.as_string();
    case kDict: {
      const auto dict = std::make_shared<Dict>();
      for (const auto& [key, item] : value.entries())
        dict->set(from_dynamic(key), from_dynamic(item));
      return dict;
    }
    default:
      IValues items;
      for (const Dynamic& item : value.items()) items.push_back(from_dynamic(item));
      return value.kind() == kList ? list_of(std::move(items)) : tuple_of(std::move(items));
  }
}

Dynamic to_dynamic(const IValue& value) {
  const Nesting nesting(kValueIs);
  if (value.is_none()) return {};
  if (const auto* array = value.get<NDArray>()) return *array;
  if (const auto* flag = value.get<bool>()) return *flag;
  if (value.is_number()) return value.is<double>() ? Dynamic(value.real()) : value.integer();
  if (value.is<std::string>() || value.is<Context>()) return str(value);
  if (const IValues* parts = value.items()) {
    Dynamic::Items items;
    for (const IValue& part : *parts) items.push_back(to_dynamic(part));
    return (value.is<ListPointer>() ? Dynamic::list : Dynamic::tuple)(std::move(items));
  }
  Dynamic::Entries entries;
  if (const auto* dict = value.get<DictPointer>()) {
    for (const IValue& key : (*dict)->keys())
      entries.emplace_back(to_dynamic(key), to_dynamic((*dict)->at(key)));
  } else if (value.is<ObjectPointer>() && !value.object().is_module) {
    for (const Member& member : value.object().members)
      entries.emplace_back(member.name, to_dynamic(member.value));
  } else {
    fail(ErrorKind::kType, "a value of type {} can't leave a script", kind_of(value));
  }
  return Dynamic::dict(std::move(entries));
}

void for_each_part(const IValue& value, FunctionRef<void(IValue&)> visit) {
  const auto* dict = value.get<DictPointer>();
  if (IValues* const parts = dict != nullptr ? &(*dict)->values() : value.items()) {
    for (IValue& part : *parts) visit(part);
  } else if (value.is<ObjectPointer>()) {
    for (Member& member : value.object().members) visit(member.value);
  }
}

void for_each_tensor(IValue& value, FunctionRef<void(IValue&)> visit) {
  if (value.is_tensor()) return visit(value);
  const Nesting nesting(kValueIs);
  for_each_part(value, [&](IValue& part) { for_each_tensor(part, visit); });
}

IValue deep_copy(const IValue& value) {
  std::unordered_map<const void*, IValue> copies;
  return copied(value, copies);
}

bool is_instance(const IValue& value, const Type& type) {
  const std::vector<Type>& arguments = type.arguments;
  if (type.name == "Any" || (type.name == "Optional" && value.is_none())) return true;
  if (type.name == "number") return value.is_number();
  if (type.name == "list") return value.is<ListPointer>();
  if (type.name == "tuple") return value.is<TuplePointer>();
  if (type.name == "Optional" || type.name == "Union") {
    return std::ranges::any_of(arguments,
                               [&](const Type& choice) { return is_instance(value, choice); });
  }
  if (const auto* tuple = value.get<TuplePointer>()) {
    if ((*tuple)->named != nullptr && (*tuple)->named->name == type.name) return true;
    return type.name == "Tuple" && std::ranges::equal((*tuple)->items, arguments, is_instance);
  }
  if (value.is<ObjectPointer>())
    return value.object().declared != nullptr && value.object().declared->name == type.name;
  if (kind_of(value) != type.name) return false;
  if (const auto* dict = value.get<DictPointer>())
    return all_are((*dict)->keys(), arguments[0]) && all_are((*dict)->values(), arguments[1]);
  return !value.is<ListPointer>() || all_are(*value.items(), arguments[0]);
}

IValue conformed(const IValue& value, const Type& type, const Library* library) {
  Conversion conversion = {library};
  Converted result = converted(value, type, conversion);
  if (!result)
    fail(ErrorKind::kType, "expected {}, but got {}", to_string(type), to_string(type_of(value)));
  return std::move(*result);
}

Type type_of(const IValue& value) {
  const Nesting nesting(kValueIs);
  if (value.is<ListPointer>()) return {"List", {common_type(*value.items(), {})}};
  if (const auto* dict = value.get<DictPointer>())
    return {"Dict", {common_type((*dict)->keys(), {"str"}), common_type((*dict)->values(), {})}};
  if (const auto* tuple = value.get<TuplePointer>()) {
    if ((*tuple)->named != nullptr) return {(*tuple)->named->name};
    Type type = {"Tuple"};
    for (const IValue& item : (*tuple)->items) type.arguments.push_back(type_of(item));
    return type;
  }
  if (value.is<ObjectPointer>() && value.object().declared != nullptr)
    return {value.object().declared->name};
  return {kind_of(value)};
}

}  // namespace emmex::torchscript
