#pragma once

// Hugging Face's file of named arrays: a header in JSON, and then their elements.

#include "base/file.h"
#include "emmex/io.h"

namespace emmex::formats {

/// Looks at the first nine bytes.
bool is_safetensors(ByteView bytes);
/// The arrays come in the order of their elements; the metadata is ignored.
ArrayList read_safetensors(ByteView bytes);
Bytes write_safetensors(const ArrayList& list);

}  // namespace emmex::formats
