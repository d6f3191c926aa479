#pragma once

// Reads gzip files, and reads and writes ZIP archives, all in memory.

#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/function_ref.h"

namespace emmex::formats {

bool is_gzip(ByteView bytes);
/// Unpacks all of a gzip file's streams, and verifies their checksums.
Bytes gunzip(ByteView bytes);

bool is_zip(ByteView bytes);

/// Unpacks the members in order, one at a time. Adds the member's name to an error of `visit`.
/// Names are only text, and never opened as paths; one with a `..` is refused all the same.
void read_zip(ByteView bytes, FunctionRef<void(std::string_view name, ByteView content)> visit);
/// The same for only the members that are wanted.
void read_zip(ByteView bytes, FunctionRef<void(std::string_view name, ByteView content)> visit,
              FunctionRef<bool(std::string_view name)> is_wanted);

struct ZipMember {
  std::string name;
  Bytes content;
};

/// Stores members uncompressed and undated, so that the output is reproducible.
Bytes write_zip(const std::vector<ZipMember>& members);

}  // namespace emmex::formats
