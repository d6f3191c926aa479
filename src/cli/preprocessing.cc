#include "cli/preprocessing.h"

#include <algorithm>

#include "cli/table.h"
#include "emmex/tensor.h"
#include "io/formats/listing.h"

namespace emmex::cli {
namespace {

// 0.485 or 0.229 can only be meant for pixels from 0 to 1.
bool are_fractions(std::vector<double> values, const std::vector<double>& more) {
  values.insert(values.end(), more.begin(), more.end());
  return std::ranges::all_of(values, [](double x) { return x >= 0 && x <= 1; }) &&
         std::ranges::any_of(values, [](double x) { return x > 0 && x < 1; });
}

// The values as an array that broadcasts over `batch`.
NDArray by_channel(std::string_view option, const std::vector<double>& values, const NDArray& batch,
                   int channel_axis) {
  const int rank = batch.shape().rank();
  Shape shape = Shape::filled(rank, 1);
  if (values.size() > 1) {
    const std::int64_t channels = channel_axis < rank ? batch.shape()[channel_axis] : 1;
    if (std::ssize(values) != channels) {
      fail("{} has {} numbers, but the input has {} channel{}", option, values.size(), channels,
           channels == 1 ? "" : "s");
    }
    shape[channel_axis] = channels;
  }
  return NDArray::from(shape, values).as_type(batch.dtype());
}

// A larger image is assumed to be a raw photo, not yet resized for the model.
constexpr std::int64_t kLargestSizedDimension = 512;

int channel_axis_of(const Shape& shape, const Model& model) {
  if (shape.rank() != 4) return 1;
  return model.image_form_at(shape[1], shape[2]).value_or(ImageForm{}).is_channels_last ? 3 : 1;
}

}  // namespace

std::vector<Option> scaling_options() {
  return {{"--mean", "R,G,B", "Subtracted from the input: 123.7,116.3,103.5 or 0.485,0.456,0.406"},
          {"--std", "R,G,B", "Then divides it (default: as `emmex train` did for pixels, else 1)"}};
}

Scaling::Scaling(const Arguments& arguments)
    : mean_(arguments.numbers("--mean")), deviation_(arguments.numbers("--std")) {
  if (std::ranges::any_of(deviation_, [](double x) { return x <= 0; })) {
    throw UsageError("--std must be positive");
  }
}

NDArray Scaling::apply(const NDArray& batch, int channel_axis, const Model& model) const {
  const bool is_pixels = batch.dtype() == DType::kUint8;
  const auto trained = is_pixels ? train::read_note(model.only_input()) : std::nullopt;
  if (!is_given() && !trained) return batch;

  NDArray x = batch.dtype() == DType::kFloat64 ? batch : batch.as_type(DType::kFloat32);
  std::vector<double> deviation = deviation_;
  if (is_pixels && are_fractions(mean_, deviation_)) {
    note_once("--mean and --std are fractions, so they apply to pixels scaled to 0..1");
    x = x / 255;
  } else if (trained && deviation.empty()) {
    deviation = {trained->pixel_divisor};
  }
  if (!mean_.empty()) x = x - by_channel("--mean", mean_, x, channel_axis);
  return deviation.empty() ? x : x / by_channel("--std", deviation, x, channel_axis);
}

std::vector<Option> image_options() {
  return {{"--size", "H[,W]", "Resize images to this (default: what the model states or fits)"},
          {"--bgr", "", "Feed blue first, as OpenCV and Caffe do; --mean and --std follow suit"}};
}

ImageInput::ImageInput(const Arguments& arguments)
    : size_(size_option(arguments)), is_bgr_(arguments.has("--bgr")) {}

ImageForm ImageInput::form_for(const data::Image& image, const Model& model) const {
  const std::optional<ImageForm> stated = model.stated_image_form();
  const Shape size = size_.value_or(Shape{image.height, image.width});
  if (stated && (!size_ || (stated->height == size[0] && stated->width == size.back()))) {
    return *stated;
  }
  const std::optional<ImageForm> exact = model.image_form_at(size[0], size.back());
  if (exact && (size_ || std::ranges::max(size) <= kLargestSizedDimension)) return *exact;

  const std::optional<ImageForm> common = size_ ? std::nullopt : model.common_image_form();
  // A detector's outputs grow with the image, so it gets the full size. A classifier's don't.
  if (exact && (!common || model.output_shapes(exact->input_shape) !=
                               model.output_shapes(common->input_shape))) {
    return *exact;
  }
  if (!common) {
    const Shape tried{1, model.likely_channels(), size[0], size.back()};
    fail("the model takes no image of {}x{}; pass its size with --size. As {}: {}", size[0],
         size.back(), compact(tried), model.shape_error(tried).value_or(""));
  }
  note_once(text("resizing {}x{} to {}x{}, which fits the weights; --size sets another size",
                 image.height, image.width, common->height, common->width));
  return *common;
}

NDArray ImageInput::batch_of(data::Image image, const Model& model, const Scaling& scaling) {
  const std::pair size = {image.height, image.width};
  if (!forms_.contains(size)) forms_[size] = form_for(image, model);
  const ImageForm& form = forms_[size];
  if (is_bgr_ && form.channels != 3) fail("--bgr needs a model that takes colour");
  image =
      data::resized(data::with_channels(std::move(image), form.channels), form.height, form.width);

  const std::int64_t area = form.height * form.width;
  std::vector<std::uint8_t> pixels(image.pixels.size());
  for (std::int64_t channel = 0; channel < form.channels; ++channel) {
    const std::int64_t source = is_bgr_ ? 2 - channel : channel;
    for (std::int64_t i = 0; i < area; ++i) {
      pixels[form.is_channels_last ? i * form.channels + channel : channel * area + i] =
          image.pixels[i * form.channels + source];
    }
  }
  const int channel_axis = form.is_channels_last ? 3 : 1;
  const Shape shape = Shape{1, form.height, form.width}.with_inserted(channel_axis, form.channels);
  return scaling.apply(NDArray::from(shape, pixels), channel_axis, model).view(form.input_shape);
}

bool holds_reals(const NDArray& array) {
  return is_floating(array.dtype()) || array.dtype() == DType::kUint8;
}

std::optional<NDArray> with_missing_axes(const NDArray& array, const Model& model) {
  // An unknown input dtype is probed with floats, so the probe can't check an array of indices.
  if (model.dtype_of(model.inputs()[0]) == DType::kUnknown && !holds_reals(array))
    return std::nullopt;
  const std::optional<std::string> mismatch = model.shape_error(array.shape());
  if (!mismatch) return std::nullopt;
  std::vector<Shape> shapes = {array.shape().with_inserted(0, 1)};
  if (array.shape().rank() == 2) shapes.push_back(shapes[0].with_inserted(1, 1));
  // An HWC image must not be mistaken for a batch of grey images that are a few pixels wide.
  if (array.shape().rank() == 3 && array.shape().back() > 4)
    shapes.push_back(array.shape().with_inserted(1, 1));
  for (const Shape& shape : shapes) {
    if (!model.shape_error(shape)) return array.view(shape);
  }
  const std::optional<ImageForm> form = model.stated_image_form();
  fail("the shape {} doesn't fit the model's input{}: {}", array.shape(),
       form ? text(" of Nx{}", compact(form->input_shape.without(0))) : "", *mismatch);
}

ByName<NDArray> inputs_from(const ArrayList& list, const Model& model, const Scaling& scaling) {
  if (std::ranges::any_of(list.arrays, &NDArray::is_none))
    fail("one of its records holds no array");
  if (list.arrays.size() == 1 && model.inputs().size() == 1) {
    const NDArray& batch = list.arrays[0];
    const int channel_axis = scaling.is_given() ? channel_axis_of(batch.shape(), model) : 1;
    return {{model.inputs()[0], scaling.apply(batch, channel_axis, model)}};
  }
  if (list.arrays.empty() && model.inputs().empty()) return {};
  if (list.names.empty() || !std::ranges::is_permutation(list.names, model.inputs())) {
    fail(
        "the model needs a .npz file with the arrays {}, but this file holds {}",
        formats::listing(model.inputs()),
        list.names.empty() ? text("{} unnamed", list.arrays.size()) : formats::listing(list.names));
  }
  if (scaling.is_given()) fail("--mean and --std need a model of one input");
  ByName<NDArray> inputs;
  for (std::size_t i = 0; i < list.names.size(); ++i) inputs.emplace(list.names[i], list.arrays[i]);
  return inputs;
}

}  // namespace emmex::cli
