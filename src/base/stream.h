#pragma once

// Files that are too large to hold at once. Each error names the path and the cause.

#include <cstdint>
#include <cstdio>
#include <memory>

#include "base/descriptor.h"
#include "base/file.h"

namespace emmex {

class Replacement;

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// A regular file. It has no position, so threads and forked children may share it.
class InputFile {
 public:
  explicit InputFile(Path path);

  const Path& path() const { return path_; }
  std::uint64_t size_bytes() const;
  /// Fills `bytes` from an offset, and returns their count, which is less only at the file's end.
  std::size_t read_at(std::uint64_t offset_bytes, std::span<char> bytes) const;

 private:
  Path path_;
  FileHandle file_;
};

/// When the bytes of an OutputFile appear at its path.
enum class Visibility {
  /// At close(), so that the file is whole or absent.
  kAtClose,
  /// At once, unless that would destroy a file's content. Then at close(), or sooner if this
  /// process opens the path as an InputFile or exits with status 0.
  kEarly
};

/// A file that starts empty. Nothing is buffered, so a failure shows at the write that meets it.
class OutputFile {
 public:
  explicit OutputFile(Path path, Visibility visibility = Visibility::kEarly);

  std::uint64_t size_bytes() const { return size_bytes_; }
  void append(std::string_view bytes);
  /// Without this call, what has not appeared yet is dropped with the object.
  void close();

 private:
  Path path_;
  std::shared_ptr<Replacement> replacement_;
  /// Open if there is no replacement.
  Descriptor in_place_;
  std::uint64_t size_bytes_ = 0;
};

/// The names of the folders inside a folder, sorted, without hidden ones.
std::vector<std::string> folder_names_in(const Path& folder);

}  // namespace emmex
