#pragma once

// The cells of a line of text, and the numbers in them, as people and spreadsheets write them.

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace emmex::formats {

/// In the order in which they are tried. A space stands for any run of blanks.
inline constexpr std::string_view kDelimiters = "\t;|, ";

/// Without quotes and surrounding blanks, and without the empty cells at the end.
std::vector<std::string> split_cells(std::string_view line, char delimiter);

enum class DecimalMark { kUnknown, kPoint, kComma };

/// The mark that a number must have been written with, if it tells.
DecimalMark decimal_mark_of(std::string_view cell);
/// Whether the cell is a number under either mark.
bool is_number(std::string_view cell);
/// Throws for what is no number, and for one such as 1,234 while the mark is unknown.
double number_in(std::string_view cell, DecimalMark mark);

inline constexpr std::int64_t kPowersOfTen[] = {1,       10,        100,        1'000,      10'000,
                                                100'000, 1'000'000, 10'000'000, 100'000'000};

/// Appends up to eight digits to `number`, and gives their count. It takes them at once, since the
/// processor cannot predict how many there are.
inline int take_digits(const char*& at, const char* end, std::int64_t& number) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t word = 0;
  if (end - at >= 8) {
    std::memcpy(&word, at, 8);
  } else {
    for (const char* last = end; last != at;)
      word = word << 8 | static_cast<unsigned char>(*--last);
  }
  word ^= '0' * kEachByte;
  const int count = std::countr_zero(((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte) / 8;
  if (count == 0) return 0;
  // The first digit is the lowest byte. Neighbours are joined into twos, fours and all eight.
  word <<= 64 - 8 * count;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  word = (word * 10'000 + (word >> 32)) & 0xFFFFFFFF;
  number = number * kPowersOfTen[count] + static_cast<std::int64_t>(word);
  at += count;
  return count;
}

/// Reads up to seven digits and eight decimals, and gives their end; null if it cannot.
inline const char* read_short_decimal(const char* at, const char* end, double& value) {
  const int minus_count = at != end && *at == '-' ? 1 : 0;
  at += minus_count;
  std::int64_t digits = 0;
  const int whole_count = take_digits(at, end, digits);
  if (whole_count == 0 || whole_count == 8) return nullptr;
  const int decimal_count = at != end && *at == '.' ? take_digits(++at, end, digits) : 0;
  // Both are exact in a double, so the quotient is correctly rounded.
  value = static_cast<double>(digits) /
          static_cast<double>(kPowersOfTen[decimal_count] * (1 - 2 * minus_count));
  return at;
}

}  // namespace emmex::formats
