#pragma once

// Turns images and arrays into a model's inputs: resizing, layout and normalization.

#include <map>
#include <optional>
#include <vector>

#include "cli/command.h"
#include "cli/model.h"
#include "io/data/image.h"

namespace emmex::cli {

/// --mean and --std.
std::vector<Option> scaling_options();

/// Subtracts the mean from a batch and divides it by the deviation, channel by channel.
class Scaling {
 public:
  explicit Scaling(const Arguments& arguments);

  bool is_given() const { return !mean_.empty() || !deviation_.empty(); }

  /// For uint8 pixels, fractional --mean and --std apply after dividing by 255, and the model may
  /// state a divisor. For any other dtype the numbers apply as given.
  NDArray apply(const NDArray& batch, int channel_axis, const Model& model) const;

 private:
  std::vector<double> mean_;
  std::vector<double> deviation_;
};

/// The options that only images take.
std::vector<Option> image_options();

/// Turns images into a model's input.
class ImageInput {
 public:
  explicit ImageInput(const Arguments& arguments);

  /// Resizes and normalizes the image, and returns a batch of one.
  NDArray batch_of(data::Image image, const Model& model, const Scaling& scaling);

 private:
  ImageForm form_for(const data::Image& image, const Model& model) const;

  std::optional<Shape> size_;
  bool is_bgr_;
  // By height and width, since finding one may cost a run of the model.
  std::map<std::pair<std::int64_t, std::int64_t>, ImageForm> forms_;
};

/// Whether it holds floats or uint8 pixels, and not indices or flags.
bool holds_reals(const NDArray& array);

/// The array with the batch axis or a grey image's channel axis added; none if it fits the model's
/// only input as it is. Throws if no such shape fits.
std::optional<NDArray> with_missing_axes(const NDArray& array, const Model& model);

/// A file's arrays as the model's inputs: one array for its only input, else each by its name.
ByName<NDArray> inputs_from(const ArrayList& list, const Model& model, const Scaling& scaling);

}  // namespace emmex::cli
