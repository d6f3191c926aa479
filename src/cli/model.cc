#include "cli/model.h"

#include <algorithm>

#include "formats/checkpoint.h"
#include "formats/checkpoint_files.h"
#include "formats/listing.h"
#include "formats/variables.h"

namespace emmex::cli {
namespace {

// Only a gradient reads a label. A fresh variable in its place takes whatever shape the batch has,
// where the saved one may state a shape, be among the weights, or come through other layers.
void free_labels(const Symbol& symbol) {
  const graph::NodeOrder order(symbol);
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    const std::vector<ops::Input> inputs = node->call.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].role != ops::InputRole::kLabel) continue;
      node->inputs[i] = {graph::make_variable(text("label of node {}", order.index_of(*node)), {})};
    }
  }
}

bool is_channel_count(std::int64_t extent) { return extent == 1 || extent == 3; }

}  // namespace

Option params_option() {
  return {"--params", "FILE", "The weights, where the files' names don't pair them with the graph"};
}

Path symbol_beside_params(const Path& path) {
  if (formats::holds_arrays(path)) {
    throw UsageError(text("with --params, name the graph instead of {}", path.string()));
  }
  return formats::find_symbol(path);
}

Model::Model(const Path& symbol_path, const std::optional<Path>& params_path)
    : checkpoint_(params_path ? load_checkpoint(symbol_path, *params_path)
                              : Checkpoint{load_symbol(symbol_path)}) {
  if (symbol().output_count() == 0) fail("{}: the graph has no output", symbol_path.string());
  free_labels(symbol());
  ByName<NDArray> parameters;
  for (const formats::Variable& variable :
       formats::variables_of(symbol(), formats::shapes_of(checkpoint_.arrays))) {
    if (variable.kind == formats::VariableKind::kInput) {
      input_nodes_.push_back(variable.node);
      input_names_.push_back(variable.name());
    } else {
      parameters.insert(checkpoint_.arrays.extract(variable.name()));
    }
  }
  checkpoint_.arrays = std::move(parameters);
}

const graph::Node& Model::only_input() const {
  if (input_nodes_.empty()) fail("the model has no input: all its variables are saved");
  if (input_nodes_.size() > 1) {
    fail("the model has {} inputs ({}); pass a .npz file with an array under each name",
         input_names_.size(), formats::listing(input_names_));
  }
  return *input_nodes_[0];
}

ByName<Shape> Model::known_shapes(ByName<Shape> inputs) const {
  inputs.merge(formats::shapes_of(checkpoint_.arrays));
  return inputs;
}

DType Model::dtype_of(const std::string& input) const {
  ByName<DType> known;
  for (const auto& [name, array] : checkpoint_.arrays) known.emplace(name, array.dtype());
  const std::vector<std::string> arguments = symbol().arguments();
  const auto position = std::ranges::find(arguments, input) - arguments.begin();
  return symbol().infer_types(known).arguments.at(position);
}

std::optional<std::string> Model::objection_to(const Shape& shape) const {
  const ByName<Shape> known = known_shapes({{only_input().name, shape}});
  try {
    symbol().infer_shapes(known);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<Shape> Model::output_shapes(const Shape& shape) const {
  return symbol().infer_shapes(known_shapes({{only_input().name, shape}})).outputs;
}

std::optional<ImageForm> Model::stated_image_form() const {
  if (const std::optional<train::InputNote> note = train::read_note(only_input())) {
    const Shape& image = note->image_shape;
    return ImageForm{image[0], image[1], image[2], false,
                     train::sample_shape(only_input(), image).with_inserted(0, 1)};
  }
  const Shape declared = formats::declared_shape(only_input());
  if (declared.rank() != 4 || !declared.without(0).is_known()) return std::nullopt;
  const Shape shape = declared.with(0, 1);
  if (is_channel_count(shape[1])) return ImageForm{shape[1], shape[2], shape[3], false, shape};
  if (is_channel_count(shape[3])) return ImageForm{shape[3], shape[1], shape[2], true, shape};
  return std::nullopt;
}

std::int64_t Model::likely_channels() const {
  const ByName<Shape> known =
      known_shapes({{only_input().name, {1, 3, kUnknownExtent, kUnknownExtent}}});
  try {
    symbol().infer_shapes_partial(known);
    return 3;
  } catch (const Error&) {
    return 1;
  }
}

std::optional<ImageForm> Model::image_form_at(std::int64_t height, std::int64_t width) const {
  for (const bool is_channels_last : {false, true}) {
    for (const std::int64_t channels : {3, 1}) {
      const Shape shape = Shape{1, height, width}.with_inserted(is_channels_last ? 3 : 1, channels);
      if (!objection_to(shape)) return ImageForm{channels, height, width, is_channels_last, shape};
    }
  }
  return std::nullopt;
}

std::optional<ImageForm> Model::common_image_form() const {
  // Pooling rounds, so neighbours of the true size fit too: the likelier sizes come first.
  for (const int size : {224, 299, 227, 256, 112, 128, 96,  100, 64,  48, 28,
                         32,  24,  12,  160, 192, 320, 384, 416, 448, 512}) {
    if (std::optional<ImageForm> form = image_form_at(size, size)) return form;
  }
  return std::nullopt;
}

}  // namespace emmex::cli
