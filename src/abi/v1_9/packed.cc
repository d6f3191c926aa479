#include "emmex/c/v1_9/packed.h"

#include <algorithm>
#include <array>

#include "abi/common/arguments.h"
#include "abi/common/results.h"
#include "emmex/function.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

enum TypeCode { kInteger = 0, kNothing = 4, kObject = 8, kString = 11, kArray = 14 };

// An integer, or a tuple of objects.
struct Object {
  std::optional<std::int64_t> integer{};
  std::vector<Object> items{};
};

struct Value {
  MXNetValue value;
  int code;
};
using Values = std::vector<Value>;

void check_code(const Value& given, TypeCode code, const char* what) {
  if (given.code != code)
    fail(ErrorKind::kType, "{} is needed, not a value of type code {}", what, given.code);
}

Object object_of(const Value& given) {
  if (given.code == kInteger) return {given.value.v_int64};
  check_code(given, kObject, "an integer or a tuple");
  return not_null(static_cast<Object*>(given.value.v_handle), "object");
}

std::string string_in(const Value& given) {
  check_code(given, kString, "a string");
  return string_of(given.value.v_str, "string");
}

NDArray array_in(const Value& given) {
  check_code(given, kArray, "an array");
  return array_of(given.value.v_handle);
}

std::string tuple_text(const Object& object) {
  Shape tuple;
  for (const Object& item : object.integer ? std::vector{object} : object.items) {
    if (!item.integer) fail(ErrorKind::kType, "a tuple of integers is needed, not one of tuples");
    tuple.push_back(*item.integer);
  }
  return to_string(tuple);
}

Value result_of(Object object) { return {{.v_handle = new Object(std::move(object))}, kObject}; }
Value result_of(const std::vector<NDArray>& outputs) {
  return {{.v_handle = new NDArray(outputs[0])}, kArray};
}

Value make_integer(const Values& arguments) {
  check_code(arguments[0], kInteger, "an integer");
  return result_of(object_of(arguments[0]));
}

Value make_tuple(const Values& arguments) {
  Object tuple;
  for (const Value& item : arguments) tuple.items.push_back(object_of(item));
  return result_of(std::move(tuple));
}

Value do_nothing(const Values& /*arguments*/) { return {{}, kNothing}; }

Value zeros(const Values& arguments) {
  Attrs attrs = {{"shape", tuple_text(object_of(arguments[0]))}};
  if (arguments[1].code != kNothing) attrs["dtype"] = string_in(arguments[1]);
  if (arguments[2].code != kNothing) attrs["ctx"] = string_in(arguments[2]);
  return result_of(emmex::invoke("_npi_zeros", {}, attrs));
}

Value tensordot(const Values& arguments) {
  const std::vector<NDArray> inputs = {array_in(arguments[0]), array_in(arguments[1])};
  const Object axes = object_of(arguments[2]);
  if (axes.integer)
    return result_of(emmex::invoke("_npi_tensordot_int_axes", inputs,
                                   {{"axes", std::to_string(*axes.integer)}}));
  if (axes.items.size() != 2)
    fail(ErrorKind::kValue, "tensordot: axes is an integer or a pair, but has {} items",
         axes.items.size());
  return result_of(emmex::invoke("_npi_tensordot", inputs,
                                 {{"a_axes_summed", tuple_text(axes.items[0])},
                                  {"b_axes_summed", tuple_text(axes.items[1])}}));
}

struct Function {
  const char* name;
  Value (*call)(const Values& arguments);
  std::optional<int> argument_count{};
};

constexpr std::array<Function, 5> kFunctions = {{{"_ADT", make_tuple},
                                                 {"_Integer", make_integer, 1},
                                                 {"_nop", do_nothing},
                                                 {"_npi.tensordot", tensordot, 3},
                                                 {"_npi.zeros", zeros, 3}}};

}  // namespace

int MXNetFuncListGlobalNames(int* out_size, const char*** out_array) {
  return guard([&] {
    thread_local Strings store;
    std::vector<std::string> names;
    names.reserve(kFunctions.size());
    for (const Function& function : kFunctions) names.emplace_back(function.name);
    store.give(std::move(names), out_size, out_array);
  });
}

int MXNetFuncGetGlobal(const char* name, MXNetFunctionHandle* out) {
  return guard([&] {
    const std::string_view wanted = string_of(name, "name");
    const auto* const found = std::ranges::find_if(
        kFunctions, [&](const Function& function) { return function.name == wanted; });
    not_null(out, "out") = found == kFunctions.end() ? nullptr : const_cast<Function*>(found);
  });
}

int MXNetFuncCall(MXNetFunctionHandle func, MXNetValue* arg_values, int* type_codes, int num_args,
                  MXNetValue* ret_val, int* ret_type_code) {
  return guard([&] {
    const Function& function = not_null(static_cast<const Function*>(func), "func");
    MXNetValue& value = not_null(ret_val, "ret_val");
    int& code = not_null(ret_type_code, "ret_type_code");
    if (function.argument_count.value_or(num_args) != num_args)
      fail(ErrorKind::kType, "{} takes {} arguments, not {}", function.name,
           *function.argument_count, num_args);
    const auto codes = list_of(type_codes, num_args, "type_codes");
    Values arguments;
    for (const MXNetValue given : list_of(arg_values, num_args, "arg_values"))
      arguments.push_back({given, codes[arguments.size()]});
    const Value result = function.call(arguments);
    value = result.value;
    code = result.code;
  });
}

int MXNetFuncFree(MXNetFunctionHandle /*func*/) { return 0; }

int MXNetObjectFree(MXNetObjectHandle obj) {
  return guard([&] { delete static_cast<Object*>(obj); });
}
