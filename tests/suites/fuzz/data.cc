// The files of data sets, read through the iterators that users read them with.

#include <bit>
#include <cstring>

#include "base/unicode.h"
#include "emmex/data/dataset.h"
#include "emmex/data/image_records.h"
#include "io/data/class_names.h"
#include "io/data/decode.h"
#include "io/data/mnist.h"
#include "io/data/splits.h"
#include "io/formats/csv.h"
#include "io/formats/image_list.h"
#include "io/formats/recordio.h"
#include "suites/fuzz/target.h"
#include "unit/io/data/jpeg_samples.h"

namespace emmex::fuzz {
namespace {

using samples::gzipped;

// The input's length picks among a reader's options, so that no byte has to be set aside for that.
data::Batching batching_for(std::size_t choice) {
  const auto parts = static_cast<std::int64_t>(1 + choice % 2);
  return {.batch_size = 4,
          .round_batch = choice % 3 == 0,
          .prefetch_buffer = 0,
          .num_parts = parts,
          .part_index = parts - 1};
}

void read_some(const data::Iterator& batches) {
  constexpr int kMostBatches = 8;
  for (int count = 0; count < kMostBatches && batches.next();) ++count;
}

void read_splits(const Path& path, const data::SplitOptions& options = {}) {
  const data::Splits splits = data::load_splits(path, options);
  splits.checksum();
  data::ImageBatches(splits.test, 2)[0];
}

Texts csv_seeds() {
  const std::string plain = "0,1.5,-2\n0,3e2,4\n1,5,6\n1,7,8\n";
  return {plain,
          gzipped(plain),
          "1\n2\n",
          "A title\r\n\r\nlabel;\"a \"\"b\"\"\";c\r\n1;1.234,5;2\r\n1;0,5;TRUE\r\n",
          ",0,1\n0,1,2\n1,1,nan\n",
          "# note\n\t1\t\u22122\t1\u00A0000\n\t1\t3\t4\n",
          "\357\273\277caf\xE9|b\n1|2\n1|3\n|\n",
          "1 2  3\r1 5 6\r"};
}

bool run_csv(std::string_view input) {
  const MemoryFile file(input);
  accepts([&] { data::parse_class_names(input); });
  accepts([&] { require(is_utf8(checked_utf8(input)), "checked text is UTF-8"); });
  const std::string shown = printable(input);
  require(is_utf8(shown) && shown.find_first_of("\x1B\n\r\x7F") == shown.npos,
          "printable text has no controls");
  accepts([&] { read_splits(file.path()); });
  return accepts([&] {
    data::Batching batching = batching_for(input.size());
    batching.dtype = input.size() % 4 == 0
                         ? dtype_from_code(static_cast<int>(input.size() / 4 % kDTypeCount))
                         : DType::kFloat32;
    const auto width = static_cast<std::int64_t>(formats::CsvDialect(file.path()).width());
    read_some(data::csv({.data = file.path(), .data_shape = {width}, .batching = batching}));
  });
}

// The rows, and perhaps a second part with their labels.
Texts libsvm_seeds() {
  const std::string plain = "1 0:0.5 7:-2\n0 3:1e3 2:4 # note\n-1 qid:3 99:1\n1\n";
  return {plain, gzipped(plain), "label features\r\n\"1\";\"2:0.5\"\r\n2 1:1\r\n",
          joined_parts({plain, "0 0:1\n0 1:2\n0 2:3\n0\n"})};
}

bool run_libsvm(std::string_view input) {
  const Texts parts = parts_of(input);
  const MemoryFile rows(parts[0]);
  const MemoryFile labels(parts.back());
  data::TextOptions options = {
      .data = rows.path(), .data_shape = {100}, .batching = batching_for(input.size())};
  if (parts.size() > 1) {
    options.labels = labels.path();
    options.label_shape = {input.size() % 5 == 0 ? 1 : 3};
  }
  return accepts([&] { read_some(data::libsvm(options)); });
}

// The images and the labels.
Texts mnist_seeds() {
  const data::LabeledImages bands = samples::bands(5, 3, 1);
  const std::string images = samples::idx_file({5, 3, 3}, bands.pixels);
  const std::string labels = samples::idx_file({5}, {0, 1, 2, 0, 1});
  return {
      joined_parts({images, labels}),
      joined_parts({gzipped(images), gzipped(labels.substr(0, 3)) + gzipped(labels.substr(3))})};
}

bool run_mnist(std::string_view input) {
  const Texts parts = parts_of(input, 2);
  const MemoryFile images(parts[0]);
  const MemoryFile labels(parts[1]);
  return accepts([&] {
    read_some(data::mnist({.image = images.path(),
                           .label = labels.path(),
                           .flat = input.size() % 5 == 0,
                           .batching = batching_for(input.size())}));
  });
}

Texts image_seeds() {
  const std::string exif = samples::exif_with(6);
  std::string turned = samples::jpeg_file(JCS_RGB, {1, 2, 3});
  turned.insert(2, std::string("\xFF\xE1\0", 3) + static_cast<char>(8 + exif.size()) +
                       std::string("Exif\0\0", 6) + exif);
  return {
      samples::png_file({2, 2, {1, 2, 3, 4}}),
      samples::png_file({1,
                         2,
                         {0, 1},
                         samples::kPalette,
                         8,
                         samples::png_chunk("PLTE", "abcdef") + samples::png_chunk("tRNS", "a")}),
      samples::png_file(
          {1, 1, {1, 2, 3, 4, 5, 6, 7, 8}, samples::kRgba, 16, samples::png_chunk("eXIf", exif)}),
      turned,
      samples::bmp_file({2, 1, 24, {3, 2, 1, 0, 6, 5, 4, 0}}),
      samples::bmp_file({2, 3, 8, {2, 1, 0, 2, 0, 1, 1, 0, 0, 1}, 1, "abcdefgh"}),
      samples::tiff_file(2, 3, {1, 2, 3, 4, 5, 6}, 6),
      samples::jpeg_file(JCS_GRAYSCALE, {9}, true),
      samples::jpeg_file(JCS_CMYK, {1, 2, 3, 4})};
}

// The records, their index and a list of images; or else one image file.
Texts recordio_seeds() {
  const Texts images = image_seeds();
  Texts seeds = images;
  // The last holds RecordIO's magic number, and so is cut into pieces.
  const std::vector<float> label_sets[] = {
      {1}, {2, 5, 0, 0.1F, 0.1F, 0.9F, 0.9F}, {1, std::bit_cast<float>(0xCED7230A)}};
  for (const std::vector<float>& labels : label_sets) {
    const MemoryFile file;
    formats::RecordWriter writer(file.path());
    std::string index;
    std::string list;
    for (std::uint64_t id = 0; id < 2; ++id) {
      index += text("{}\t{}\n", id, writer.tell());
      list += formats::line_of({id, {labels[0]}, "a b.png"});
      writer.write(formats::payload_of({id, labels, images[id]}));
    }
    const std::string records = string_of(read_file(file.path()));
    seeds.insert(seeds.end(), {joined_parts({records, ""}), joined_parts({records, index, list})});
  }
  return seeds;
}

// So that a change gets past libpng's checks.
std::string with_png_checksums(std::string file) {
  for (std::size_t at = 8; at + 12 <= file.size();) {
    std::uint32_t length = 0;
    std::memcpy(&length, &file[at], sizeof(length));
    const std::size_t end = at + 8 + __builtin_bswap32(length);
    if (end + 4 > file.size()) break;
    file.replace(
        end, 4,
        scratch::big_endian(samples::crc_of(std::string_view(file).substr(at + 4, end - at - 4))));
    at = end + 4;
  }
  return file;
}

bool run_image(std::string file) {
  if (data::is_png(bytes_of(file))) file = with_png_checksums(file);
  data::upright(data::blank_image(2, 3, 1), data::orientation_in(bytes_of(file)));
  const auto corner = [](std::int64_t height, std::int64_t width) {
    return data::Excerpt{{height / 2, width / 2, height - height / 2, width - width / 2}};
  };
  accepts([&] { data::decode_excerpt(bytes_of(file), 3, corner); });
  constexpr std::int64_t kChannels[] = {data::kStoredChannels, 1, 3, 4};
  return accepts([&] { data::decode_image(bytes_of(file), kChannels[file.size() % 4]); });
}

bool run_recordio(std::string_view input) {
  if (parts_of(input).size() == 1) return run_image(std::string(input));
  const Texts parts = parts_of(input, 3);
  const MemoryFile records(parts[0]);
  const MemoryFile index(parts[1]);
  const MemoryFile list(parts[2]);
  const data::RecordOptions options = {.path_imgrec = records.path(),
                                       .path_imgidx = parts[1].empty() ? "" : index.path(),
                                       .path_imglist = parts[2].empty() ? "" : list.path(),
                                       .data_shape = {3, 2, 2},
                                       .shuffle = input.size() % 5 < 2,
                                       .skip_corrupt = input.size() % 7 < 4};
  const data::Batching batching = batching_for(input.size());
  accepts([&] { read_some(data::image_records({.records = options, .batching = batching})); });
  accepts([&] { read_some(data::detection_records({.records = options, .batching = batching})); });
  accepts([&] { read_splits(records.path(), {.size = Shape{2, 2}}); });
  accepts([&] { data::image_record_dataset(records.path(), index.path())[0]; });
  return accepts([&] {
    formats::RecordReader reader(records.path());
    const MemoryFile copy;
    formats::RecordWriter writer(copy.path());
    formats::RecordReader again(copy.path());
    for (std::string payload, same; reader.read(payload);) {
      writer.write(payload);
      require(again.read(same) && same == payload, "a record reads as it was written");
    }
  });
}

Texts cell_words() {
  return words_in(
      "\r\n \" \"\" ; | # #N/A NA qid: true inf e-9 1,234 1.234,5 ' \xEF\xBB\xBF \xFE\xFF \u00A0 "
      "\u2212 label");
}

}  // namespace

std::vector<Target> data_targets() {
  return {
      {"recordio", recordio_seeds, run_recordio,
       [] { return words_in("\x0A\x23\xD7\xCE eXIf tRNS zTXt II* \x12\x01 \xFF\xC2 \xFF\xDA"); }},
      {"csv", csv_seeds, run_csv, cell_words},
      {"libsvm", libsvm_seeds, run_libsvm, cell_words},
      {"mnist", mnist_seeds, run_mnist}};
}

}  // namespace emmex::fuzz
