#include "cli/image_input.h"

#include <algorithm>

#include "cli/table.h"

namespace emmex::cli {
namespace {

// A larger image is assumed to be a raw photo, not yet resized for the model.
constexpr std::int64_t kLargestSizedDimension = 512;

}  // namespace

std::vector<Option> image_options() {
  return {{"--size", "H[,W]", "Resize images to this (default: what the model states or fits)"},
          {"--bgr", "", "Feed blue first, as OpenCV and Caffe do; --mean and --std follow suit"}};
}

ImageInput::ImageInput(const Arguments& arguments) : is_bgr_(arguments.has("--bgr")) {
  if (const auto size = arguments.word("--size")) {
    size_ = parse_dimensions("--size", *size);
    if (size_->rank() > 2) throw UsageError("--size takes a height and a width, or one for both");
  }
}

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

NDArray ImageInput::batch_of(data::Image image, const Model& model, const Scaling& scaling) const {
  const ImageForm form = form_for(image, model);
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

}  // namespace emmex::cli
