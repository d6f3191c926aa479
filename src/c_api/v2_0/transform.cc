// The C functions for mixed precision and extension libraries, in 2.0's form.

#include "emmex/c/v2_0/transform.h"

#include <atomic>
#include <cstdarg>

#include "base/process.h"
#include "c_api/support/arguments.h"
#include "c_api/support/precision.h"
#include "c_api/support/symbol_handle.h"
#include "c_api/support/version.h"
#include "extension/library.h"
#include "graph/constraints.h"
#include "passes/mixed_precision.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// Every Plan chooses its own layouts, whatever this says.
std::atomic<bool> optimizes_layout = false;

// Reads a call's remaining arguments, each of which takes one register or one place on the stack.
class Remaining {
 public:
  explicit Remaining(std::va_list& list) : list_(list) {}

  template <class T>
  operator T() {  // NOLINT(google-explicit-constructor)
    return va_arg(list_, T);
  }

  // A count, and then that many.
  std::vector<std::string> strings(const char* name) {
    const uint32_t count = *this;
    const char** const items = *this;
    return strings_of(items, count, name);
  }

 private:
  std::va_list& list_;
};

// Only the low half of a word means anything for an int.
uint32_t as_int(const void* word) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(word));
}

// Beta1 has a count, a list that is null only if that is 0, and another count. The last version
// has a dtype, 0 or 1, and a string.
bool is_beta_call(uint32_t third, const void* fourth, const void* fifth) {
  constexpr uint32_t kMostConditions = 1 << 12;
  const bool is_count = as_int(fifth) < kMostConditions || -as_int(fifth) < kMostConditions;
  return is_count && (as_int(fourth) > 1 || (third == 0 && fourth == nullptr));
}

passes::PrecisionRequest request_of_last_form(int dtype, bool casts_offline, const char* attribute,
                                              Remaining& rest) {
  passes::PrecisionRequest request = {
      .dtype = dtype_from_code(dtype),
      .casts_parameters = casts_offline,
      .cast_attribute = string_of(attribute, "offline_param_cast_attr"),
      .restores_outputs = true};
  const std::vector<std::string> inputs = rest.strings("input_names");
  request.parameters = rest.strings("all_arg_names");
  const int* const codes = rest;
  for (std::size_t i = 0; const DType each : dtypes_of(codes, std::ssize(request.parameters)))
    request.dtypes[request.parameters[i++]] = each;
  for (const std::string& input : inputs) std::erase(request.parameters, input);
  request.low_precision_operators = rest.strings("target_dtype_ops");
  request.float32_operators = rest.strings("fp32_ops");
  request.widest_operators = rest.strings("widest_dtype_ops");
  return request;
}

}  // namespace

// Two frontends call themselves 2.0.0 and pass 23 or 16 arguments, so one symbol takes either.
int reduce_precision_in_either_form(SymbolHandle symbol, SymbolHandle* out, uint32_t third,
                                    const void* fourth, const void* fifth,
                                    ...) __asm__("MXReducePrecisionSymbol");

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
int reduce_precision_in_either_form(SymbolHandle symbol, SymbolHandle* out, uint32_t third,
                                    const void* fourth, const void* fifth, ...) {
  std::va_list list;
  va_start(list, fifth);
  Remaining r(list);
  const auto reduce = [&] {
    const Symbol& original = symbol_of(symbol);
    if (is_beta_call(third, fourth, fifth)) {
      // The items of a braced list are evaluated in order.
      // clang-format off
      return reduce_precision(symbol, out, {third, static_cast<const int*>(fourth), as_int(fifth),
                                            r, r, r, r, r, r, r, r, r, r, r, r, r, r, r, r, r, r});
      // clang-format on
    }
    const passes::PrecisionRequest request = request_of_last_form(
        static_cast<int>(third), as_int(fourth) != 0, static_cast<const char*>(fifth), r);
    return_symbol(out, passes::with_reduced_precision(original, request));
  };
  const int status = guard(reduce, "MXReducePrecisionSymbol");
  va_end(list);
  return status;
}

int MXLoadLib(const char* path, unsigned verbose, void** lib) {
  return guard([&] {
    void*& handle = not_null(lib, "lib");
    extension::load_library(path_of(path), static_cast<int>(kApi), verbose != 0);
    handle = open_library(path_of(path));  // The caller's to close; the library stays loaded.
  });
}

int MXSetOptimizeLayout(bool val) {
  return guard([&] { optimizes_layout = val; });
}

int MXGetOptimizeLayout(bool* val) {
  return guard([&] { not_null(val, "val") = optimizes_layout; });
}

int MXSetOptimizationConstraints(unsigned int constraints, unsigned int* prev) {
  return guard([&] {
    unsigned& earlier = not_null(prev, "prev");
    earlier = graph::set_optimization_constraints(constraints);
  });
}

int MXGetOptimizationConstraints(unsigned int* curr) {
  return guard([&] { not_null(curr, "curr") = graph::optimization_constraints(); });
}
