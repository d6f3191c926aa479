#pragma once

// The functions that MXNet had before it had operators on arrays.

#include <span>

#include "c_api/support/results.h"

namespace emmex::c_api {

struct LegacyArguments {
  std::vector<NDArray> arrays;
  std::span<const float> scalars;
  std::span<char*> values;
  /// May be none, if the function's type mask allows that.
  NDArray& target;
};

/// What a FunctionHandle points to. Each writes one array.
struct LegacyFunction {
  Listing listing;
  int array_count;
  int scalar_count;
  int type_mask;
  void (*run)(const LegacyArguments& given);
};

/// The handles of this version's functions.
std::vector<const void*>& legacy_functions();
const LegacyFunction& legacy_function_of(const void* handle);

int invoke_legacy_function(const void* handle, void** arrays, const float* scalars, void** targets,
                           int parameter_count, char** keys, char** values);

}  // namespace emmex::c_api
