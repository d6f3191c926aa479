#pragma once

// Reads files of class names.

#include <string>
#include <string_view>
#include <vector>

namespace emmex::data {

/// The names in a text file's content, one to a line, in the order of the classes. Blank lines are
/// skipped, so the caller must check that the count is the model's.
std::vector<std::string> parse_class_names(std::string_view content);

}  // namespace emmex::data
