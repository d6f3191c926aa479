#include "cli/input_shapes.h"

#include <algorithm>

#include "cli/table.h"
#include "formats/listing.h"
#include "formats/variables.h"

namespace emmex::cli {
namespace {

ByName<Shape> given_shapes(const Arguments& arguments, const Model& model) {
  ByName<Shape> shapes;
  for (const std::string& value : arguments.all("--shape")) {
    const std::size_t equals = value.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::string name = is_named ? value.substr(0, equals) : "";
    if (is_named ? std::ranges::count(model.inputs(), name) == 0 : model.inputs().size() != 1) {
      throw UsageError(text("--shape {} must start with NAME= for one of the model's inputs: {}",
                            value, formats::listing(model.inputs())));
    }
    const Shape shape = parse_extents("--shape", value.substr(is_named ? equals + 1 : 0));
    if (!shapes.emplace(is_named ? name : model.inputs()[0], shape).second) {
      throw UsageError(text("--shape {} is the second shape for its input", value));
    }
  }
  return shapes;
}

// A convolution makes it an image model; a saved dense layer tells its own width.
std::optional<Shape> likely_shape(const Model& model) {
  const graph::NodeOrder order(model.symbol());
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    if (node->call.op->name == "Convolution") {
      const std::optional<ImageForm> form = model.common_image_form();
      return form ? std::optional(form->input_shape) : std::nullopt;
    }
    if (node->call.op->name != "FullyConnected") continue;
    const auto weight = model.checkpoint().arrays.find(node->inputs[1].node->name);
    if (weight == model.checkpoint().arrays.end() || weight->second.shape().rank() != 2) break;
    const Shape shape = weight->second.shape().with(0, 1);
    return model.objection_to(shape) ? std::nullopt : std::optional(shape);
  }
  return std::nullopt;
}

}  // namespace

Option shape_option() {
  return {"--shape", "[NAME=]N,C,H,W", "An input's shape; repeat it for each input", true};
}

ByName<Shape> input_shapes(const Arguments& arguments, const Model& model) {
  if (arguments.has("--shape") || model.inputs().size() != 1) return given_shapes(arguments, model);
  const graph::Node& input = model.only_input();
  if (formats::declared_shape(input).is_known()) return {};
  if (const auto form = model.stated_image_form()) return {{input.name, form->input_shape}};
  const std::optional<Shape> shape = likely_shape(model);
  if (!shape) return {};
  note(text("assuming that '{}' is {}; --shape sets another shape", input.name, compact(*shape)));
  return {{input.name, *shape}};
}

}  // namespace emmex::cli
