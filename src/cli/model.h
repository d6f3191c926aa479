#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "cli/command.h"
#include "emmex/io.h"
#include "train/input_note.h"

namespace emmex::cli {

Option params_option();
/// The graph that a path means when --params names the weights, so that the path must not.
Path symbol_beside_params(const Path& path);

/// How an input takes one image.
struct ImageForm {
  std::int64_t channels = 3;
  std::int64_t height = 0;
  std::int64_t width = 0;
  bool is_channels_last = false;
  /// With a batch axis of 1.
  Shape input_shape{};
};

/// A saved model that is to be run or shown, and what its files tell of its inputs.
class Model {
 public:
  Model(const Path& symbol_path, const std::optional<Path>& params_path);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Symbol& symbol() const { return checkpoint_.symbol; }
  /// The variables that are neither parameters nor labels.
  const std::vector<std::string>& inputs() const { return input_names_; }
  /// The input that is the only one; throws if there are more or none.
  const graph::Node& only_input() const;

  /// The shapes of the saved arrays, and these of the inputs.
  ByName<Shape> known_shapes(ByName<Shape> inputs) const;
  /// The dtype that the weights or the graph ask of an input.
  DType dtype_of(const std::string& input) const;

  /// Why the only input cannot have this shape; none if it can.
  std::optional<std::string> objection_to(const Shape& shape) const;
  /// The shapes of the outputs, for a shape of the only input that fits.
  std::vector<Shape> output_shapes(const Shape& shape) const;

  /// The form that the graph states for its only input, if it does.
  std::optional<ImageForm> stated_image_form() const;
  /// 3, unless the weights rule colour out at every size.
  std::int64_t likely_channels() const;
  /// The first of colour and grey, channels first and last, that fits at this size.
  std::optional<ImageForm> image_form_at(std::int64_t height, std::int64_t width) const;
  /// The first form that fits at one of the sizes that image models commonly have.
  std::optional<ImageForm> common_image_form() const;

 private:
  Checkpoint checkpoint_;
  std::vector<std::shared_ptr<graph::Node>> input_nodes_;
  std::vector<std::string> input_names_;
};

}  // namespace emmex::cli
