#pragma once

// Reads the sparse rows of LibSVM text files.

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace emmex::formats {

struct SparseRow {
  float label = 0;
  /// Columns, ascending from 0, with their values.
  std::vector<std::pair<std::int64_t, float>> entries{};
};

/// Whether a line above the rows is a title, and not a row with a mistake in it.
bool is_libsvm_heading(std::string_view line);

/// Reads "LABEL COLUMN:VALUE ...", for a matrix of `width` columns.
SparseRow parse_libsvm_row(std::string_view line, std::int64_t width);

}  // namespace emmex::formats
