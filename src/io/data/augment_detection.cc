// Augments an image together with its boxes, for ImageDetRecordIter.

#include <algorithm>

#include "io/data/augment.h"
#include "io/data/colour.h"

namespace emmex::data {
namespace {

using Settings = DetectionAugmentations;

// In fractions of the image's width and height.
struct Box {
  double left, top, right, bottom;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  double area() const { return width() * height(); }
};

double shared_area(const Box& a, const Box& b) {
  return std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0) *
         std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0);
}

struct Object {
  Box box;
  /// Its class, its box as it came, and whatever else the label has for it.
  std::vector<float> fields;
};

// Takes the objects out of a label, which keeps its header. Boxes without area are dropped.
std::vector<Object> take_objects(std::vector<float>& label) {
  const auto size = static_cast<float>(label.size());
  const bool has_widths =
      size >= 2 && label[0] >= 2 && label[0] <= size && label[1] >= 5 && label[1] < 1e6F;
  const std::size_t header = has_widths ? static_cast<std::size_t>(label[0]) : 0;
  const std::size_t width = has_widths ? static_cast<std::size_t>(label[1]) : 1;
  if (!has_widths || (label.size() - header) % width != 0) {
    fail(
        "a label holds the length of its header (2 or more), that of an object (5 or more) and "
        "whole objects, but this one of {} numbers doesn't",
        label.size());
  }
  std::vector<Object> objects;
  for (auto at = label.begin() + header; at != label.end(); at += width) {
    const Box box{at[1], at[2], at[3], at[4]};
    if (box.width() > 0 && box.height() > 0) objects.push_back({box, {at, at + width}});
  }
  label.resize(header);
  return objects;
}

// Makes `frame`, which may reach past the edges, the whole of the image.
void reframe(Image& image, std::vector<Object>& objects, const Box& frame, std::uint8_t fill) {
  for (Object& object : objects) {
    const Box& box = object.box;
    const auto x = [&](double at) { return std::clamp((at - frame.left) / frame.width(), 0., 1.); };
    const auto y = [&](double at) { return std::clamp((at - frame.top) / frame.height(), 0., 1.); };
    object.box = {x(box.left), y(box.top), x(box.right), y(box.bottom)};
  }
  const auto pixels = [](double share, std::int64_t side) {
    return static_cast<std::int64_t>(share * static_cast<double>(side));
  };
  image = cropped(image,
                  {pixels(frame.top, image.height), pixels(frame.left, image.width),
                   std::max<std::int64_t>(pixels(frame.height(), image.height), 1),
                   std::max<std::int64_t>(pixels(frame.width(), image.width), 1)},
                  fill);
}

double item_of(const std::vector<double>& list, std::int64_t sampler) {
  return list[list.size() == 1 ? 0 : sampler];
}

Box random_box(const Image& image, const Settings& a, std::int64_t sampler, Draws& draws) {
  const double scale = std::max(
      draws.uniform(item_of(a.min_crop_scales, sampler), item_of(a.max_crop_scales, sampler)),
      1e-6);
  const double own_aspect = static_cast<double>(image.width) / static_cast<double>(image.height);
  const double stretch = std::sqrt(draws.uniform(
      std::max(item_of(a.min_crop_aspect_ratios, sampler) / own_aspect, scale * scale),
      std::min(item_of(a.max_crop_aspect_ratios, sampler) / own_aspect, 1 / (scale * scale))));
  const double width = std::min(scale * stretch, 1.0);
  const double height = std::min(scale / stretch, 1.0);
  const double left = draws.uniform(0, 1 - width);
  const double top = draws.uniform(0, 1 - height);
  return {left, top, left + width, top + height};
}

bool suits(const Box& crop, const Box& box, const Settings& a, std::int64_t sampler) {
  const double shared = shared_area(crop, box);
  const auto is_between = [&](double whole, const auto& least, const auto& most) {
    const double share = std::min(shared / whole, 1.0);
    return share >= item_of(least, sampler) && share <= item_of(most, sampler);
  };
  return is_between(crop.area() + box.area() - shared, a.min_crop_overlaps, a.max_crop_overlaps) &&
         is_between(crop.area(), a.min_crop_sample_coverages, a.max_crop_sample_coverages) &&
         is_between(box.area(), a.min_crop_object_coverages, a.max_crop_object_coverages);
}

bool keeps(const Box& crop, const Box& box, const Settings& a) {
  if (a.crop_emit_mode == EmitMode::kOverlap)
    return shared_area(crop, box) / box.area() > a.emit_overlap_thresh;
  const double x = (box.left + box.right) / 2;
  const double y = (box.top + box.bottom) / 2;
  return x >= crop.left && x < crop.right && y >= crop.top && y < crop.bottom;
}

