#include "cli/image_input.h"

#include <algorithm>

#include "cli/table.h"

namespace emmex::cli {
namespace {

// Past this, an image is taken for a photo that no one has sized for the model.
constexpr std::int64_t kLargestSizedExtent = 512;

// 0.485 or 0.229 can only be meant for pixels from 0 to 1.
bool are_fractions(std::vector<double> values, const std::vector<double>& more) {
  values.insert(values.end(), more.begin(), more.end());
  return std::ranges::all_of(values, [](double x) { return x >= 0 && x <= 1; }) &&
         std::ranges::any_of(values, [](double x) { return x > 0 && x < 1; });
}

float for_channel(std::string_view option, const std::vector<double>& values, double fallback,
                  std::int64_t channel, std::int64_t channels) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    fail("{} has {} numbers, but the model takes {} channel{}", option, values.size(), channels,
         channels == 1 ? "" : "s");
  }
  return static_cast<float>(values.empty() ? fallback : values[channel % values.size()]);
}

}  // namespace

std::vector<Option> image_options() {
  return {{"--mean", "R,G,B",
           "Subtracted from an image's pixels: 123.7,116.3,103.5 or 0.485,0.456,0.406"},
          {"--std", "R,G,B", "Then divides them (default: as `emmex train` did, else 1)"},
          {"--size", "H[,W]", "Resize images to this (default: what the model states or fits)"},
          {"--bgr", "", "Feed blue first, as OpenCV and Caffe do; --mean and --std follow suit"}};
}

ImageInput::ImageInput(const Arguments& arguments)
    : mean_(arguments.numbers("--mean")),
      deviation_(arguments.numbers("--std")),
      is_bgr_(arguments.has("--bgr")) {
  if (const auto size = arguments.word("--size")) {
    size_ = parse_extents("--size", *size);
    if (size_->rank() > 2) throw UsageError("--size takes a height and a width, or one for both");
  }
  if (std::ranges::any_of(deviation_, [](double x) { return x <= 0; })) {
    throw UsageError("--std must be positive");
  }
  if (are_fractions(mean_, deviation_)) {
    note("--mean and --std are fractions, so they apply to pixels scaled to 0..1");
    if (deviation_.empty()) deviation_ = {1};
    for (double& value : mean_) value *= 255;
    for (double& value : deviation_) value *= 255;
  }
}

ImageForm ImageInput::form_for(const data::Image& image, const Model& model) const {
  const std::optional<ImageForm> stated = model.stated_image_form();
  const Shape size = size_.value_or(Shape{image.height, image.width});
  if (stated && (!size_ || (stated->height == size[0] && stated->width == size.back()))) {
    return *stated;
  }
  const std::optional<ImageForm> exact = model.image_form_at(size[0], size.back());
  if (exact && (size_ || std::ranges::max(size) <= kLargestSizedExtent)) return *exact;

  const std::optional<ImageForm> common = size_ ? std::nullopt : model.common_image_form();
  // A detector's outputs grow with the image, and it gets the whole of it. A classifier's don't.
  if (exact && (!common || model.output_shapes(exact->input_shape) !=
                               model.output_shapes(common->input_shape))) {
    return *exact;
  }
  if (!common) {
    const Shape tried{1, stated ? stated->channels : 3, size[0], size.back()};
    fail("the model takes no image of {}x{}; pass its size with --size. As {}: {}", size[0],
         size.back(), compact(tried), model.objection_to(tried).value_or(""));
  }
  note(text("resizing {}x{} to {}x{}, which fits the weights; --size sets another size",
            image.height, image.width, common->height, common->width));
  return *common;
}

NDArray ImageInput::batch_of(data::Image image, const Model& model) const {
  const ImageForm form = form_for(image, model);
  if (is_bgr_ && form.channels != 3) fail("--bgr needs a model that takes colour");
  image =
      data::resized(data::with_channels(std::move(image), form.channels), form.height, form.width);

  const std::optional<train::InputNote> trained = train::read_note(model.only_input());
  const std::int64_t area = form.height * form.width;
  std::vector<float> values(area * form.channels);
  for (std::int64_t channel = 0; channel < form.channels; ++channel) {
    const float mean = for_channel("--mean", mean_, 0, channel, form.channels);
    const float deviation = for_channel("--std", deviation_, trained ? trained->pixel_divisor : 1,
                                        channel, form.channels);
    const std::int64_t source = is_bgr_ ? 2 - channel : channel;
    for (std::int64_t i = 0; i < area; ++i) {
      const float pixel = image.pixels[i * form.channels + source];
      values[form.is_channels_last ? i * form.channels + channel : channel * area + i] =
          (pixel - mean) / deviation;
    }
  }
  return NDArray::from(form.input_shape, values);
}

}  // namespace emmex::cli
