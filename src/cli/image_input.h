#pragma once

#include <optional>
#include <vector>

#include "cli/command.h"
#include "cli/model.h"
#include "data/image.h"

namespace emmex::cli {

/// The options that say how an image becomes numbers.
std::vector<Option> image_options();

/// Turns images into a model's input.
class ImageInput {
 public:
  explicit ImageInput(const Arguments& arguments);

  /// A batch of one.
  NDArray batch_of(data::Image image, const Model& model) const;

 private:
  ImageForm form_for(const data::Image& image, const Model& model) const;

  std::optional<Shape> size_;
  /// For pixels from 0 to 255; empty if not given.
  std::vector<double> mean_;
  std::vector<double> deviation_;
  bool is_bgr_;
};

}  // namespace emmex::cli
