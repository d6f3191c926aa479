#include "cli/table.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/unicode.h"

namespace emmex::cli {
namespace {

std::size_t characters_in(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string table(const std::vector<TableRow>& rows, std::string_view alignment,
                  std::string_view margin) {
  // One very long name shifts its own row only.
  constexpr std::size_t kWidestColumn = 60;
  std::vector<std::size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t width = characters_in(printable(row[column]));
      widths[column] = std::max(widths[column], std::min(width, kWidestColumn));
    }
  }
  std::string out;
  for (const TableRow& row : rows) {
    std::string line(margin);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string gap(widths[column] - std::min(characters_in(cell), widths[column]), ' ');
      line.append(alignment[column] == 'r' ? gap + cell : cell + gap).append("  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out.append(line).push_back('\n');
  }
  return out;
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto position = std::ssize(digits) - 3; position > 0; position -= 3) {
    digits.insert(digits.begin() + position, ',');
  }
  return digits;
}

std::string with_prefix(double amount) {
  std::string prefix;
  for (const char next : std::string_view("kMGTPE")) {
    if (amount < 999.5) break;
    amount /= 1000;
    prefix = next;
  }
  return text("{:.3g} {}", amount, prefix);
}

std::string compact(const Shape& shape) {
  if (!shape.has_rank()) return "?";
  if (shape.rank() == 0) return "scalar";
  std::string out;
  for (const std::int64_t dimension : shape) {
    if (!out.empty()) out += 'x';
    out += dimension < 0 ? "?" : std::to_string(dimension);
  }
  return out;
}

std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return text("{}:{:02}", whole / 60, whole % 60);
  return text("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace emmex::cli
