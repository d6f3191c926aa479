#include "io/data/splits.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/parse.h"
#include "base/unicode.h"
#include "io/data/class_names.h"
#include "io/data/decode.h"
#include "io/data/image_folder.h"
#include "io/data/mnist.h"
#include "io/formats/csv.h"
#include "io/formats/listing.h"
#include "io/formats/recordio.h"

namespace emmex::data {
namespace {

int class_of(double label) {
  constexpr int kMostClasses = 1 << 20;
  if (label >= 0 && label < kMostClasses && label == std::trunc(label))
    return static_cast<int>(label);
  fail("the label is {}, but classes are whole numbers from 0 to {}", label, kMostClasses - 1);
}

// Every tenth sample of a class goes to the test set, from its second on.
Splits held_out(const LabeledImages& all, const Path& path) {
  std::array<std::vector<std::int64_t>, 2> members;
  std::map<int, std::int64_t> seen;
  for (std::int64_t i = 0; i < all.size(); ++i)
    members[seen[all.labels[i]]++ % 10 == 1 ? 1 : 0].push_back(i);
  if (members[1].empty())
    fail("{} has no class of two samples, so none is left to test", path.string());
  const auto subset = [&](const std::vector<std::int64_t>& samples) {
    LabeledImages part = all;
    part.labels.clear();
    for (const std::int64_t i : samples) part.labels.push_back(all.labels[i]);
    part.read = [samples, read = all.read](std::int64_t i, std::span<float> values) {
      read(samples[i], values);
    };
    return part;
  };
  return {subset(members[0]), subset(members[1])};
}

using ImageLoader = std::function<Image(std::int64_t sample)>;

Shape shape_for(const ImageLoader& load, std::int64_t count, const SplitOptions& options) {
  constexpr std::int64_t kPhotoSide = 224;
  constexpr std::int64_t kProbes = 16;
  const Image first = load(0);
  Shape shape{first.channels, first.height, first.width};
  if (std::max(first.height, first.width) > kPhotoSide)
    shape = {first.channels, kPhotoSide, kPhotoSide};
  for (std::int64_t i = 1; i < kProbes && shape[0] == 1; ++i)
    shape[0] = load(count * i / kProbes).channels;
  if (const auto& size = options.size ? options.size : options.default_size)
    shape = {shape[0], (*size)[0], size->back()};
  check_pixel_count(shape[1], shape[2]);
  return shape.with(0, options.channels.value_or(shape[0]));
}

// Converted and stretched as `emmex predict` does it.
void read_through(LabeledImages& images, ImageLoader load, const SplitOptions& options) {
  images.image_shape = shape_for(load, images.size(), options);
  images.read = [load, shape = images.image_shape](std::int64_t sample, std::span<float> values) {
    const Image image = resized(with_channels(load(sample), shape[0]), shape[1], shape[2]);
    for (std::int64_t area = shape[1] * shape[2], c = 0; c < shape[0]; ++c) {
      for (std::int64_t i = 0; i < area; ++i) values[c * area + i] = image.pixels[i * shape[0] + c];
    }
  };
}

std::uint32_t checksum_with(std::uint32_t sum, std::string_view bytes) {
  return crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

LabeledImages labeled(const ImageFiles& files, const SplitOptions& options) {
  LabeledImages images;
  for (const formats::ListedImage& image : files.images) {
    images.labels.push_back(class_of(image.labels[0]));
    images.source_checksum = checksum_with(images.source_checksum, image.path);
  }
  const auto shared = std::make_shared<const ImageFiles>(files);
  read_through(
      images,
      [shared](std::int64_t i) { return load_image(shared->root / shared->images[i].path); },
      options);
  return images;
}

Splits from_folders(const Path& root, const SplitOptions& options) {
  const std::optional<SplitFolders> folders = split_folders_in(root);
  const ImageFiles train = images_in_class_folders(folders ? root / folders->train : root);
  Splits splits{labeled(train, options)};
  if (folders && !folders->test.empty()) {
    const ImageFiles test = images_in_class_folders(root / folders->test);
    if (test.class_names != train.class_names) {
      fail("{} and {} must have the same class folders", train.root.string(), test.root.string());
    }
    const Shape& shape = splits.train.image_shape;
    splits.test = labeled(test, {shape.without(0), shape[0]});
    splits.left_out = test.left_out;
  } else {
    splits = held_out(splits.train, root);
  }
  splits.class_names = train.class_names;
  splits.left_out.insert(splits.left_out.begin(), train.left_out.begin(), train.left_out.end());
  if (folders)
    splits.left_out.insert(splits.left_out.begin(), folders->unused.begin(), folders->unused.end());
  return splits;
}

Splits from_records(const Path& path, const SplitOptions& options) {
  LabeledImages images;
  const auto offsets = std::make_shared<std::vector<std::uint64_t>>(1, 0);

  formats::RecordReader file(path);
  for (std::string payload; file.read(payload); offsets->push_back(file.tell())) {
    try {
      const std::vector<float> labels = formats::parse_image_record(payload).labels;
      if (labels.size() != 1) fail("it has {} labels, but a classifier takes one", labels.size());
      images.labels.push_back(class_of(labels[0]));
    } catch (const Error& error) {
      rethrow_at(file.place_of(offsets->back()), error);
    }
    images.source_checksum = checksum_with(images.source_checksum, payload);
  }
  if (images.size() == 0) fail("{} holds no records", path.string());
  const auto decode = [](std::string_view payload) {
    return decode_image(bytes_of(formats::parse_image_record(payload).image));
  };
  read_through(
      images, [=](std::int64_t i) { return file.parse_at((*offsets)[i], decode); }, options);
  Splits splits = held_out(images, path);
  const Path names = Path(path).replace_extension() += "-classes.txt";
  if (is_file(names)) {
    splits.class_names =
        parse_file(names, [](ByteView bytes) { return parse_class_names(chars_of(bytes)); });
  }
  return splits;
}

std::size_t label_column_of(const formats::CsvDialect& table,
                            const std::optional<std::string>& given) {
  const auto lower = [](std::string name) {
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return name;
  };
  const std::vector<std::string>& names = table.column_names();
  for (const std::string& wanted :
       given ? std::vector{*given} : std::vector<std::string>{"label", "class", "target"}) {
    const auto found = std::ranges::find(names, lower(wanted), lower);
    if (found != names.end()) return found - names.begin();
  }
  if (!given && names.empty()) return 0;
  for (std::size_t i = 0; given && i < table.width(); ++i) {
    if (*given == std::to_string(i + 1)) return i;
  }
  if (given && !std::ranges::all_of(names, is_utf8)) fail("the header: {}", kNotUtf8);
  fail("--label-column must say which column has the labels: 1 to {}{}{}", table.width(),
       names.empty() ? "" : ", or one of ", printable(formats::listing(names)));
}

// A column that was only taken for being the first must also use most of its range of classes.
void check_classes(const std::vector<int>& labels, bool is_guessed) {
  const std::set<int> classes(labels.begin(), labels.end());
  if (classes.size() == 1) fail("every row has the value {}", labels[0]);
  if (2 * classes.size() > labels.size())
    fail("it has {} different values in {} rows", classes.size(), labels.size());
  if (is_guessed && 2 * std::ssize(classes) <= *classes.rbegin()) {
    fail("it has only {} of the classes from 0 to {}", classes.size(), *classes.rbegin());
  }
}

// Bytes that fill a square are a grey image; anything else is a row of features.
void guess_form(LabeledImages& images, const std::vector<float>& values, std::int64_t width) {
  constexpr std::int64_t kLeastSide = 8;
  const std::int64_t side = std::llround(std::sqrt(width));
  const bool is_image =
      side >= kLeastSide && side * side == width &&
      std::ranges::all_of(values, [](float x) { return x >= 0 && x <= 255 && x == std::trunc(x); });
  images.image_shape = is_image ? Shape{1, side, side} : Shape{1, 1, width};
  if (!is_image) images.divisor = 1;
}

Splits from_table(const Path& path, const SplitOptions& options) {
  const formats::CsvDialect table(path);
  if (table.width() < 2) fail("{} needs rows with a label and at least one value", path.string());
  LabeledImages images;
  const auto values = std::make_shared<std::vector<float>>();
  const std::size_t column = label_column_of(table, options.label_column);
  const std::string name = table.column_names().empty() ? "" : table.column_names()[column];
  const auto as_labels = [&](const std::string& place, const auto& check) {
    try {
      check();
    } catch (const Error& error) {
      fail("{}: {}, so column {}{} can't be the labels; --label-column names them", place,
           error.what(), column + 1, name.empty() ? "" : text(" ({})", printable(name)));
    }
  };
  std::vector<float> row(table.width());
  formats::LineReader lines(path);
  while (const std::optional<std::string_view> line = table.next_row(lines)) {
    try {
      table.parse(*line, lines.line_number(), DType::kFloat32,
                  std::as_writable_bytes(std::span(row)));
      if (!std::ranges::all_of(row, [](float x) { return std::isfinite(x); }))
        fail("a value is not finite");
    } catch (const Error& error) {
      rethrow_at(lines.place(), error);
    }
    as_labels(lines.place(), [&] { images.labels.push_back(class_of(row[column])); });
    values->insert(values->end(), row.begin(), row.begin() + column);
    values->insert(values->end(), row.begin() + column + 1, row.end());
  }
  if (images.size() == 0) fail("{} holds no rows of numbers", path.string());
  as_labels(path.string(),
            [&] { check_classes(images.labels, !options.label_column && name.empty()); });
  guess_form(images, *values, std::ssize(row) - 1);
  images.source_checksum = checksum_with(0, chars_of(std::as_bytes(std::span(*values))));
  images.read = [values](std::int64_t i, std::span<float> sample) {
    std::copy_n(&(*values)[i * sample.size()], sample.size(), sample.begin());
  };
  Splits splits = held_out(images, path);
  splits.label_column = static_cast<std::int64_t>(column) + 1;
  splits.label_name = name;
  return splits;
}

bool holds_mnist(const Path& folder) {
  return folder_names_in(folder).empty() ||
         std::ranges::any_of(file_names_in(folder), [](const std::string& name) {
           return name.find("-ubyte") != std::string::npos;
         });
}

}  // namespace

Splits load_splits(const Path& path, const SplitOptions& options) {
  const bool is_mnist = is_file(path) ? false : !is_folder(path) || holds_mnist(path);
  const bool is_records = is_file(path) && (path.extension() == ".rec" ||
                                            chars_of(read_file(path, 4)) == "\x0A\x23\xD7\xCE");
  const bool is_table = is_file(path) && !is_records;
  if (options.label_column && !is_table) fail("--label-column goes with a CSV file");
  if (is_records) return from_records(path, options);
  if (!is_mnist && !is_table) return from_folders(path, options);
  if (is_mnist && !is_folder(path)) fail("{} is no folder and no file", path.string());
  if (options.size) fail("--size goes with image files or a .rec file");
  return is_table ? from_table(path, options) : load_mnist(path);
}

}  // namespace emmex::data
