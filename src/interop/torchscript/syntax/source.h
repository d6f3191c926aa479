#pragma once

// Source files, and errors that point into them.

#include <string>
#include <string_view>

#include "emmex/error.h"

namespace emmex::torchscript {

/// An error that already shows its place in a script.
class ScriptError : public Error {
 public:
  using Error::Error;
};

struct SourceFile {
  /// Such as the file in an archive; may be empty.
  std::string name;
  std::string text;

  /// Throws with the line and the column of a byte, and a caret under it.
  [[noreturn]] void fail_at(std::size_t offset, std::string_view message,
                            ErrorKind kind = ErrorKind::kGeneral) const;
};

/// From UTF-8 or UTF-16, with any line ends.
SourceFile source_of(std::string name, std::string_view content);

}  // namespace emmex::torchscript