// Takes the first crop that suits one object and keeps one, if any does.
void crop_at_random(Image& image, std::vector<Object>& objects, const Settings& a, Draws& draws) {
  for (const std::int64_t sampler : draws.order(a.num_crop_sampler)) {
    const std::int64_t trials = a.max_crop_trials[a.max_crop_trials.rank() == 1 ? 0 : sampler];
    for (std::int64_t trial = 0; trial < trials; ++trial) {
      const Box crop = random_box(image, a, sampler, draws);
      const auto is_suited = [&](const Object& o) { return suits(crop, o.box, a, sampler); };
      const auto is_lost = [&](const Object& o) { return !keeps(crop, o.box, a); };
      if (!objects.empty() &&
          (std::ranges::none_of(objects, is_suited) || std::ranges::all_of(objects, is_lost)))
        continue;
      std::erase_if(objects, is_lost);
      return reframe(image, objects, crop, a.fill_value);
    }
  }
}

void jitter_colours(Image& image, const Settings& a, Draws& draws) {
  const auto maybe = [&](double probability, auto most) {
    return draws.chance(probability) ? draws.within(static_cast<double>(most)) : 0;
  };
  const double hue = maybe(a.random_hue_prob, a.max_random_hue);
  const double saturation = maybe(a.random_saturation_prob, a.max_random_saturation);
  const double lightness = maybe(a.random_illumination_prob, a.max_random_illumination);
  if (hue != 0 || saturation != 0 || lightness != 0) shift_hsl(image, hue, saturation, lightness);
  const double contrast = maybe(a.random_contrast_prob, a.max_random_contrast);
  if (contrast != 0) adjust_levels(image, 1 + contrast);
}

Image fitted(Image image, const RecordOptions& options, FitMode mode, Draws& draws) {
  const Shape& shape = options.data_shape;
  if (mode == FitMode::kForce)
    return rescaled(std::move(image), shape[1], shape[2], options, draws);
  const auto height = static_cast<float>(image.height);
  const auto width = static_cast<float>(image.width);
  const float ratio =
      std::min(static_cast<float>(shape[1]) / height, static_cast<float>(shape[2]) / width);
  if (mode == FitMode::kShrink && ratio >= 1) return image;
  const auto scaled = [&](float side) {
    return static_cast<std::int64_t>(std::max(side * ratio, 1.0F));
  };
  return rescaled(std::move(image), scaled(height), scaled(width), options, draws);
}

}  // namespace

void check(const Settings& a) {
  const auto require_count = [&](std::string_view name, std::int64_t count) {
    if (count == 1 || (count > 0 && count == a.num_crop_sampler)) return;
    fail("{} has {} items, but num_crop_sampler is {}", name, count, a.num_crop_sampler);
  };
  const auto require_ranges = [&](std::string_view name, const auto& least, const auto& most) {
    require_count(text("min_crop_{}", name), std::ssize(least));
    require_count(text("max_crop_{}", name), std::ssize(most));
    for (std::int64_t i = 0; i < a.num_crop_sampler; ++i) {
      if (item_of(least, i) >= 0 && item_of(least, i) <= item_of(most, i)) continue;
      fail("min_crop_{0} must be from 0 to max_crop_{0}, {1}, not {2}", name, item_of(most, i),
           item_of(least, i));
    }
  };
  require_count("max_crop_trials", a.max_crop_trials.rank());
  require_ranges("scales", a.min_crop_scales, a.max_crop_scales);
  require_ranges("aspect_ratios", a.min_crop_aspect_ratios, a.max_crop_aspect_ratios);
  require_ranges("overlaps", a.min_crop_overlaps, a.max_crop_overlaps);
  require_ranges("sample_coverages", a.min_crop_sample_coverages, a.max_crop_sample_coverages);
  require_ranges("object_coverages", a.min_crop_object_coverages, a.max_crop_object_coverages);
  if (std::ranges::max(a.max_crop_scales) > 1) fail("max_crop_scales cannot exceed 1");
}

Image augmented(ByteView file, const RecordOptions& options, const Settings& augment,
                std::vector<float>& label, Draws& draws) {
  std::vector<Object> objects = take_objects(label);
  Image image = decoded(file, options, draws);
  jitter_colours(image, augment, draws);
  if (draws.chance(augment.rand_mirror_prob)) {
    mirror(image);
    for (auto& [box, fields] : objects) box = {1 - box.right, box.top, 1 - box.left, box.bottom};
  }
  constexpr double kLeastPadScale = 1.05;
  const double scale = draws.uniform(1, augment.max_pad_scale);
  if (draws.chance(augment.rand_pad_prob) && scale >= kLeastPadScale) {
    const double left = draws.uniform(1 - scale, 0);
    const double top = draws.uniform(1 - scale, 0);
    reframe(image, objects, {left, top, left + scale, top + scale}, augment.fill_value);
  }
  if (draws.chance(augment.rand_crop_prob)) crop_at_random(image, objects, augment, draws);

  for (auto& [box, fields] : objects) {
    std::ranges::transform(std::array{box.left, box.top, box.right, box.bottom}, fields.begin() + 1,
                           [](double edge) { return static_cast<float>(edge); });
    label.insert(label.end(), fields.begin(), fields.end());
  }
  return fitted(std::move(image), options, augment.resize_mode, draws);
}

}  // namespace emmex::data
