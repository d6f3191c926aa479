// The C functions that list and call packed functions.

#include "emmex/c/shared/packed.h"

#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "c_api/support/packed_values.h"
#include "c_api/support/results.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// A function's handle points to its entry.
packed::Functions& functions() {
  static auto* const instance = [] {
    auto* const all = new packed::Functions;
    packed::add_container_functions(*all);
    packed::add_cached_op_functions(*all);
    packed::add_operator_functions(*all);
    return all;
  }();
  return *instance;
}

}  // namespace

int MXNetFuncListGlobalNames(int* out_size, const char*** out_array) {
  return guard([&] {
    thread_local Strings store;
    store.write(map_to_vector(std::views::keys(functions())), out_size, out_array);
  });
}

int MXNetFuncGetGlobal(const char* name, MXNetFunctionHandle* out) {
  return guard([&] {
    const auto found = functions().find(string_of(name, "name"));
    not_null(out, "out") = found == functions().end() ? nullptr : &found->second;
  });
}

int MXNetFuncCall(MXNetFunctionHandle func, MXNetValue* arg_values, int* type_codes, int num_args,
                  MXNetValue* ret_val, int* ret_type_code) {
  return guard([&] {
    const packed::Function& function = not_null(static_cast<const packed::Function*>(func), "func");
    MXNetValue& value = not_null(ret_val, "ret_val");
    int& code = not_null(ret_type_code, "ret_type_code");
    const auto codes = list_of(type_codes, num_args, "type_codes");
    std::vector<packed::PackedValue> arguments;
    arguments.reserve(codes.size());
    for (const MXNetValue given : list_of(arg_values, num_args, "arg_values"))
      arguments.push_back(packed::read(given, codes[arguments.size()]));
    packed::write(function(arguments), value, code);
  });
}

int MXNetFuncFree(MXNetFunctionHandle /*func*/) { return 0; }

int MXNetObjectFree(MXNetObjectHandle obj) {
  return guard([&] { delete static_cast<packed::PackedValue*>(obj); });
}
