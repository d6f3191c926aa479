#pragma once

// The file system. Each error names the path and the cause.

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace emmex {

using Path = std::filesystem::path;
using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

inline ByteView bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view chars_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A regular file's bytes, up to `limit_bytes` of them. Pipes and devices may never end: refused.
Bytes read_file(const Path& path, std::size_t limit_bytes = std::dynamic_extent);

/// Returns `parse(bytes)` for a file's bytes, with the path in front of its errors.
template <class Parse>
auto parse_file(const Path& path, const Parse& parse) {
  const Bytes bytes = read_file(path);
  try {
    return parse(ByteView(bytes));
  } catch (const Error& error) {
    rethrow_at(path.string(), error);
  }
}

/// Replaces a file whole: after a crash or a full disk it has its old content or the new.
void write_file(const Path& path, ByteView bytes);

bool is_file(const Path& path);
bool is_folder(const Path& path);
/// The folder that holds `path`; "." for a bare name.
Path folder_of(const Path& path);
/// The same place, named so that it doesn't depend on the working directory.
Path absolute_path(const Path& path);
/// The names of a folder's regular files, sorted; none if there is no such folder.
std::vector<std::string> file_names_in(const Path& folder);

/// Makes a folder and those above it, unless they exist.
void make_folders(const Path& folder);
void move_file(const Path& from, const Path& to);

// The rest is for files that hold a secret.

/// The content of a file that only this user may open; throws for any other. A missing one is made
/// with mode 600 and `first_content`. Processes that race, also over NFS, all read the winner's.
std::string read_or_make_private_file(const Path& path, std::string_view first_content);

}  // namespace emmex
