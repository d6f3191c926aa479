// ImageRecordIter and ImageDetRecordIter: batches of images from `.rec` files.

#include "emmex/data/image_records.h"

#include <algorithm>
#include <unordered_map>

#include "emmex/io.h"
#include "io/data/augment.h"
#include "io/data/normalizer.h"
#include "io/data/parameters.h"
#include "io/data/record_files.h"
#include "io/formats/image_list.h"

namespace emmex::data {
namespace {

// Makes a sample's pixels and how they are to be finished, and may change its labels.
using Prepare = std::function<Image(ByteView file, std::vector<float>& labels, Finish&, Draws&)>;

class LabelList {
 public:
  explicit LabelList(std::string path) : path_(std::move(path)) {
    if (path_.empty()) return;
    for (formats::ListedImage& image : formats::load_image_list(files_at(path_)[0])) {
      by_id_.emplace(image.id, std::move(image.labels));
    }
  }

  /// The record, with the list's labels if there is a list.
  formats::ImageRecord parse(std::string_view payload) const {
    formats::ImageRecord record = formats::parse_image_record(payload);
    if (path_.empty()) return record;
    const auto found = by_id_.find(record.id);
    if (found == by_id_.end()) fail("{} has no line for its id, {}", path_, record.id);
    record.labels = found->second;
    return record;
  }

 private:
  std::string path_;
  std::unordered_map<std::uint64_t, std::vector<float>> by_id_;
};

bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

class ImageReader final : public SampleReader {
 public:
  ImageReader(const RecordOptions& options, const Batching& batching, std::int64_t label_width,
              Prepare prepare)
      : options_(options),
        dtype_(batching.dtype.value_or(DType::kFloat32)),
        written_(provided_by(batching, options.data_shape, {label_width},
                             is_byte(dtype_) ? dtype_ : DType::kFloat32, DType::kFloat32, "NCHW")),
        normalizer_(options, written_.data[0].dtype),
        files_(options, batching),
        labels_(options.path_imglist),
        prepare_(std::move(prepare)) {
    if (options.mean_img.empty()) return;
    if (!is_file(options.mean_img)) {
      save_arrays(options.mean_img, {{mean_image()}, {"mean_img"}}, ArrayFormat::kParams);
    }
    const std::vector<NDArray> saved = load_arrays(options.mean_img).arrays;
    if (saved.size() != 1 || saved[0].shape() != options.data_shape) {
      fail("{} must hold one array of {}; remove it to have it computed", options.mean_img,
           options.data_shape);
    }
    normalizer_.set_mean_image(saved[0].to_vector());
  }

  Provided provided() const override {
    Provided provided = written_;
    provided.data[0].dtype = dtype_;
    return provided;
  }

  void rewind(std::int64_t pass) override { files_.rewind(pass); }
  bool read(Sample& sample) override { return files_.read(sample); }

  Batch assemble(std::span<Sample> samples, std::int64_t pass) const override {
    const Rows data(written_.data[0], samples.size());
    const Rows labels(written_.labels[0], samples.size());
    for_each_sample(samples, 1, [&](std::size_t row) {
      Finish finish;
      const Image image = image_of(samples[row], pass, finish, labels.floats(row));
      normalizer_.write(image, finish, data[row]);
    });
    return {{data.array().as_type(dtype_)}, {labels.array()}};
  }

 private:
  Image image_of(Sample& sample, std::int64_t pass, Finish& finish, std::span<float> labels) const
      try {
    formats::ImageRecord record = labels_.parse(sample.data.bytes);
    sample.index = record.id;
    Draws draws{options_.seed_aug.value_or(options_.seed), pass, sample.ordinal};
    Image image = prepare_(bytes_of(record.image), record.labels, finish, draws);
    expect(record.labels.size() == labels.size(), "the labels have the width of the batch's");
    std::ranges::copy(record.labels, labels.begin());
    return image;
  } catch (const Error& error) {
    rethrow_at(files_.place_of(sample.data), error);
  }

  NDArray mean_image() {
    const Shape& shape = options_.data_shape;
    std::vector<double> sums(shape.size());
    double count = 0;
    std::vector<Sample> samples(64);
    files_.rewind(0);
    for (std::int64_t ordinal = 0; !samples.empty();) {
      std::size_t filled = 0;
      while (filled < samples.size() && read(samples[filled] = {.ordinal = ordinal++})) ++filled;
      samples.resize(filled);
      std::vector<Image> images(filled);
      for_each_sample(samples, 1, [&](std::size_t row) {
        Finish unused;
        std::vector<float> labels(written_.labels[0].shape.with(0, 1).size());
        images[row] = image_of(samples[row], 0, unused, labels);
      });
      for (std::size_t row = 0; row < filled; ++row) {
        if (!samples[row].fault.empty() && !options_.skip_corrupt) throw Error(samples[row].fault);
        for (std::size_t i = 0; i < images[row].pixels.size(); ++i)
          sums[i] += images[row].pixels[i];
        count += samples[row].fault.empty() ? 1 : 0;
      }
    }
    if (count == 0) fail("{} has no image to take a mean of", options_.path_imgrec);
    std::vector<float> mean(sums.size());
    for (std::int64_t i = 0; i < shape.size(); ++i) {
      mean[i % shape[0] * shape[1] * shape[2] + i / shape[0]] = static_cast<float>(sums[i] / count);
    }
    return NDArray::from(shape, mean);
  }

