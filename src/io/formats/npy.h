#pragma once

// Reads and writes NumPy's `.npy` files, which hold one array.

#include "base/file.h"
#include "emmex/ndarray.h"

namespace emmex::formats {

bool is_npy(ByteView bytes);
NDArray read_npy(ByteView bytes);
Bytes write_npy(const NDArray& array);
/// Writes a byte string as a scalar array.
Bytes write_npy_text(std::string_view chars);

}  // namespace emmex::formats
