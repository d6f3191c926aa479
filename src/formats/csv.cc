#include "formats/csv.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>

#include "base/element.h"

namespace emmex::formats {
namespace {

// Enough to meet a number that shows the decimal mark.
constexpr std::size_t kSniffedBytes = 1 << 16;
constexpr int kMostHeadings = 50;

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kMarks = {"NA",   "N/A",  "n/a", "#N/A", "null",
                                                      "NULL", "None", "?",   "-"};
  return std::ranges::count(kMarks, cell) > 0 || (cell.starts_with('#') && cell.ends_with('!'));
}

// The one that cuts the line into the most numbers and the fewest other things.
char delimiter_of(std::string_view line) {
  char best = ',';
  std::ptrdiff_t best_score = std::numeric_limits<std::ptrdiff_t>::min();
  for (const char delimiter : kDelimiters) {
    const std::vector<std::string> cells = split_cells(line, delimiter);
    if (cells.size() < 2) continue;
    const auto numbers = std::ranges::count_if(cells, is_number);
    const auto others = std::ssize(cells) - numbers - std::ranges::count(cells, "");
    if (others == 0) return delimiter;
    if (numbers - others > best_score) {
      best = delimiter;
      best_score = numbers - others;
    }
  }
  // A single column may still have a delimiter after it.
  const std::size_t last = line.find_last_not_of(' ');
  const bool is_closed = last < line.size() && kDelimiters.find(line[last]) < kDelimiters.size();
  return is_closed && split_cells(line, best).size() < 2 ? line[last] : best;
}

void store(const std::string& cell, DecimalMark mark, DType dtype, std::byte* element) {
  const double value = number_in(cell, mark);
  if (std::isfinite(value) ? value < lowest_of(dtype) || value > highest_of(dtype)
                           : !is_floating(dtype)) {
    fail("{} is out of range for {}", cell, dtype);
  }
  if (!is_floating(dtype) && value != std::trunc(value)) fail("{} is no {}", cell, dtype);
  // A double cannot hold every int64.
  std::int64_t integer = 0;
  const char* const end = std::to_address(cell.end());
  const auto result = std::from_chars(cell.data(), end, integer);
  if (result.ec == std::errc{} && result.ptr == end) return store_integer(dtype, integer, element);
  store_real(dtype, value, element);
}

}  // namespace

bool is_heading(std::string_view line) {
  std::vector<std::string> cells = split_cells(line, delimiter_of(line));
  const bool has_margin = !cells.empty() && cells[0].empty();
  std::erase(cells, "");
  if (cells.empty()) return true;
  // pandas names unnamed columns 0, 1, 2 and so on, beside a nameless column of row numbers.
  bool counts_up = has_margin && cells.size() > 1;
  for (std::size_t i = 0; i < cells.size(); ++i) counts_up &= cells[i] == std::to_string(i);
  if (counts_up) return true;
  const auto is_word = [](const std::string& cell) {
    const auto is_letter = [](char c) { return (c & 0x80) != 0 || std::isalpha(c) != 0; };
    return !is_number(cell) && !is_missing(cell) &&
           (is_letter(cell[0]) || std::ranges::count_if(cell, is_letter) > 1 ||
            cell.find_first_of("0123456789") == std::string::npos);
  };
  const auto words = std::ranges::count_if(cells, is_word);
  const auto numbers = std::ranges::count_if(cells, is_number);
  return words > 0 && (numbers == 0 || words > numbers || (words == numbers && is_word(cells[0])));
}

CsvDialect::CsvDialect(const Path& path) {
  LineReader lines(path);
  std::optional<std::string_view> line = lines.next();
  for (int count = 0; line && is_heading(*line); line = lines.next()) {
    if (++count > kMostHeadings) fail("{}: no row of numbers has come yet", lines.place());
    header_ = *line;
  }
  first_row_number_ = lines.line_number() + (line ? 0 : 1);
  if (!line) return;
  delimiter_ = delimiter_of(*line);
  const std::vector<std::string> first = split_cells(*line, delimiter_);
  names_ = split_cells(header_, delimiter_);
  if (names_.size() != first.size()) names_.clear();
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  const std::vector<std::string>& top = names_.empty() ? first : names_;
  margin_ = std::ranges::find_if(top, is_filled) - top.begin();

  for (std::size_t bytes = 0; line && bytes < kSniffedBytes; line = lines.next()) {
    bytes += line->size();
    const std::vector<std::string> cells = split_cells(*line, delimiter_);
    if (names_.empty()) {
      margin_ =
          std::min<std::size_t>(margin_, std::ranges::find_if(cells, is_filled) - cells.begin());
    }
    for (const std::string& cell : cells) {
      if (mark_ == DecimalMark::kUnknown) mark_ = decimal_mark_of(cell);
    }
  }
  width_ = first.size() - margin_;
  if (!names_.empty()) names_.erase(names_.begin(), names_.begin() + margin_);
}

std::vector<std::string> CsvDialect::cells_of(std::string_view row) const {
  std::vector<std::string> cells = split_cells(row, delimiter_);
  // Without a header, only what is empty can be told from data.
  std::size_t margin = std::min(margin_, cells.size());
  while (names_.empty() && margin > 0 && !cells[margin - 1].empty()) --margin;
  cells.erase(cells.begin(), cells.begin() + margin);
  return cells;
}

bool CsvDialect::parse_plain(std::string_view row, std::span<float> values) const {
  const char* at = row.data();
  const char* const end = std::to_address(row.end());
  const auto ends_cell = [&](const char* stop) { return stop == end || *stop == delimiter_; };
  for (float& value : values) {
    while (at != end && *at == ' ') ++at;
    double number = 0;
    const char* stop = read_short_decimal(at, end, number);
    value = static_cast<float>(number);
    if (stop == nullptr || !ends_cell(stop)) {
      const auto result = std::from_chars(at, end, value);
      if (result.ec != std::errc{} || !ends_cell(result.ptr)) return false;
      stop = result.ptr;
    }
    at = stop + int{stop != end};
  }
  return at == end;
}

void CsvDialect::parse(std::string_view row, DType dtype, std::span<std::byte> elements) const {
  const std::size_t count = elements.size() / size_of(dtype);
  if (dtype == DType::kFloat32 && margin_ == 0 && mark_ != DecimalMark::kComma &&
      parse_plain(row, {reinterpret_cast<float*>(elements.data()), count})) {
    return;
  }
  const std::vector<std::string> cells = cells_of(row);
  if (cells.size() != count) fail("the row has {} values, but {} are needed", cells.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    try {
      store(cells[i], mark_, dtype, &elements[i * size_of(dtype)]);
    } catch (const Error& error) {
      rethrow_at(text("column {}", margin_ + i + 1), error);
    }
  }
}

}  // namespace emmex::formats
