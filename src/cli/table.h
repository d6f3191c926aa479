#pragma once

// Formats tables, counts, shapes and times for the terminal.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/shape.h"

namespace emmex::cli {

using TableRow = std::vector<std::string>;

/// Lines up rows, whose cells it makes printable. `alignment` has an 'l' or 'r' for each column.
std::string table(const std::vector<TableRow>& rows, std::string_view alignment,
                  std::string_view margin = "");

/// "1,234,567".
std::string with_commas(std::int64_t count);
/// "1.23 M" and the like, to be followed by a unit.
std::string with_prefix(double amount);
/// "1x3x224x224", with a "?" for whatever is unknown.
std::string compact(const Shape& shape);
/// "0:07" or "1:02:03".
std::string clock_time(double seconds);

}  // namespace emmex::cli
