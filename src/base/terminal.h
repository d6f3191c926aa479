#pragma once

// Writing to stdout and stderr.

#include <optional>
#include <string_view>

namespace emmex {

/// The columns of the terminal behind stderr; none if there is none that can redraw a line.
std::optional<int> terminal_columns();

/// Writes at once; throws if the text could not be written.
void write_stdout(std::string_view text);
/// Writes at once. A failure is skipped, since there is nowhere left to report it.
void write_stderr(std::string_view text);
/// The library's way to stderr: one line, in which no name from a file can steer a terminal.
void warn(std::string_view message);

}  // namespace emmex
