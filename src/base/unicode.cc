#include "base/unicode.h"

#include <utf8.h>

#include <algorithm>

#include "base/error.h"

namespace emmex {
namespace {

bool is_control(char32_t code) {
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders || code == 0xFFFE ||
         code == 0xFFFF;
}

}  // namespace

bool is_utf8(std::string_view content) { return utf8::is_valid(content); }

std::string_view checked_utf8(std::string_view content) {
  const std::size_t fault = std::min(utf8::find_invalid(content), content.find('\0'));
  if (fault != std::string_view::npos)
    fail("line {}: {}", std::ranges::count(content.substr(0, fault), '\n') + 1, kNotUtf8);
  return content.substr(utf8::starts_with_bom(content) ? 3 : 0);
}

std::string printable(std::string_view name) {
  std::string out;
  for (auto at = name.begin(); at != name.end();) {
    for (const auto invalid = utf8::find_invalid(at, name.end()); at != invalid;) {
      const auto first = at;
      const unsigned code = utf8::unchecked::next(at);
      if (is_control(code)) {
        out += code < 0x100 ? text("\\x{:02x}", code) : text("\\u{:04x}", code);
      } else {
        out.append(first, at);
      }
    }
    if (at != name.end()) out += text("\\x{:02x}", static_cast<unsigned char>(*at++));
  }
  return out;
}

}  // namespace emmex
