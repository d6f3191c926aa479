#include "io/data/class_names.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"
#include "base/unicode.h"

namespace emmex::data {
namespace {

// A spreadsheet quotes a cell that holds a comma, and doubles the quotes inside it.
std::string unquoted(std::string_view line) {
  if (line.size() < 2 || line.front() != '"' || line.back() != '"') return std::string(line);
  const std::string_view inside = line.substr(1, line.size() - 2);
  std::string name;
  for (std::size_t i = 0; i < inside.size(); ++i) {
    name.push_back(inside[i]);
    if (inside[i] == '"' && inside.substr(++i, 1) != "\"") return std::string(line);
  }
  return name;
}

}  // namespace

std::vector<std::string> parse_class_names(std::string_view content) {
  std::vector<std::string> names;
  for (std::string_view rest = checked_utf8(content); !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string_view line = trimmed(rest.substr(0, end));
    if (!line.empty()) names.push_back(unquoted(line));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  if (names.empty()) fail("it holds no names");
  return names;
}

}  // namespace emmex::data
