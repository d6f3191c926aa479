#pragma once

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

/// Reads "LABEL COLUMN:VALUE ...", for a matrix of `width` columns.
SparseRow parse_libsvm_row(std::string_view line, std::int64_t width);

}  // namespace emmex::formats
