#include "data/labeled_images.h"

#include <zlib.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/error.h"

namespace emmex::data {

int Splits::class_count() const {
  int largest = -1;
  for (const LabeledImages* part : {&train, &test}) {
    for (const int label : part->labels) largest = std::max(largest, label);
  }
  return largest + 1;
}

std::uint32_t Splits::checksum() const {
  uLong sum = 0;
  for (const auto* bytes : {&train.pixels, &train.labels, &test.pixels, &test.labels}) {
    sum = crc32_z(sum, bytes->data(), bytes->size());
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

ImageBatch ImageBatches::operator[](std::int64_t index) const {
  expect(index >= 0 && index < size(), "the batch is part of the pass");
  const std::int64_t first = index * batch_size_;
  const std::int64_t image_size = images_->image_shape.size();
  ImageBatch batch;
  std::vector<float> pixels(batch_size_ * image_size);
  for (std::int64_t row = 0; row < batch_size_; ++row) {
    const std::int64_t sample = order_[(first + row) % images_->size()];
    std::ranges::transform(std::span(images_->pixels).subspan(sample * image_size, image_size),
                           pixels.begin() + row * image_size,
                           [](float pixel) { return pixel / kPixelDivisor; });
    batch.labels.push_back(images_->labels[sample]);
  }
  batch.images = NDArray::from(images_->image_shape.with_inserted(0, batch_size_), pixels);
  batch.pad = std::max<std::int64_t>(first + batch_size_ - images_->size(), 0);
  return batch;
}

}  // namespace emmex::data
