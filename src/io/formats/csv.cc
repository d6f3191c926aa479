// Detects the dialect of a CSV file, and parses its rows.

#include "io/formats/csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

#include "base/element.h"
#include "base/parse.h"
#include "base/unicode.h"

namespace emmex::formats {
namespace {

// Enough text to find a number that shows the decimal mark.
constexpr std::size_t kSniffedBytes = 1 << 16;
constexpr std::size_t kMostHeadings = 50;

using Cells = std::vector<std::string>;

Cells filled_cells(std::string_view line, char delimiter) {
  return without_padding(split_cells(line, delimiter));
}

bool is_filled(const std::string& cell) { return !cell.empty(); }

// Returns the delimiter that splits the line into the most numbers and the fewest other cells.
char delimiter_of(std::string_view line) {
  char best = ',';
  std::ptrdiff_t best_score = std::numeric_limits<std::ptrdiff_t>::min();
  for (const char delimiter : kDelimiters) {
    const Cells cells = filled_cells(line, delimiter);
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
  return is_closed && filled_cells(line, best).size() < 2 ? line[last] : best;
}

// pandas names unnamed columns 0, 1, 2 and so on, beside a nameless column of row numbers.
bool has_numbered_columns(const Cells& cells) {
  if (cells.size() < 2 || !cells[0].empty()) return false;
  int next = 0;
  const auto fits = [&](const std::string& cell) {
    return is_word(cell) || cell == std::to_string(next++);
  };
  return std::all_of(cells.begin() + 1, cells.end(), fits) && next > 0;
}

bool can_be_header(const Cells& cells) {
  return has_numbered_columns(cells) ||
         (std::ranges::any_of(cells, is_word) && std::ranges::none_of(cells, is_number));
}

bool has_only_numbers(std::string_view line) {
  const Cells cells = filled_cells(line, delimiter_of(line));
  return !cells.empty() && !has_numbered_columns(cells) &&
         std::ranges::all_of(cells, [](auto& cell) { return cell.empty() || is_number(cell); });
}

void store(const std::string& cell, const NumberStyle& style, DType dtype, std::byte* element) {
  const double value = style.number_in(cell);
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

// Skips blank lines and those that start with '#', which are no evidence of the dialect.
std::vector<CsvDialect::NumberedLine> CsvDialect::first_lines_of(const Path& path) {
  std::vector<NumberedLine> lines;
  LineReader reader(path);
  std::size_t size_bytes = 0;
  bool has_numbers = false;
  while (const std::optional<std::string_view> line = reader.next_of_any_kind()) {
    const std::string_view content = trimmed(*line);
    if (content.empty() || content.starts_with('#')) continue;
    lines.push_back({std::string(*line), reader.line_number()});
    has_numbers = has_numbers || has_only_numbers(*line);
    size_bytes += line->size();
    if (has_numbers ? size_bytes > kSniffedBytes : lines.size() > kMostHeadings) break;
  }
  return lines;
}

CsvDialect::CsvDialect(const Path& path) {
  std::vector<NumberedLine> lines = first_lines_of(path);
  while (!lines.empty() && has_only_separators(lines.back().content)) lines.pop_back();
  if (lines.empty()) return;
  // Where every row has a word, such as its name in pandas' index, the last row sets the dialect.
  const auto model = std::ranges::find_if(lines.begin(), lines.end() - 1, has_only_numbers,
                                          &NumberedLine::content);
  delimiter_ = delimiter_of(model->content);
  cell_count_ = filled_cells(model->content, delimiter_).size();
  first_numbers_number_ = model->number;
  find_header({lines.begin(), model + 1});
  std::erase_if(lines, [&](const auto& line) { return line.number <= last_heading_number_; });
  observe_rows(lines);
}

// The header is the first line with a name for each column. If an empty line and another such
// line follow, the first was a title. All that follows the header is data, and so is never dropped.
void CsvDialect::find_header(std::span<const NumberedLine> lines) {
  // The row of numbers may lack its last values.
  const std::size_t least_names = cell_count_;
  const std::size_t most_names = split_cells(lines.back().content, delimiter_).size();
  bool is_parted = true;
  bool are_all_titles = true;
  std::int64_t previous_number = 0;
  for (const auto& [content, number] : lines) {
    const Cells cells = filled_cells(content, delimiter_);
    is_parted = is_parted || cells.empty() || number > previous_number + 1;
    previous_number = number;
    if (cells.empty()) continue;
    if (cells.size() >= least_names && cells.size() <= most_names && can_be_header(cells)) {
      if (!is_parted || content == header_) return;
      is_parted = are_all_titles = false;
      header_ = content;
      names_ = cells;
      cell_count_ = cells.size();
      last_heading_number_ = number;
      continue;
    }
    const bool starts_with_word = is_word(*std::ranges::find_if(cells, is_filled));
    const bool can_be_row = std::ranges::any_of(cells, is_number) && cells.size() <= cell_count_ &&
                            split_cells(content, delimiter_).size() >= cell_count_;
    const bool has_index = !names_.empty() && names_[0].empty();
    if (can_be_row && (!starts_with_word || has_index)) return;
    are_all_titles = are_all_titles && starts_with_word && !can_be_row;
    if (are_all_titles) last_heading_number_ = number;
  }
}

void CsvDialect::observe_rows(std::span<const NumberedLine> lines) {
  const auto margin_of = [](const Cells& cells) -> std::size_t {
    return std::ranges::find_if(cells, is_filled) - cells.begin();
  };
  margin_ = names_.empty() ? cell_count_ : margin_of(names_);
  for (const NumberedLine& line : lines) {
    const Cells cells = filled_cells(line.content, delimiter_);
    if (names_.empty() && !cells.empty()) margin_ = std::min(margin_, margin_of(cells));
    for (std::size_t i = margin_; i < cells.size(); ++i) style_.observe(cells[i]);
  }
  if (!names_.empty()) names_.erase(names_.begin(), names_.begin() + margin_);
}

bool CsvDialect::is_blank_or_comment(std::string_view line) const {
  const std::string_view content = trimmed(line);
  if (content.empty()) return delimiter_ != '\t' || line.find('\t') == std::string_view::npos;
  if (!content.starts_with('#')) return false;
  // A spreadsheet's failed formula starts with '#' too.
  const Cells cells = split_cells(content, delimiter_);
  const std::span rest = std::span(cells).subspan(1);
  if (rest.empty()) return cell_count_ > 1 || !is_error_mark(cells[0]);
  if (cells[0].find(' ') != std::string::npos) return true;
  if (delimiter_ == ' ') return cells.size() != cell_count_ || std::ranges::any_of(rest, is_word);
  return std::ranges::none_of(rest, is_number) &&
         (!is_error_mark(cells[0]) || std::ranges::any_of(rest, is_word));
}

std::optional<std::string_view> CsvDialect::next_row(LineReader& lines) const {
  std::int64_t empty_row_number = 0;
  while (const std::optional<std::string_view> line = lines.next_of_any_kind()) {
    // Files that were joined repeat their header.
    if (lines.line_number() <= last_heading_number_ || is_blank_or_comment(*line) ||
        *line == header_) {
      continue;
    }
    if (!has_only_separators(*line)) {
      if (empty_row_number == 0) return line;
      fail(
          "{}: the row has only empty cells, which may be missing values; write 0 or nan for "
          "those, or else delete the line",
          place_of_line(lines.path(), empty_row_number));
    }
    if (empty_row_number == 0) empty_row_number = lines.line_number();
  }
  return std::nullopt;
}

Cells CsvDialect::cells_of(std::string_view row) const {
  Cells cells = split_cells(row, delimiter_);
  while (cells.size() > cell_count_ && cells.back().empty()) cells.pop_back();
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

void CsvDialect::parse(std::string_view row, std::int64_t line_number, DType dtype,
                       std::span<std::byte> elements) const {
  if (dtype == DType::kFloat32 && margin_ == 0 && !style_.has_decimal_comma() &&
      parse_plain(row,
                  {reinterpret_cast<float*>(elements.data()), elements.size() / sizeof(float)})) {
    return;
  }
  try {
    parse_cells(row, dtype, elements);
  } catch (const Error& error) {
    if (line_number > first_numbers_number_ || !can_be_header(cells_of(row))) throw;
    fail("{}; if the line is a title or a second header, start it with '# '", error.what());
  }
}

void CsvDialect::parse_cells(std::string_view row, DType dtype,
                             std::span<std::byte> elements) const {
  const std::size_t count = elements.size() / size_of(dtype);
  const Cells cells = cells_of(row);
  if (cells.size() != count) {
    fail("the row has {} values, but {} are needed: '{}'", cells.size(), count,
         printable(row.substr(0, 60)));
  }
  for (std::size_t i = 0; i < count; ++i) {
    try {
      store(cells[i], style_, dtype, &elements[i * size_of(dtype)]);
    } catch (const Error& error) {
      rethrow_at(text("column {}", margin_ + i + 1), error);
    }
  }
}

}  // namespace emmex::formats
