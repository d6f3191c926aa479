#include "io/data/labeled_images.h"

#include <zlib.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/thread_pool.h"

namespace emmex::data {

int Splits::class_count() const {
  int largest = -1;
  for (const LabeledImages* part : {&train, &test}) {
    for (const int label : part->labels) largest = std::max(largest, label);
  }
  return std::max(largest + 1, static_cast<int>(class_names.size()));
}

std::uint32_t Splits::checksum() const {
  uLong sum = train.source_checksum + 3 * test.source_checksum;
  for (const LabeledImages* part : {&train, &test}) {
    // Saved runs hold sums over labels of one byte.
    const std::vector<std::uint8_t> labels(part->labels.begin(), part->labels.end());
    if (!part->pixels.empty()) sum = crc32_z(sum, part->pixels.data(), part->pixels.size());
    sum = crc32_z(sum, labels.data(), labels.size());
  }
  return static_cast<std::uint32_t>(sum);
}

ImageBatches::ImageBatches(const LabeledImages& images, std::int64_t batch_size)
    : images_(&images), batch_size_(batch_size), order_(images.size()) {
  if (batch_size < 1) fail("a batch has at least 1 sample, not {}", batch_size);
  std::iota(order_.begin(), order_.end(), 0);
}

void ImageBatches::shuffle(std::uint64_t seed) {
  // The standard fixes this generator's numbers, but not how std::shuffle uses them.
  std::mt19937_64 generator(seed);
  std::iota(order_.begin(), order_.end(), 0);
  for (std::size_t left = order_.size(); left > 1; --left) {
    std::swap(order_[left - 1], order_[generator() % left]);
  }
}

void ImageBatches::take_share(int part, int parts) {
  stride_ = parts * batch_size_;
  offset_ = part * batch_size_;
}

ImageBatch ImageBatches::operator[](std::int64_t index) const {
  expect(index >= 0 && index < size(), "the batch is part of the pass");
  const std::int64_t first = index * stride_ + offset_;
  const std::int64_t image_size = images_->image_shape.size();
  ImageBatch batch;
  std::vector<float> pixels(batch_size_ * image_size);
  batch.labels.resize(batch_size_);
  const auto fill_row = [&](int row) {
    const std::int64_t sample = order_[(first + row) % images_->size()];
    const std::span values = std::span(pixels).subspan(row * image_size, image_size);
    if (images_->read) {
      images_->read(sample, values);
    } else {
      std::copy_n(&images_->pixels[sample * image_size], image_size, values.begin());
    }
    for (float& value : values) value /= images_->divisor;
    batch.labels[row] = images_->labels[sample];
  };
  if (images_->read) {
    parallel_tasks(static_cast<int>(batch_size_), fill_row);
  } else {
    for (int row = 0; row < batch_size_; ++row) fill_row(row);
  }
  batch.images = NDArray::from(images_->image_shape.with_inserted(0, batch_size_), pixels);
  batch.pad = std::clamp<std::int64_t>(first + batch_size_ - images_->size(), 0, batch_size_);
  return batch;
}

}  // namespace emmex::data
