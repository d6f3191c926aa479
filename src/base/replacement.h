#pragma once

// Replacing a file whole. Each error names the path and the cause.

#include <atomic>

#include "base/descriptor.h"
#include "base/file.h"

namespace emmex {

/// Throws if a file is there and is read-only. For root, that is one which nobody may write.
void require_writable(const Path& path);

/// Writes all the bytes to a file. On false, errno has the cause.
bool write_all(const Descriptor& file, ByteView bytes);

/// A new file beside `path`. Until commit(), whatever is at `path` stays as it is.
class Replacement {
 public:
  explicit Replacement(Path path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  /// The absolute path of what is replaced. A symbolic link stays one, so this is its target.
  const Path& target() const { return target_; }
  /// Stays open after commit().
  const Descriptor& file() const { return file_; }
  /// Moves the file to its path. A second call does nothing, and nor does one in a forked child.
  void commit();

 private:
  Path path_;
  Path target_;
  /// Empty while the file has no name.
  Path temporary_;
  Descriptor file_;
  int process_;
  std::atomic<bool> is_settled_ = false;
};

}  // namespace emmex
