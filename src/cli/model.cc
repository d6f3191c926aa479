#include "cli/model.h"

#include <algorithm>

#include "base/parse.h"
#include "emmex/random.h"
#include "io/formats/listing.h"
#include "io/formats/variables.h"

namespace emmex::cli {
namespace {

bool is_channel_count(std::int64_t dimension) { return dimension == 1 || dimension == 3; }

}  // namespace

void Model::add_input(std::shared_ptr<graph::Node> variable) {
  input_names_.push_back(variable->name);
  input_nodes_.push_back(std::move(variable));
}

void Model::annotate(const std::string& input, const std::string& key, const std::string& value) {
  for (const auto& node : input_nodes_) {
    if (node->name == input) node->attrs.emplace(key, value);
  }
}

void Model::set_dtype(const std::string& input, DType dtype) {
  annotate(input, kDTypeKey, std::to_string(static_cast<int>(dtype)));
}

DType Model::annotated_dtype(const std::string& input) const {
  for (const auto& node : input_nodes_) {
    if (node->name == input && node->attrs.contains(kDTypeKey))
      return dtype_from_code(static_cast<int>(parse_integer(node->attrs.at(kDTypeKey))));
  }
  return DType::kUnknown;
}

const graph::Node& Model::only_input() const {
  if (input_nodes_.empty()) fail("the model has no input: all its variables are saved");
  if (input_nodes_.size() > 1) {
    fail("the model has {} inputs ({}); pass a .npz file with an array under each name",
         input_names_.size(), formats::listing(input_names_));
  }
  return *input_nodes_[0];
}

ByName<Shape> Model::declared_shapes() const {
  ByName<Shape> shapes;
  for (const auto& input : input_nodes_)
    shapes.emplace(input->name, formats::declared_shape(*input));
  return shapes;
}

bool Model::has_all_shapes(const ByName<Shape>& given) const {
  return std::ranges::all_of(input_nodes_, [&](const auto& input) {
    return given.contains(input->name) || formats::declared_shape(*input).is_known();
  });
}

ByName<Shape> Model::completed(const ByName<Shape>& given) const {
  ByName<Shape> shapes = given;
  shapes.merge(declared_shapes());
  for (const auto& [name, shape] : shapes) {
    if (!shape.is_known())
      throw UsageError(
          text("the model doesn't state the whole shape of '{}'; give it with --shape {}=...", name,
               name));
  }
  return shapes;
}

std::optional<std::string> Model::shape_error(const Shape& shape) const {
  only_input();
  try {
    output_shapes(shape);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::optional<Shape> Model::likely_shape() const {
  const std::optional<ImageForm> form = common_image_form();
  return form ? std::optional(form->input_shape) : std::nullopt;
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

std::optional<ImageForm> Model::image_form_at(std::int64_t height, std::int64_t width) const {
  for (const bool is_channels_last : {false, true}) {
    for (const std::int64_t channels : {3, 1}) {
      const Shape shape = Shape{1, height, width}.with_inserted(is_channels_last ? 3 : 1, channels);
      if (!shape_error(shape)) return ImageForm{channels, height, width, is_channels_last, shape};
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

std::function<void()> Model::forward_pass(const ByName<NDArray>& inputs) {
  return [this, inputs] { run(inputs); };
}

ByName<NDArray> Model::samples(const InputTypes& given) const {
  ByName<NDArray> arrays;
  for (const auto& [name, shape] : completed(given.shapes)) {
    DType dtype = given.dtypes.contains(name) ? given.dtypes.at(name) : dtype_of(name);
    if (dtype == DType::kUnknown) dtype = real_dtype();
    const NDArray noise =
        random::uniform({shape.size()}, 0, is_floating(dtype) ? 1 : 2).view(shape);
    arrays.emplace(name,
                   (is_floating(dtype) ? noise : noise.as_type(DType::kInt32)).as_type(dtype));
  }
  return arrays;
}

}  // namespace emmex::cli
