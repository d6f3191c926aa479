#pragma once

// The cells of a line of text, and the numbers in them, as people and spreadsheets write them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace emmex::formats {

/// The delimiters, in the order in which they are tried. A space stands for any run of blanks.
inline constexpr std::string_view kDelimiters = "\t;|, ";

/// Splits a line into cells, without their quotes and surrounding blanks.
std::vector<std::string> split_cells(std::string_view line, char delimiter);
/// Drops the empty cells at the end.
std::vector<std::string> without_padding(std::vector<std::string> cells);

/// Whether the line has no more than delimiters and quotes.
bool has_only_separators(std::string_view line);

/// Whether the cell is a number under either decimal mark.
bool is_number(std::string_view cell);
/// Whether it is what a spreadsheet shows in place of a value, such as #DIV/0!, #NV or ####.
bool is_error_mark(std::string_view cell);
/// Whether it can be a name or a title: no number, with or without a unit, and no missing value.
bool is_word(std::string_view cell);

/// How a file writes its numbers. One file has one decimal mark.
class NumberStyle {
 public:
  /// Counts a cell's evidence for a decimal point or comma. The majority decides.
  void observe(std::string_view cell);

  bool has_decimal_comma() const { return comma_.count > point_.count; }
  /// Throws for what is no number in this style. One such as 1,234 has a mark between thousands
  /// only if an observed number must have one.
  double number_in(std::string_view cell) const;
  /// The same, and throws for a number that is too large for a float32.
  float float_in(std::string_view cell) const;

 private:
  struct Evidence {
    std::size_t count = 0;
    bool has_thousands_mark = false;
    std::string example;
  };

  Evidence point_;
  Evidence comma_;
};

/// Reads a plain decimal of at most 15 digits, and returns its end; null for anything else.
inline const char* read_short_decimal(const char* at, const char* end, double& value) {
  static constexpr double kPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const bool is_negative = at != end && *at == '-';
  at += static_cast<int>(is_negative);
  unsigned long long digits = 0;
  const auto take_digits = [&] {
    const char* const first = at;
    for (; at != end && static_cast<unsigned char>(*at - '0') < 10; ++at) {
      digits = digits * 10 + (*at - '0');
    }
    return at - first;
  };
  const auto whole_count = take_digits();
  const auto decimal_count = at != end && *at == '.' ? (++at, take_digits()) : 0;
  if (whole_count == 0 || whole_count + decimal_count > 15) return nullptr;
  // Both are exact in a double, so the quotient is correctly rounded.
  const auto signed_digits = static_cast<long long>(digits) * (1 - 2 * int{is_negative});
  value = static_cast<double>(signed_digits) / kPowers[decimal_count];
  return at;
}

}  // namespace emmex::formats
