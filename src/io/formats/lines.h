#pragma once

// Reads text files line by line.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/stream.h"

namespace emmex::formats {

/// Reads a text file of any size line by line, as bytes, with any line endings. A gzipped file is
/// unpacked in memory.
class LineReader {
 public:
  explicit LineReader(Path path);

  /// The next line that is neither blank nor a `#` comment. It is valid until the next call.
  std::optional<std::string_view> next();
  /// The same, without skipping any.
  std::optional<std::string_view> next_of_any_kind();

  const Path& path() const { return file_.path(); }
  /// The number of the last line read, from 1.
  std::int64_t line_number() const { return line_number_; }
  /// Where the last line starts in the file; for a gzipped file, the proportional offset.
  std::uint64_t offset_bytes() const;
  /// "PATH: line N".
  std::string place() const;

 private:
  bool read_more();

  InputFile file_;
  std::string buffer_;
  std::size_t line_start_ = 0;
  std::size_t next_start_ = 0;
  std::uint64_t buffer_offset_bytes_ = 0;
  std::int64_t line_number_ = 0;
  bool is_unpacked_ = false;
};

std::string place_of_line(const Path& path, std::int64_t line_number);

}  // namespace emmex::formats
