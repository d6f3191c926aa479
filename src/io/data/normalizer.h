#pragma once

// The last step of an image sample: mirroring, mean, scale and channels first.

#include <array>
#include <span>
#include <vector>

#include "emmex/data/image_records.h"
#include "io/data/image.h"

namespace emmex::data {

/// What was drawn for the last step of one image.
struct Finish {
  bool mirrors = false;
  double contrast = 1;
  double illumination = 0;
};

/// Turns an image of `data_shape` into a row of a batch, with the channels first.
class Normalizer {
 public:
  /// The dtype is float32, uint8 or int8. Throws for options that it cannot honour.
  Normalizer(const RecordOptions& options, DType dtype);

  /// It has `data_shape`, and takes the place of the channels' means.
  void set_mean_image(std::vector<float> mean) { mean_image_ = std::move(mean); }

  void write(const Image& image, const Finish& finish, std::span<std::byte> row) const;

 private:
  DType dtype_;
  std::array<double, 4> means_;
  std::array<double, 4> gains_{};
  std::vector<float> mean_image_;
};

}  // namespace emmex::data
