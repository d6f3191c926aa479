#include "interop/torchscript/syntax/source.h"

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"

namespace emmex::torchscript {
namespace {

// How much of a line to show on either side of the caret; generated lines can be very long.
constexpr std::size_t kShownBytes = 100;

std::size_t letters_in(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string shown(std::string part) {
  std::ranges::replace(part, '\t', ' ');
  return printable(part);
}

}  // namespace

void SourceFile::fail_at(std::size_t offset, std::string_view message, ErrorKind kind) const {
  const std::string_view before = std::string_view(text).substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t first = std::max(line_start, offset - std::min(offset, kShownBytes));
  const std::size_t end = std::min(text.find('\n', offset), offset + kShownBytes);
  const std::string left = shown(text.substr(first, offset - first));
  throw ScriptError(
      emmex::text("{}{}line {}, column {}: {}\n  {}{}\n  {}^", printable(name),
                  name.empty() ? "" : ", ", std::ranges::count(before, '\n') + 1,
                  letters_in(before.substr(line_start)) + 1, message, left,
                  shown(text.substr(offset, end - offset)), std::string(letters_in(left), ' ')),
      kind);
}

SourceFile source_of(std::string name, std::string_view content) {
  SourceFile source = {std::move(name), {}};
  char last = 0;
  for (const char letter : checked_utf8(content)) {
    if (letter != '\n' || last != '\r') source.text += letter == '\r' ? '\n' : letter;
    last = letter;
  }
  return source;
}

}  // namespace emmex::torchscript
