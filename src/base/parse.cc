#include "base/parse.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace emmex {
namespace {

// NumPy 2 prints a scalar inside a tuple as np.int64(3).
std::string_view bare_number(std::string_view text) {
  text = trimmed(text);
  const std::size_t open = text.find('(');
  if (text.starts_with("np.") && text.ends_with(')') && open != std::string_view::npos) {
    text = trimmed(text.substr(open + 1, text.size() - open - 2));
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  return text;
}

template <class Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, number);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return number;
}

bool equals_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, [](char a, char b) { return (a | 0x20) == b; });
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::int64_t parse_integer(std::string_view text) {
  std::string_view digits = bare_number(text);
  if (digits.ends_with('L')) digits.remove_suffix(1);
  if (const auto integer = whole_number<std::int64_t>(digits)) return *integer;
  const auto real = whole_number<double>(digits);
  if (real && std::trunc(*real) == *real && std::abs(*real) <= 0x1p53) {
    return static_cast<std::int64_t>(*real);
  }
  fail("'{}' is not an integer", text);
}

double parse_real(std::string_view text) {
  if (const auto real = whole_number<double>(bare_number(text))) return *real;
  fail("'{}' is not a number", text);
}

bool parse_bool(std::string_view text) {
  const std::string_view word = trimmed(text);
  if (word == "1" || equals_in_any_case(word, "true")) return true;
  if (word == "0" || equals_in_any_case(word, "false")) return false;
  fail("'{}' is neither true nor false", text);
}

std::vector<std::string_view> split_tuple(std::string_view text) {
  std::string_view rest = trimmed(text);
  if (rest.starts_with('(') || rest.starts_with('[')) {
    if (!rest.ends_with(rest[0] == '(' ? ')' : ']')) fail("'{}' lacks its closing bracket", text);
    rest = trimmed(rest.substr(1, rest.size() - 2));
  } else if (rest.empty()) {
    fail("a tuple such as (3, 3) is needed, but the text is empty");
  }
  std::vector<std::string_view> items;
  while (!rest.empty()) {
    const std::size_t comma = rest.find(',');
    items.push_back(trimmed(rest.substr(0, comma)));
    if (items.back().empty()) fail("'{}' has an empty item", text);
    rest = comma == std::string_view::npos ? "" : trimmed(rest.substr(comma + 1));
  }
  return items;
}

Shape parse_shape(std::string_view text) {
  if (trimmed(text) == "None") return Shape::unknown();
  Shape shape;
  for (const std::string_view item : split_tuple(text)) shape.push_back(parse_integer(item));
  return shape;
}

}  // namespace emmex
