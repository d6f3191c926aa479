#pragma once

// MXNet's list of arrays.

#include "base/file.h"
#include "emmex/io.h"

namespace emmex::formats {

bool is_params(ByteView bytes);
ArrayList read_params(ByteView bytes);
Bytes write_params(const ArrayList& list);

}  // namespace emmex::formats
