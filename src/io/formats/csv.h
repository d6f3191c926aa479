#pragma once

// Reads tables of numbers from CSV and similar text files.

#include <span>
#include <string>
#include <vector>

#include "emmex/dtype.h"
#include "io/formats/cells.h"
#include "io/formats/lines.h"

namespace emmex::formats {

/// A file's delimiter, header and number style, detected from its first lines.
class CsvDialect {
 public:
  explicit CsvDialect(const Path& path);

  /// The cells in the first row; 0 if there is none.
  std::size_t width() const { return cell_count_ - margin_; }
  /// The columns' names, or none if the file has no header.
  const std::vector<std::string>& column_names() const { return names_; }

  /// The next row of that file, valid until the reader advances. Skips titles, headers,
  /// blank lines, comments and the empty rows at the end; throws for an empty row elsewhere.
  std::optional<std::string_view> next_row(LineReader& lines) const;
  /// Fills all of `elements` from the row on that line.
  void parse(std::string_view row, std::int64_t line_number, DType dtype,
             std::span<std::byte> elements) const;

 private:
  struct NumberedLine {
    std::string content;
    std::int64_t number = 0;
  };

  static std::vector<NumberedLine> first_lines_of(const Path& path);
  void find_header(std::span<const NumberedLine> lines);
  void observe_rows(std::span<const NumberedLine> lines);
  bool is_blank_or_comment(std::string_view line) const;
  std::vector<std::string> cells_of(std::string_view row) const;
  bool parse_plain(std::string_view row, std::span<float> values) const;
  void parse_cells(std::string_view row, DType dtype, std::span<std::byte> elements) const;

  char delimiter_ = ',';
  NumberStyle style_;
  /// The last line that is a title or the header, and the first that holds only numbers.
  std::int64_t last_heading_number_ = 0;
  std::int64_t first_numbers_number_ = 0;
  /// Empty columns at the left, and the one in which pandas and R number the rows.
  std::size_t margin_ = 0;
  /// Includes the margin.
  std::size_t cell_count_ = 0;
  std::string header_;
  std::vector<std::string> names_;
};

}  // namespace emmex::formats
