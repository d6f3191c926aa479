// Buffered reading of lines from plain or gzipped text.

#include "io/formats/lines.h"

#include "base/parse.h"
#include "base/unicode.h"
#include "io/formats/archive.h"
#include "io/formats/cells.h"

namespace emmex::formats {
namespace {

constexpr std::size_t kBlockBytes = 1 << 18;
constexpr std::size_t kLongestLineBytes = 1 << 28;
constexpr std::size_t kNowhere = std::string_view::npos;

// Two searches for one character are many times faster than one for either.
std::size_t line_end_in(std::string_view rest) {
  constexpr std::size_t kStepBytes = 4096;
  for (std::size_t at = 0; at < rest.size(); at += kStepBytes) {
    const std::string_view step = rest.substr(at, kStepBytes);
    const std::size_t feed = step.find('\n');
    const std::size_t end = std::min(feed, step.substr(0, feed).find('\r'));
    if (end != kNowhere) return at + end;
  }
  return kNowhere;
}

// A spreadsheet's failed formula in front of more numbers starts a row.
bool is_comment(std::string_view line) {
  if (!line.starts_with('#')) return false;
  const std::size_t gap = line.find_first_of(kDelimiters);
  const std::size_t second = line.find_first_not_of(kDelimiters, gap);
  return second == kNowhere || !is_error_mark(line.substr(0, gap)) ||
         is_word(line.substr(second, line.find_first_of(kDelimiters, second) - second));
}

}  // namespace

LineReader::LineReader(Path path) : file_(std::move(path)) {
  read_more();
  is_unpacked_ = is_gzip(bytes_of(buffer_));
  if (is_unpacked_) buffer_ = chars_of(parse_file(file_.path(), gunzip));
  // UTF-16 has a NUL in each ASCII character.
  if (buffer_.find('\0') < kBlockBytes) fail("{}: {}", file_.path().string(), kNotUtf8);
}

bool LineReader::read_more() {
  if (is_unpacked_) return false;
  buffer_.erase(0, next_start_);
  buffer_offset_bytes_ += next_start_;
  next_start_ = 0;
  const std::size_t kept = buffer_.size();
  // A small file needs only a small buffer.
  const std::uint64_t file_bytes = file_.size_bytes();
  const std::uint64_t left_bytes = file_bytes - std::min(file_bytes, buffer_offset_bytes_ + kept);
  buffer_.resize(kept + std::min<std::uint64_t>(
                            std::clamp(kept, kBlockBytes, kLongestLineBytes / 4), left_bytes));
  const std::size_t count =
      file_.read_at(buffer_offset_bytes_ + kept, std::span(buffer_).subspan(kept));
  buffer_.resize(kept + count);
  return count > 0;
}

std::optional<std::string_view> LineReader::next_of_any_kind() {
  const auto rest = [&] { return std::string_view(buffer_).substr(next_start_); };
  std::size_t end = line_end_in(rest());
  // What follows a carriage return must be in view too.
  const auto is_too_long = [&] { return std::min(end, rest().size()) > kLongestLineBytes; };
  while ((end == kNowhere || end + 2 >= rest().size()) && !is_too_long() && read_more())
    end = line_end_in(rest());
  if (is_too_long()) {
    fail("{}: it is longer than {} bytes", place_of_line(path(), line_number_ + 1),
         kLongestLineBytes);
  }
  if (rest().empty()) return std::nullopt;
  std::string_view line = rest().substr(0, end);
  const std::string_view ending = rest().substr(line.size());
  line_start_ = next_start_;
  next_start_ += line.size() + (ending.starts_with("\r\n") ? 2 : ending.empty() ? 0 : 1);
  ++line_number_;
  // Files that were joined have a byte order mark inside.
  while (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return line;
}

std::optional<std::string_view> LineReader::next() {
  while (const std::optional<std::string_view> line = next_of_any_kind()) {
    const std::string_view content = trimmed(*line);
    if (!content.empty() && !is_comment(content)) return line;
  }
  return std::nullopt;
}

std::uint64_t LineReader::offset_bytes() const {
  if (!is_unpacked_) return buffer_offset_bytes_ + line_start_;
  return static_cast<std::uint64_t>(static_cast<double>(line_start_) /
                                    static_cast<double>(buffer_.size()) *
                                    static_cast<double>(file_.size_bytes()));
}

std::string LineReader::place() const { return place_of_line(path(), line_number_); }

std::string place_of_line(const Path& path, std::int64_t line_number) {
  return text("{}: line {}", path.string(), line_number);
}

}  // namespace emmex::formats
