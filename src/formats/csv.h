#pragma once

// Tables of numbers as text.

#include <span>
#include <string>
#include <vector>

#include "emmex/dtype.h"
#include "formats/cells.h"
#include "formats/lines.h"

namespace emmex::formats {

/// How a file spells its table, as its first lines show.
class CsvDialect {
 public:
  explicit CsvDialect(const Path& path);

  /// The cells in the first row; 0 if there is none.
  std::size_t width() const { return width_; }
  /// One for each column, or none if the file has no header.
  const std::vector<std::string>& column_names() const { return names_; }

  /// False for titles and headers.
  bool is_row(std::string_view line, std::int64_t line_number) const {
    return line_number >= first_row_number_ && line != header_;
  }
  /// Fills all of `elements` from a row.
  void parse(std::string_view row, DType dtype, std::span<std::byte> elements) const;

 private:
  std::vector<std::string> cells_of(std::string_view row) const;
  bool parse_plain(std::string_view row, std::span<float> values) const;

  char delimiter_ = ',';
  DecimalMark mark_ = DecimalMark::kUnknown;
  std::int64_t first_row_number_ = 0;
  /// Empty columns at the left, and the one in which pandas and R number the rows.
  std::size_t margin_ = 0;
  std::size_t width_ = 0;
  std::string header_;
  std::vector<std::string> names_;
};

/// Whether a line above the data is words, and not a row with a mistake in it.
bool is_heading(std::string_view line);

}  // namespace emmex::formats
