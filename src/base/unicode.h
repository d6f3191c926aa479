#pragma once

// Checking UTF-8, and making untrusted text safe to print.

#include <string>
#include <string_view>

namespace emmex {

bool is_utf8(std::string_view content);

/// A text file's content without its byte order mark. Throws unless it is UTF-8 without a NUL.
std::string_view checked_utf8(std::string_view content);

/// The cause and the cure, for an error about text in another encoding.
inline constexpr std::string_view kNotUtf8 =
    "this is not UTF-8 text; convert the file with `iconv -f ENCODING -t UTF-8 OLD > NEW`, where "
    "ENCODING is the one it was saved in, such as UTF-16 or WINDOWS-1252";

/// Spells out control characters and invalid bytes, as `\x1b`, so that a name from a file cannot
/// steer a terminal or break a document.
std::string printable(std::string_view name);

}  // namespace emmex
