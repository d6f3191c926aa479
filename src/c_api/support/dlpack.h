#pragma once

// Arrays to and from DLPack's DLManagedTensor, without a copy.

#include "emmex/ndarray.h"

namespace emmex::c_api {

/// Waits for all work on the array.
void* to_dlpack(const NDArray& array);
/// Takes the tensor over, unless it throws. A transient one's struct doesn't outlive the call.
NDArray from_dlpack(void* tensor, bool is_transient);
void delete_dlpack(void* tensor);

}  // namespace emmex::c_api
