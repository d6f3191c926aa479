// Splits lines into cells, and parses numbers in any locale's style.

#include "io/formats/cells.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>

#include "base/error.h"
#include "base/parse.h"
#include "base/unicode.h"

namespace emmex::formats {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
// A cell takes 32 bytes of memory, but may take only one of the file.
constexpr std::size_t kMostCells = 1 << 24;

void replace_all(std::string& content, std::string_view old, char replacement) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = content.find(old, done)) != kNone; done = at + old.size())
    result.append(content, done, at - done).push_back(replacement);
  if (done > 0) content = std::move(result.append(content, done));
}

// Some locales have a minus sign of their own, or a no-break space between thousands.
std::string plain(std::string_view cell) {
  std::string out(cell);
  if (std::ranges::any_of(cell, [](char c) { return (c & 0x80) != 0; })) {
    replace_all(out, "\u2212", '-');
    for (const char* space : {"\u00A0", "\u202F"}) replace_all(out, space, ' ');
  }
  return std::string(trimmed(out));
}

bool is_missing_value(std::string_view cell) {
  constexpr std::array<std::string_view, 13> kMarks = {
      "na",   "n/a",     "n.a.",   "<na>", "nat",   "null",     "\\n",
      "none", "missing", "(null)", "nil",  "<nil>", "undefined"};
  return is_error_mark(cell) || std::ranges::any_of(kMarks, [&](std::string_view mark) {
           return std::ranges::equal(cell, mark, {},
                                     [](unsigned char c) { return std::tolower(c); });
         });
}

// Removes the marks between groups of three digits; false if they stand anywhere else.
bool ungroup(std::string& number, char decimal_mark) {
  const std::size_t end = std::min(number.find(decimal_mark), number.size());
  const std::size_t first = number.find_first_of(decimal_mark == '.' ? ", '" : ". '");
  if (first == kNone) return true;
  const std::size_t start = number.find_first_not_of("+-");
  if (first > end || first == start || first - start > 3 || number[start] == '0') return false;
  const char mark = number[first];
  for (std::size_t i = first; i < end; ++i) {
    if ((number[i] == mark) != ((i - first) % 4 == 0)) return false;
  }
  if ((end - first) % 4 != 0 || number.find(mark, end) != kNone) return false;
  std::erase(number, mark);
  return true;
}

std::optional<double> read_with(std::string number, char decimal_mark) {
  if (!ungroup(number, decimal_mark)) return std::nullopt;
  std::ranges::replace(number, decimal_mark, '.');
  const char* const end = std::to_address(number.end());
  double value = 0;
  const auto result = std::from_chars(number.data() + int{number.starts_with('+')}, end, value);
  if (result.ec == std::errc{} && result.ptr == end) return value;
  if (number == "TRUE" || number == "True" || number == "true") return 1;
  if (number == "FALSE" || number == "False" || number == "false") return 0;
  return std::nullopt;
}

}  // namespace

std::vector<std::string> split_cells(std::string_view line, char delimiter) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  // How many characters at the start of the last cell are known to be blanks.
  std::size_t blanks = 0;
  const auto is_blank = [&] {
    blanks = std::min(cells.back().find_first_not_of(" \t\r\n", blanks), cells.back().size());
    return blanks == cells.back().size();
  };
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"' && is_quoted && line.substr(i + 1).starts_with('"')) {
      cells.back() += line[i++];
    } else if (c == '"' && (is_quoted || is_blank())) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (c != delimiter && (delimiter != ' ' || c != '\t'))) {
      cells.back() += c;
    } else if (delimiter != ' ' || !cells.back().empty()) {
      if (cells.size() == kMostCells) fail("a line has more than {} cells", kMostCells);
      cells.emplace_back();
      blanks = 0;
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  if (delimiter == ' ' && cells.size() > 1 && cells.back().empty()) cells.pop_back();
  return cells;
}

std::vector<std::string> without_padding(std::vector<std::string> cells) {
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

bool has_only_separators(std::string_view line) {
  return line.find_first_not_of("\t;|, \"") == kNone;
}

bool is_number(std::string_view cell) {
  const std::string number = plain(cell);
  return read_with(number, '.') || read_with(number, ',');
}

bool is_error_mark(std::string_view cell) {
  const auto is_prose = [](unsigned char c) { return std::islower(c) != 0 || c == ' '; };
  return cell.size() > 1 && cell[0] == '#' && (cell[1] < '0' || cell[1] > '9') &&
         std::ranges::none_of(cell, is_prose);
}

bool is_word(std::string_view cell) {
  if (is_number(cell) || is_missing_value(cell)) return false;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const auto c = static_cast<unsigned char>(cell[i]);
    if (c == 0xC2 || c == 0xE2 || c == 0xEF) {  // UTF-8's signs, dashes and full-width forms.
      i += c == 0xC2 ? 1 : 2;
    } else if (c >= 0x80 || std::isalnum(c) != 0) {
      return std::isdigit(c) == 0;
    }
  }
  return false;
}

void NumberStyle::observe(std::string_view cell) {
  if (cell.find_first_of(".,") == kNone) return;
  const std::string number = plain(cell);
  const bool fits_point = read_with(number, '.').has_value();
  if (fits_point == read_with(number, ',').has_value()) return;
  Evidence& evidence = fits_point ? point_ : comma_;
  if (evidence.count++ == 0) evidence.example = number.substr(0, 40);
  evidence.has_thousands_mark |= number.find(fits_point ? ',' : '.') != kNone;
}

double NumberStyle::number_in(std::string_view cell) const {
  const std::string number = plain(cell);
  if (number.empty()) fail("the cell is empty; write 0 or nan for a missing value");
  const bool has_comma = has_decimal_comma();
  const std::optional<double> own = read_with(number, has_comma ? ',' : '.');
  const char other_mark = has_comma ? '.' : ',';
  const Evidence& evidence = has_comma ? comma_ : point_;
  if (own && (evidence.has_thousands_mark || number.find(other_mark) == kNone)) return *own;

  const std::optional<double> other = read_with(number, other_mark);
  const std::string shown = printable(cell.substr(0, 40));
  if (!own && !other) {
    if (!is_utf8(cell)) fail("'{}': {}", shown, kNotUtf8);
    fail("'{}' is not a number{}", shown,
         is_missing_value(cell) ? "; write 0 or nan for a missing value" : "");
  }
  if (!other) return *own;
  const std::string beside = evidence.count > 0 ? text(", beside '{}'", evidence.example) : "";
  if (own)
    fail("'{}' may mean {} or {}{}; give all numbers one decimal mark, and none between thousands",
         shown, *other, *own, beside);
  fail("'{}' has a decimal {}{}; a file has one decimal mark, which its first rows show", shown,
       has_comma ? "point" : "comma", beside);
}

float NumberStyle::float_in(std::string_view cell) const {
  const double value = number_in(cell);
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max())
    fail("{} is out of range for float32", value);
  return static_cast<float>(value);
}

}  // namespace emmex::formats
