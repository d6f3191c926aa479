#pragma once

#include "base/file.h"

namespace emmex::formats {

bool is_gzip(ByteView bytes);
/// Unpacks all of a file's streams, and checks their checksums.
Bytes gunzip(ByteView bytes);

}  // namespace emmex::formats
