// Parses the rows of LibSVM files.

#include "io/formats/libsvm.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/parse.h"
#include "base/unicode.h"
#include "io/formats/cells.h"

namespace emmex::formats {
namespace {

bool is_gap(char c) { return c == ' ' || c == '\t' || c == ';' || c == '"'; }

std::string_view take_word(std::string_view& rest) {
  const auto first = std::ranges::find_if_not(rest, is_gap);
  const std::string_view word(first, std::find_if(first, rest.end(), is_gap));
  rest = {word.end(), rest.end()};
  return word;
}

float value_of(std::string_view word) {
  const char* const end = std::to_address(word.end());
  double value = 0;
  if (read_short_decimal(std::to_address(word.begin()), end, value) != end)
    return NumberStyle().float_in(word);
  return static_cast<float>(value);
}

}  // namespace

bool is_libsvm_heading(std::string_view line) {
  if (!is_word(take_word(line))) return false;
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    const std::size_t colon = word.find(':');
    if (colon != std::string_view::npos && is_number(word.substr(0, colon))) return false;
  }
  return true;
}

SparseRow parse_libsvm_row(std::string_view line, std::int64_t width) {
  // A '#' at the start is no comment here, but a spreadsheet's failed formula.
  if (!trimmed(line).starts_with('#')) line = line.substr(0, line.find('#'));
  const std::string_view label = take_word(line);
  if (label.find_first_of(":,") != std::string_view::npos) {
    fail("a row starts with one number, its label, not with '{}'", printable(label.substr(0, 40)));
  }
  SparseRow row{value_of(label)};
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    if (word.starts_with("qid:")) continue;  // The query of a ranking task is no feature.
    const std::size_t colon = word.find(':');
    if (colon == std::string_view::npos || colon + 1 == word.size()) {
      fail("'{}' is not COLUMN:VALUE", printable(word.substr(0, 40)));
    }
    const std::int64_t column = parse_integer(word.substr(0, colon));
    if (column < 0 || column >= width) {
      fail("column {} is outside the shape ({},); columns count from 0", column, width);
    }
    row.entries.emplace_back(column, value_of(word.substr(colon + 1)));
  }
  constexpr auto kColumn = &std::pair<std::int64_t, float>::first;
  std::ranges::sort(row.entries, {}, kColumn);
  const auto twice = std::ranges::adjacent_find(row.entries, {}, kColumn);
  if (twice != row.entries.end()) fail("column {} comes twice", twice->first);
  return row;
}

}  // namespace emmex::formats
