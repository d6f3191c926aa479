#pragma once

// The one interface through which the commands run, inspect and convert any kind of model.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "cli/command.h"
#include "cli/layers.h"
#include "emmex/io.h"
#include "emmex/module.h"
#include "train/input_note.h"

namespace emmex::cli {

/// The size and layout in which an input takes one image.
struct ImageForm {
  std::int64_t channels = 3;
  std::int64_t height = 0;
  std::int64_t width = 0;
  bool is_channels_last = false;
  /// With a batch axis of 1.
  Shape input_shape{};
};

/// What is known of some of a model's inputs.
struct InputTypes {
  ByName<Shape> shapes{};
  ByName<DType> dtypes{};
};

/// A saved model of any kind that is to be run or shown, and what its files tell of its inputs.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// Where the graph and the weights came from; one file may hold both.
  Path graph_path;
  std::optional<Path> weights_path;

  /// The graph's and the weights' paths, which a command must not overwrite.
  std::vector<Path> files() const { return {graph_path, weights_path.value_or(graph_path)}; }

  /// The attribute of an input variable that holds the code of its dtype.
  static constexpr const char* kDTypeKey = "__dtype__";
  /// Adds an attribute to an input, unless it has that one or there is no such input.
  void annotate(const std::string& input, const std::string& key, const std::string& value);
  /// States the dtype of an input whose dtype is unknown.
  void set_dtype(const std::string& input, DType dtype);

  /// The inputs' names, without parameters and labels.
  const std::vector<std::string>& inputs() const { return input_names_; }
  /// Throws unless the model has exactly one input.
  const graph::Node& only_input() const;
  /// The shapes that the files state, which may be unknown in part or in whole.
  ByName<Shape> declared_shapes() const;
  /// The dtype that the weights or the graph ask of an input; kUnknown if they don't tell.
  virtual DType dtype_of(const std::string& input) const = 0;
  /// The dtype that floats and pixels are cast to, for an input whose dtype is unknown.
  virtual DType real_dtype() const { return DType::kFloat32; }
  /// The shapes of all inputs from those given; throws if one stays unknown.
  virtual ByName<Shape> completed(const ByName<Shape>& given) const;
  /// If the file doesn't name the outputs, this is empty until run() or layers() is called.
  virtual std::vector<std::string> output_names() const = 0;

  /// The error that this shape of the only input causes; none if it fits.
  std::optional<std::string> shape_error(const Shape& shape) const;
  /// The shapes of the outputs; throws unless that shape of the only input fits.
  virtual std::vector<Shape> output_shapes(const Shape& shape) const = 0;
  /// A shape of the only input that the layers suggest.
  virtual std::optional<Shape> likely_shape() const;

  /// The form that the graph states for its only input, if it does.
  std::optional<ImageForm> stated_image_form() const;
  /// 3, unless the weights rule colour out at every size.
  virtual std::int64_t likely_channels() const { return 3; }
  /// The first of colour and grey, channels first and last, that fits at this size.
  std::optional<ImageForm> image_form_at(std::int64_t height, std::int64_t width) const;
  /// The first form that fits at one of the sizes that image models commonly have.
  std::optional<ImageForm> common_image_form() const;

  /// Moves the weights to where later passes are to run.
  virtual void move_to(Context context) = 0;
  /// Converts each input to the dtype that the model asks of it. The outputs are new arrays.
  virtual std::vector<NDArray> run(const ByName<NDArray>& inputs) = 0;
  /// A function that submits one forward pass. Weights that weren't saved are noise.
  virtual std::function<void()> forward_pass(const ByName<NDArray>& inputs);
  virtual std::vector<Layer> layers(const InputTypes& given) = 0;
  /// The weights, under their saved names.
  virtual ArrayList weights() const = 0;
  /// The model in MXNet's operators, with a variable for each input that it reads.
  virtual Checkpoint to_checkpoint(const ByName<NDArray>& examples,
                                   const CheckpointOptions& options) const = 0;

  /// Noise for every input: floats from 0 to 1, and integers that are 0 or 1.
  ByName<NDArray> samples(const InputTypes& given) const;

 protected:
  /// Whether each input's whole shape is given or stated.
  bool has_all_shapes(const ByName<Shape>& given) const;
  /// What an input's attribute states, or kUnknown.
  DType annotated_dtype(const std::string& input) const;
  /// Adds an input variable, whose attributes may state its shape.
  void add_input(std::shared_ptr<graph::Node> variable);

 private:
  std::vector<std::shared_ptr<graph::Node>> input_nodes_;
  std::vector<std::string> input_names_;
};

}  // namespace emmex::cli
