#include "io/data/mnist.h"

#include "io/formats/archive.h"
#include "io/formats/binary.h"

namespace emmex::data {
namespace {

struct IdxArray {
  Shape shape;
  std::vector<std::uint8_t> values;
};

IdxArray parse_idx(ByteView bytes, int rank) {
  constexpr std::uint32_t kUnsignedBytes = 0x0800;
  formats::ByteReader in(bytes);
  const auto read_big_endian = [&](std::string_view what) {
    return __builtin_bswap32(in.read<std::uint32_t>(what));
  };
  const std::uint32_t magic = read_big_endian("the magic number");
  if (magic != kUnsignedBytes + rank) {
    in.reject(text("an idx file of {} starts with {:#010x}, not {:#010x}",
                   rank == 1 ? "labels" : "images", kUnsignedBytes + rank, magic));
  }
  IdxArray array;
  while (array.shape.rank() < rank) array.shape.push_back(read_big_endian("a dimension"));
  const std::string_view values = chars_of(in.take_elements(array.shape, DType::kUint8));
  in.finish();
  if (values.empty()) fail("it holds no data: its shape is {}", array.shape);
  array.values.assign(values.begin(), values.end());
  return array;
}

IdxArray load_idx(const Path& path, int rank) {
  return parse_file(path, [&](ByteView bytes) {
    return formats::is_gzip(bytes) ? parse_idx(formats::gunzip(bytes), rank)
                                   : parse_idx(bytes, rank);
  });
}

// Some archivers unpack "images-idx3" as "images.idx3".
Path find_idx(const Path& folder, std::string_view part, std::string_view content, int rank) {
  for (const char separator : {'-', '.'}) {
    for (const char* extension : {"", ".gz"}) {
      Path path = folder / text("{}-{}{}idx{}-ubyte{}", part, content, separator, rank, extension);
      if (is_file(path)) return path;
    }
  }
  fail("{} lacks {}-{}-idx{}-ubyte (or .gz), one of the four MNIST files", folder.string(), part,
       content, rank);
}

LabeledImages load_part(const Path& folder, std::string_view part) {
  const Path images = find_idx(folder, part, "images", 3);
  return load_idx_pair(images, find_idx(folder, part, "labels", 1));
}

}  // namespace

LabeledImages load_idx_pair(const Path& images_path, const Path& labels_path) {
  IdxArray images = load_idx(images_path, 3);
  IdxArray labels = load_idx(labels_path, 1);
  if (images.shape[0] != labels.shape[0]) {
    fail("{} has {} images, but {} has {} labels", images_path.string(), images.shape[0],
         labels_path.string(), labels.shape[0]);
  }
  return {images.shape.with(0, 1),
          std::move(images.values),
          {labels.values.begin(), labels.values.end()}};
}

Splits load_mnist(const Path& folder) {
  if (!is_folder(folder)) {
    fail("{} is no folder; the data is a folder that holds the four MNIST files", folder.string());
  }
  Splits dataset{load_part(folder, "train"), load_part(folder, "t10k")};
  if (dataset.train.image_shape != dataset.test.image_shape) {
    fail("{}: the training images are {}, but the test images are {}", folder.string(),
         dataset.train.image_shape, dataset.test.image_shape);
  }
  return dataset;
}

}  // namespace emmex::data
