#pragma once

// Custom operators and autograd functions that the host language provides as lists of callbacks.

#include <functional>
#include <vector>

#include "emmex/c/callbacks.h"
#include "emmex/ndarray.h"

namespace emmex::c_api {

using PropertyCreator = std::function<int(const char* op_type, int count, const char** keys,
                                          const char** values, MXCallbackList* property)>;

void register_host_operator(const char* op_type, const PropertyCreator& creator);

/// Makes the callbacks the history of `outputs`, which the host has computed from `inputs`.
void record_host_function(const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs,
                          const MXCallbackList& callbacks);

}  // namespace emmex::c_api
