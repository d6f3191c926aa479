#include "io/data/mnist.h"

#include <algorithm>

#include "io/data/batcher.h"
#include "io/data/draws.h"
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

class MnistReader final : public SampleReader {
 public:
  explicit MnistReader(const MnistOptions& options)
      : images_(load_idx_pair(options.image, options.label)),
        dtype_(options.batching.dtype.value_or(DType::kFloat32)),
        provided_(
            provided_by(options.batching,
                        options.flat ? Shape{images_.image_shape.size()} : images_.image_shape, {1},
                        dtype_, dtype_, options.flat ? "NC" : "NCHW")) {
    if (!is_floating(dtype_)) fail("dtype is {}, but the pixels come as 0 to 1", dtype_);
    const Batching& batching = options.batching;
    const auto start_of = [&](std::int64_t part) {
      return static_cast<std::int64_t>(static_cast<__int128>(images_.size()) * part /
                                       batching.num_parts);
    };
    first_ = start_of(batching.part_index);
    order_ = Draws{options.seed}.order(start_of(batching.part_index + 1) - first_, options.shuffle);
    if (std::ssize(order_) > batching.batch_size) {
      order_.resize(order_.size() / batching.batch_size * batching.batch_size);
    }
  }

  Provided provided() const override { return provided_; }
  void rewind(std::int64_t /*pass*/) override { position_ = 0; }

  bool read(Sample& sample) override {
    if (position_ == order_.size()) return false;
    sample.index = first_ + order_[position_++];
    return true;
  }

  Batch assemble(std::span<Sample> samples, std::int64_t /*pass*/) const override {
    const Rows data({"", provided_.data[0].shape}, samples.size());
    const Rows labels({"", provided_.labels[0].shape}, samples.size());
    const std::size_t size = images_.image_shape.size();
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const std::uint64_t index = samples[row].index;
      std::ranges::transform(std::span(images_.pixels).subspan(index * size, size),
                             data.floats(row).begin(), [](float pixel) { return pixel / 256; });
      labels.floats(row)[0] = static_cast<float>(images_.labels[index]);
    }
    return {{data.array().as_type(dtype_)}, {labels.array().as_type(dtype_)}};
  }

 private:
  LabeledImages images_;
  DType dtype_;
  Provided provided_;
  std::int64_t first_ = 0;
  std::vector<std::int64_t> order_;
  std::size_t position_ = 0;
};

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

Iterator mnist(const MnistOptions& options) {
  return batches_of(std::make_unique<MnistReader>(options), options.batching);
}

}  // namespace emmex::data