  RecordOptions options_;
  DType dtype_;
  Provided written_;
  Normalizer normalizer_;
  RecordFiles files_;
  LabelList labels_;
  Prepare prepare_;
};

Iterator batches_of_images(const RecordOptions& options, const Batching& batching,
                           std::int64_t label_width, Prepare prepare) {
  const Shape& shape = options.data_shape;
  if (shape.rank() != 3 || (shape[0] != 1 && shape[0] != 3 && shape[0] != 4)) {
    fail("data_shape is {}, but must be 1, 3 or 4 channels, a height and a width", shape);
  }
  check_pixel_count(shape[1], shape[2]);
  if (options.inter_method > 4 && options.inter_method < 9) {
    fail("inter_method is {}, but must be 0 to 4, 9 or 10", options.inter_method);
  }
  if (options.resize == 0) fail("resize must be positive, or -1 to keep the size");
  return batches_of(
      std::make_unique<ImageReader>(options, batching, label_width, std::move(prepare)), batching,
      options.skip_corrupt ? OnFault::kSkip : OnFault::kThrow);
}

void require_label_width(const std::vector<float>& labels, std::int64_t width) {
  if (std::ssize(labels) != width)
    fail("it has {} labels, but label_width is {}", labels.size(), width);
}

// Over all parts, so that they agree. Damaged records are left for the pass itself to report.
std::int64_t longest_label(RecordOptions options) {
  options.shuffle = false;
  RecordFiles files(options, {});
  const LabelList labels(options.path_imglist);
  std::int64_t longest = 0;
  files.rewind(0);
  for (Sample sample; files.read(sample); sample.fault.clear()) {
    for_each_sample({&sample, 1}, 1, [&](std::size_t /*row*/) {
      longest = std::max(longest, std::ssize(labels.parse(sample.data.bytes).labels));
    });
  }
  return longest;
}

}  // namespace

Iterator image_records(const ImageOptions& options) {
  check_bounds(image_params(), &options);
  const Augmentations& a = options.augment;
  check(a);
  if (options.batching.dtype && is_byte(*options.batching.dtype) &&
      (a.max_random_contrast != 0 || a.max_random_illumination != 0)) {
    fail("{} pixels take no max_random_contrast or max_random_illumination",
         *options.batching.dtype);
  }
  return batches_of_images(
      options.records, options.batching, options.label_width,
      [options](ByteView file, std::vector<float>& labels, Finish& finish, Draws& draws) {
        const Augmentations& augment = options.augment;
        require_label_width(labels, options.label_width);
        finish = {augment.mirror || (augment.rand_mirror && draws.chance(0.5)),
                  1 + draws.within(augment.max_random_contrast),
                  draws.within(augment.max_random_illumination)};
        return augmented(file, options.records, augment, draws);
      });
}

Iterator detection_records(const DetectionOptions& options) {
  constexpr std::int64_t kPrefixLength = 4;
  check_bounds(detection_params(), &options);
  check(options.augment);
  RecordOptions records = options.records;
  for (double* deviation : {&records.std_r, &records.std_g, &records.std_b, &records.std_a}) {
    if (*deviation == 0) *deviation = 1;
  }
  const std::int64_t label_capacity =
      options.label_pad_width > 0 ? options.label_pad_width : longest_label(records);
  return batches_of_images(
      records, options.batching, kPrefixLength + label_capacity,
      [options, label_capacity](ByteView file, std::vector<float>& labels, Finish& /*finish*/,
                                Draws& draws) {
        if (options.label_width > 0) require_label_width(labels, options.label_width);
        if (std::ssize(labels) > label_capacity)
          fail("it has {} labels, but label_pad_width is {}", labels.size(), label_capacity);
        const Image image = augmented(file, options.records, options.augment, labels, draws);
        const std::array prefix = {image.channels, image.height, image.width, std::ssize(labels)};
        labels.insert(labels.begin(), prefix.begin(), prefix.end());
        labels.resize(kPrefixLength + label_capacity, static_cast<float>(options.label_pad_value));
        return cropped(image, {0, 0, options.records.data_shape[1], options.records.data_shape[2]});
      });
}

}  // namespace emmex::data
