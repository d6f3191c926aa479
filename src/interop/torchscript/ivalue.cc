#include "interop/torchscript/ivalue.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/nesting.h"
#include "interop/torchscript/syntax/tree.h"
#include "interop/torchscript/tensors/tensor.h"
#include "io/formats/listing.h"

namespace emmex::torchscript {
namespace {

[[noreturn]] void reject(const IValue& value, std::string_view wanted) {
  fail(ErrorKind::kType, "expected {}, but got {}", wanted, kind_of(value));
}

std::string key_text(const IValue& key) {
  if (key.is<std::string>()) return "s" + key.string();
  if (key.is<double>()) return text("{}", key.real() + 0.0);
  if (!key.is_number()) reject(key, "a number or a string as a dict's key");
  return std::to_string(key.integer());
}

std::string joined(const IValues& items) {
  std::string result;
  for (const IValue& item : items) result += (result.empty() ? "" : ", ") + repr(item);
  return result;
}

std::string repr_of(Dict& dict) {
  std::string result;
  for (std::size_t i = 0; i < dict.keys().size(); ++i)
    result += text("{}{}: {}", i == 0 ? "" : ", ", repr(dict.keys()[i]), repr(dict.values()[i]));
  return "{" + result + "}";
}

}  // namespace

std::string to_string(const Type& type) {
  if (type.arguments.empty()) return type.name == "Tuple" ? "Tuple[()]" : type.name;
  std::string arguments;
  for (const Type& argument : type.arguments)
    arguments += (arguments.empty() ? "" : ", ") + to_string(argument);
  return text("{}[{}]", type.name, arguments);
}

IValue::IValue() = default;
IValue::IValue(const Proxy& proxy) : content_(fresh(proxy)) {}
IValue::IValue(const Dim& dim)
    : content_(dim.is_symbolic() ? Content(std::make_shared<const Dim>(dim))
                                 : Content(dim.pinned())) {}
IValue::IValue(const IValue& other) = default;
IValue::IValue(IValue&& other) noexcept = default;
IValue& IValue::operator=(const IValue& other) = default;
IValue& IValue::operator=(IValue&& other) noexcept = default;
IValue::~IValue() = default;

IValues* IValue::items() const {
  if (const auto* list = get<ListPointer>()) return &(*list)->items;
  const auto* tuple = get<TuplePointer>();
  return tuple != nullptr ? &(*tuple)->items : nullptr;
}

const void* IValue::identity() const {
  if (const auto* dict = get<DictPointer>()) return dict->get();
  if (const auto* object = get<ObjectPointer>()) return object->get();
  return items();
}

std::int64_t IValue::integer() const {
  if (const auto* flag = get<bool>()) return *flag ? 1 : 0;
  if (!is<std::int64_t>()) reject(*this, "an int");
  return is<DimPointer>() ? dim().pinned() : *get<std::int64_t>();
}

Dim IValue::dim() const { return is<DimPointer>() ? **get<DimPointer>() : integer(); }

double IValue::real() const {
  if (!is_number()) reject(*this, "a number");
  return is<double>() ? *get<double>() : static_cast<double>(integer());
}

const std::string& IValue::string() const {
  if (!is<std::string>()) reject(*this, "a str");
  return *get<std::string>();
}

Object& IValue::object() const {
  if (!is<ObjectPointer>()) reject(*this, "a module or an object");
  return **get<ObjectPointer>();
}

void release(IValues&& values) noexcept {
  thread_local std::vector<IValues>* waiting = nullptr;
  if (std::ranges::none_of(values, &IValue::identity)) return;
  if (waiting != nullptr) return waiting->push_back(std::move(values));
  std::vector<IValues> queue;
  waiting = &queue;
  values.clear();
  while (!queue.empty()) {
    const IValues next = std::move(queue.back());
    queue.pop_back();
  }
  waiting = nullptr;
}

const IValue* Dict::find(const IValue& key) const {
  const auto found = positions_.find(key_text(key));
  return found == positions_.end() ? nullptr : &values_[found->second];
}

const IValue& Dict::at(const IValue& key) const {
  const IValue* const value = find(key);
  if (value == nullptr) fail(ErrorKind::kIndex, "the dict has no key {}", repr(key));
  return *value;
}

void Dict::set(const IValue& key, IValue value) {
  const auto [place, is_new] = positions_.try_emplace(key_text(key), keys_.size());
  if (is_new) {
    keys_.push_back(key);
    values_.emplace_back();
  }
  values_[place->second] = std::move(value);
}

void Dict::erase(const IValue& key) {
  const std::ptrdiff_t position = &at(key) - values_.data();
  positions_.erase(key_text(key));
  keys_.erase(keys_.begin() + position);
  values_.erase(values_.begin() + position);
  for (auto& [_, later] : positions_) later -= std::cmp_greater(later, position) ? 1 : 0;
}

Object::~Object() {
  IValues values;
  values.reserve(members.size());
  for (Member& member : members) values.push_back(std::move(member.value));
  release(std::move(values));
}

Member* Object::find(std::string_view member) {
  const auto found = std::ranges::find(members, member, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

const FunctionPointer* Object::find_method(std::string_view method) const {
  const auto found = std::ranges::find(methods, method, &Function::name);
  return found == methods.end() ? nullptr : &*found;
}

const Function& Object::method(std::string_view method) const {
  if (const FunctionPointer* const found = find_method(method)) return **found;
  std::vector<std::string> names;
  names.reserve(methods.size());
  for (const FunctionPointer& other : methods) names.push_back(other->name);
  fail("{} has no method '{}'; it has {}", name, method,
       names.empty() ? "none" : formats::listing(names));
}

IValue list_of(IValues items) {
  auto list = std::make_shared<List>();
  list->items = std::move(items);
  return list;
}

IValue tuple_of(IValues items, ClassPointer named) {
  auto tuple = std::make_shared<Tuple>();
  tuple->items = std::move(items);
  tuple->named = std::move(named);
  return tuple;
}

IValue list_of(const Shape& integers) {
  IValues items(integers.rank());
  for (int i = 0; i < integers.rank(); ++i) items[i] = integers.dim(i);
  return list_of(std::move(items));
}

Object* module_in(const IValue& value) {
  return value.is<ObjectPointer>() && value.object().is_module ? &value.object() : nullptr;
}

std::string kind_of(const IValue& value) {
  if (value.is_none()) return "NoneType";
  if (value.is_tensor()) return "Tensor";
  if (value.is_number()) return value.is<bool>() ? "bool" : value.is<double>() ? "float" : "int";
  if (value.is<std::string>()) return "str";
  if (value.is<Context>()) return "Device";
  if (value.items() != nullptr) return value.is<ListPointer>() ? "List" : "Tuple";
  if (value.is<DictPointer>()) return "Dict";
  if (value.is<ObjectPointer>()) return value.object().name;
  return value.is<ClassPointer>() ? "class" : "function";
}

std::string repr(const IValue& value) {
  const Nesting nesting("a value is");
  if (value.is_none()) return "None";
  if (value.is<bool>()) return value.integer() != 0 ? "True" : "False";
  // Scripts format the messages of assertions that hold, which must fix no size.
  if (value.is<std::int64_t>()) return describe(value.dim());
  if (value.is<double>()) {
    if (std::isnan(value.real())) return "nan";
    const std::string digits = text("{}", value.real());
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  if (value.is<std::string>()) return string_literal(value.string());
  if (const auto* device = value.get<Context>())
    return device->type == DeviceType::kGpu ? text("cuda:{}", device->id) : "cpu";
  if (const auto* array = value.get<NDArray>()) return text("{}{}", array->dtype(), array->shape());
  if (const auto* tensor = value.get<Tensor>())
    return text("{}{}", (*tensor)->proxy.dtype(), (*tensor)->proxy.shape());
  if (value.is<ListPointer>()) return text("[{}]", joined(*value.items()));
  if (const IValues* items = value.items())
    return text("({}{})", joined(*items), items->size() == 1 ? "," : "");
  if (const auto* dict = value.get<DictPointer>()) return repr_of(**dict);
  return text("<{}>", kind_of(value));
}

std::string str(const IValue& value) {
  return value.is<std::string>() ? value.string() : repr(value);
}

std::string string_literal(std::string_view bytes) {
  std::string literal = "\"";
  for (const char letter : bytes) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') literal += '\\';
    literal += code < ' ' || code > '~' ? text("\\{:03o}", code) : std::string(1, letter);
  }
  return literal + '"';
}

}  // namespace emmex::torchscript
