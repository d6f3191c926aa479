#pragma once

#include <optional>
#include <vector>

#include "cli/command.h"
#include "cli/model.h"
#include "cli/scaling.h"
#include "io/data/image.h"

namespace emmex::cli {

/// The options that only images take.
std::vector<Option> image_options();

/// Turns images into a model's input.
class ImageInput {
 public:
  explicit ImageInput(const Arguments& arguments);

  /// Resizes and normalizes the image, and returns a batch of one.
  NDArray batch_of(data::Image image, const Model& model, const Scaling& scaling) const;

 private:
  ImageForm form_for(const data::Image& image, const Model& model) const;

  std::optional<Shape> size_;
  bool is_bgr_;
};

}  // namespace emmex::cli
