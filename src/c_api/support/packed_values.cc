#include "c_api/support/packed_values.h"

#include <algorithm>
#include <array>

#include "c_api/support/arguments.h"
#include "c_api/support/version.h"

namespace emmex::c_api::packed {
namespace {

enum Code { kInteger = 0, kUnsigned = 1, kReal = 2, kPointer = 3, kNothing = 4, kSameAs = 10 };
int object_code() { return is_api_2() ? 7 : 8; }
int string_code() { return is_api_2() ? 8 : 11; }
int array_code() { return is_api_2() ? 11 : 14; }

constexpr std::array<std::string_view, 6> kTypeKeys = {"MXNet.ADT",    "MXNet.Map",
                                                       "MXNet.String", "MXNet.Integer",
                                                       "MXNet.Float",  "MXNet.NDArrayHandle"};

}  // namespace

std::string PackedValue::as_text() const {
  if (is_none()) return "None";
  if (is<std::int64_t>()) return std::to_string(integer());
  if (is<std::uint64_t>()) return std::to_string(std::get<std::uint64_t>(held));
  if (is<double>()) return text("{}", std::get<double>(held));
  if (is<std::string>()) return std::get<std::string>(held);
  if (!is<ContainerPointer>() || container().is_map)
    fail(ErrorKind::kType, "a parameter can't be {}", description());
  std::string list;
  for (const PackedValue& item : container().items)
    list += (list.empty() ? "" : ", ") + item.as_text();
  return "(" + list + (container().items.size() == 1 ? ",)" : ")");
}

std::string PackedValue::description() const {
  constexpr std::array kNames = {"None",          "an integer",       "an integer",
                                 "a real number", "a pointer",        "a string",
                                 "an array",      "a tuple or a map", "a result"};
  return kNames.at(held.index());
}

PackedValue tuple_of(const std::vector<NDArray>& arrays) {
  Container tuple;
  for (const NDArray& array : arrays) tuple.items.push_back({array});
  return {std::make_shared<const Container>(std::move(tuple))};
}

void check_count(Arguments arguments, std::size_t count) {
  if (arguments.size() != count)
    fail(ErrorKind::kType, "it takes {} arguments, not {}", count, arguments.size());
}

PackedValue read(MXNetValue value, int code) {
  if (code == kInteger) return {value.v_int64};
  if (code == kUnsigned) return {value.v_uint64};
  if (code == kReal) return {value.v_float64};
  if (code == kPointer) return {value.v_handle};
  if (code == kNothing) return {};
  if (code == object_code())
    return not_null(static_cast<const PackedValue*>(value.v_handle), "object");
  if (code == string_code()) return {std::string(string_of(value.v_str, "string"))};
  if (code == array_code()) return {array_as_is(value.v_handle)};
  fail(ErrorKind::kType, "there is no type code {}", code);
}

void write(PackedValue value, MXNetValue& result, int& code) {
  thread_local std::string store;
  const auto set = [&](int given_code, MXNetValue given) {
    code = given_code;
    result = given;
  };
  if (value.is<NDArray>())
    return set(array_code(), {.v_handle = new NDArray(std::get<NDArray>(value.held))});
  if (value.is_boxed || value.is<ContainerPointer>())
    return set(object_code(), {.v_handle = new PackedValue(std::move(value))});
  if (value.is<std::int64_t>()) return set(kInteger, {.v_int64 = value.integer()});
  if (value.is<std::uint64_t>())
    return set(kUnsigned, {.v_uint64 = std::get<std::uint64_t>(value.held)});
  if (value.is<double>()) return set(kReal, {.v_float64 = std::get<double>(value.held)});
  if (value.is<void*>()) return set(kPointer, {.v_handle = std::get<void*>(value.held)});
  if (value.is<SameAs>()) return set(kSameAs, {.v_int64 = std::get<SameAs>(value.held).position});
  if (value.is_none()) return set(kNothing, {});
  store = value.as_text();
  set(string_code(), {.v_str = store.c_str()});
}

unsigned type_index_of(const PackedValue& object) {
  if (object.is<ContainerPointer>())
    return type_index_of(object.container().is_map ? "MXNet.Map" : "MXNet.ADT");
  if (object.is<std::string>()) return type_index_of("MXNet.String");
  return type_index_of(object.is<double>() ? "MXNet.Float" : "MXNet.Integer");
}

unsigned type_index_of(std::string_view key) {
  const auto* const found = std::ranges::find(kTypeKeys, key);
  if (found == kTypeKeys.end()) fail("there is no type '{}'", key);
  return found - kTypeKeys.begin();
}

}  // namespace emmex::c_api::packed
