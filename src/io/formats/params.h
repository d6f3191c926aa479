#pragma once

// Reads and writes MXNet's `.params` files, which hold a list of arrays.

#include "base/file.h"
#include "emmex/io.h"

namespace emmex::formats {

bool is_params(ByteView bytes);
ArrayList read_params(ByteView bytes);
/// In NumPy's shape mode it writes the header that MXNet reads in that mode.
Bytes write_params(const ArrayList& list);

// One array of such a list.
NDArray read_params_record(ByteView bytes);
Bytes write_params_record(const NDArray& array);

}  // namespace emmex::formats
