#pragma once

// A classifier's images and labels, and batches of them.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex::data {

inline constexpr float kPixelDivisor = 255;

/// Images of one shape, each with a class.
struct LabeledImages {
  /// Channels, height and width.
  Shape image_shape;
  std::vector<std::uint8_t> pixels;
  std::vector<int> labels;
  /// A batch's values are the stored ones divided by this.
  float divisor = kPixelDivisor;
  /// In place of `pixels`, it returns a sample's values on any thread.
  std::function<void(std::int64_t sample, std::span<float> values)> read{};
  /// Of what `read` reads from.
  std::uint32_t source_checksum = 0;

  std::int64_t size() const { return std::ssize(labels); }
};

/// What a model learns from and what it is judged on.
struct Splits {
  LabeledImages train;
  LabeledImages test;
  /// Empty unless the data tells them.
  std::vector<std::string> class_names{};
  /// Files and folders beside the images that are not used.
  std::vector<std::string> left_out{};
  /// For a table, the column of the labels, counted from 1, and its name in the header, if any.
  std::int64_t label_column = 0;
  std::string label_name{};

  /// One more than the largest label.
  int class_count() const;
  /// Tells this data from other data, wherever and however it was stored.
  std::uint32_t checksum() const;
};

struct ImageBatch {
  /// float32, with the batch axis first.
  NDArray images;
  std::vector<int> labels;
  /// How many samples at the end only fill the batch up.
  std::int64_t pad = 0;
};

/// One pass over images, in batches of one size. It borrows the images.
class ImageBatches {
 public:
  ImageBatches(const LabeledImages& images, std::int64_t batch_size);

  /// Takes the order that the seed decides, which is the same on every platform.
  void shuffle(std::uint64_t seed);

  /// Makes each batch one share of a batch that is `parts` times as large.
  void take_share(int part, int parts);

  std::int64_t size() const { return (images_->size() + stride_ - 1) / stride_; }
  /// The last batch is filled up from the start of the pass.
  ImageBatch operator[](std::int64_t index) const;

 private:
  const LabeledImages* images_;
  std::int64_t batch_size_;
  std::int64_t stride_ = batch_size_;
  std::int64_t offset_ = 0;
  std::vector<std::int64_t> order_;
};

}  // namespace emmex::data
