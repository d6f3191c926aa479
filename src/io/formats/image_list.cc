// Parses and formats MXNet's `.lst` image lists.

#include "io/formats/image_list.h"

#include <algorithm>
#include <unordered_set>

#include "base/parse.h"
#include "base/unicode.h"
#include "io/formats/cells.h"
#include "io/formats/lines.h"

namespace emmex::formats {
namespace {

struct ListRow {
  std::int64_t line_number = 0;
  /// The id and the labels.
  std::vector<std::string> numbers{};
  std::string path{};
};

// The path is all that follows the numbers, since it may hold the delimiter.
ListRow split_row(std::string_view line, std::int64_t line_number) {
  for (const char delimiter : kDelimiters) {
    std::vector<std::string> cells = without_padding(split_cells(line, delimiter));
    const auto is_label = [&](const std::string& cell) {
      return delimiter == '\t' || is_number(cell);
    };
    if (cells.size() < 3 || !is_number(cells[0]) || !is_label(cells[1])) continue;
    const auto first = std::find_if_not(cells.begin() + 2, cells.end() - 1, is_label);
    ListRow row{line_number, {cells.begin(), first}, *first};
    for (auto cell = first + 1; cell != cells.end(); ++cell) row.path += delimiter + *cell;
    return row;
  }
  fail("a line holds an id, one or more numbers as labels and a path, not '{}'",
       printable(line.substr(0, 60)));
}

ListedImage image_of(ListRow row, const NumberStyle& style) {
  // A double cannot hold every id.
  const std::string& cell = row.numbers[0];
  const bool is_plain = cell.find_first_not_of("0123456789") == std::string::npos;
  const std::int64_t id = parse_integer(is_plain ? cell : text("{}", style.number_in(cell)));
  if (id < 0) fail("the id is {}, but cannot be negative", id);
  ListedImage image{static_cast<std::uint64_t>(id), {}, std::move(row.path)};
  for (std::size_t i = 1; i < row.numbers.size(); ++i)
    image.labels.push_back(style.float_in(row.numbers[i]));
  return image;
}

// A row with a mistake in it still has a number in second place, or a file's name at its end.
bool is_list_heading(std::string_view line) {
  for (const char delimiter : kDelimiters) {
    const std::vector<std::string> cells = without_padding(split_cells(line, delimiter));
    if (cells.size() < 2) continue;
    const bool names_file = is_word(Path(cells.back()).extension().string());
    if ((cells.size() > 2 && is_number(cells[1])) || (names_file && delimiter != ' ')) return false;
  }
  return is_word(line);
}

std::vector<ListRow> rows_in(const Path& path) {
  std::vector<ListRow> rows;
  std::string header;
  LineReader lines(path);
  while (const std::optional<std::string_view> line = lines.next()) {
    if (has_only_separators(*line)) continue;
    if (rows.empty() && is_list_heading(*line)) header = *line;
    if (*line == header) continue;
    try {
      rows.push_back(split_row(*line, lines.line_number()));
    } catch (const Error& error) {
      rethrow_at(lines.place(), error);
    }
  }
  return rows;
}

}  // namespace

std::vector<ListedImage> load_image_list(const Path& path) {
  std::vector<ListRow> rows = rows_in(path);
  if (rows.empty()) fail("{} lists no images", path.string());
  NumberStyle style;
  for (const ListRow& row : rows) {
    for (const std::string& cell : row.numbers) style.observe(cell);
  }
  std::vector<ListedImage> images;
  std::unordered_set<std::uint64_t> ids;
  for (ListRow& row : rows) {
    const std::int64_t line_number = row.line_number;
    try {
      const ListedImage& image = images.emplace_back(image_of(std::move(row), style));
      if (!ids.insert(image.id).second) fail("id {} comes twice", image.id);
    } catch (const Error& error) {
      rethrow_at(place_of_line(path, line_number), error);
    }
  }
  return images;
}

std::string line_of(const ListedImage& image) {
  std::string line = std::to_string(image.id);
  for (const float label : image.labels) line += text("\t{}", label);
  return text("{}\t{}\n", line, image.path);
}

}  // namespace emmex::formats
