// The parameters of ImageRecordIter and ImageDetRecordIter.

#include "emmex/data/image_records.h"
#include "io/data/parameters.h"

namespace emmex::data {
namespace {

using ops::Param;
using ops::param;

// Keeps sums and products of sizes far from overflow.
constexpr double kMostPixels = 1 << 20;

template <class Options, class T>
Param amount(T Options::* member, std::string_view name, std::string_view doc) {
  return param(member, name, doc).at_least(0).at_most(kMostPixels);
}

template <class Options>
Param size_or_off(std::int64_t Options::* member, std::string_view name, std::string_view doc) {
  return param(member, name, doc).at_least(-1).at_most(kMostPixels);
}

template <class Options>
Param fill_param() {
  return param(&Options::fill_value, "fill_value", "The level of pixels outside the image.")
      .at_least(0)
      .at_most(255);
}

Params record_params() {
  using R = RecordOptions;
  return {
      param(&R::path_imglist, "path_imglist", "A .lst file whose labels replace the records'."),
      param(&R::path_imgrec, "path_imgrec", "A .rec file, or a folder of them."),
      param(&R::path_imgidx, "path_imgidx", "Its .idx file, which spares shuffling a scan."),
      ops::required(&R::data_shape, "data_shape", "The channels, height and width of a sample."),
      param(&R::shuffle, "shuffle", "Take the records in a new order in each pass."),
      param(&R::seed, "seed", "Decides the order and the augmentations."),
      param(&R::seed_aug, "seed_aug", "Decides the augmentations in place of seed."),
      size_or_off(&R::resize, "resize", "The shorter side, before all other steps."),
      param(&R::inter_method, "inter_method",
            "0 nearest, 1 bilinear, 2 bicubic, 3 area, 4 Lanczos, 9 by direction, 10 at random.")
          .at_least(0)
          .at_most(10),
      param(&R::mean_img, "mean_img", "A file with the mean image; it is made if it is missing."),
      param(&R::mean_r, "mean_r", "Subtracted from red, or from grey."),
      param(&R::mean_g, "mean_g", "Subtracted from green."),
      param(&R::mean_b, "mean_b", "Subtracted from blue."),
      param(&R::mean_a, "mean_a", "Subtracted from alpha."),
      param(&R::std_r, "std_r", "Then divides red, or grey."),
      param(&R::std_g, "std_g", "Then divides green."),
      param(&R::std_b, "std_b", "Then divides blue."),
      param(&R::std_a, "std_a", "Then divides alpha."),
      param(&R::scale, "scale", "Multiplies the result."),
      param(&R::skip_corrupt, "skip_corrupt", "Report what cannot be read, and go on without it."),
      param(&R::fast_decode, "fast_decode", "Let resize start from a JPEG at a reduced scale.")};
}

Params augmentation_params() {
  using A = Augmentations;
  return {amount(&A::max_rotate_angle, "max_rotate_angle", "Rotate by up to so many degrees."),
          size_or_off(&A::rotate, "rotate", "If positive, rotate by exactly so many degrees."),
          param(&A::rotate_list, "rotate_list", "Rotate by one of these angles."),
          amount(&A::max_shear_ratio, "max_shear_ratio", "Shift x by up to this times y."),
          amount(&A::min_random_scale, "min_random_scale", "The least factor to scale by."),
          amount(&A::max_random_scale, "max_random_scale", "The largest factor to scale by."),
          amount(&A::min_aspect_ratio, "min_aspect_ratio", "The least ratio of width to height."),
          amount(&A::max_aspect_ratio, "max_aspect_ratio",
                 "The largest ratio; without a least one, its largest distance from 1."),
          amount(&A::min_img_size, "min_img_size", "The least side after scaling."),
          param(&A::max_img_size, "max_img_size", "The largest side after scaling.").at_least(1),
          amount(&A::pad, "pad", "Pixels to add on each side before the crop."),
          fill_param<A>(),
          param(&A::random_resized_crop, "random_resized_crop",
                "Crop a part of random area and aspect, and resize it."),
          amount(&A::min_random_area, "min_random_area", "That part's least share of the image."),
          amount(&A::max_random_area, "max_random_area", "That part's largest share of the image."),
          size_or_off(&A::min_crop_size, "min_crop_size",
                      "The least side of a square to crop and resize."),
          size_or_off(&A::max_crop_size, "max_crop_size", "The largest side of that square."),
          param(&A::rand_crop, "rand_crop", "Crop anywhere, and not in the middle."),
          amount(&A::brightness, "brightness", "Scale the brightness by up to this far from 1."),
          amount(&A::contrast, "contrast", "Scale the contrast by up to this far from 1."),
          amount(&A::saturation, "saturation", "Scale the saturation by up to this far from 1."),
          amount(&A::random_h, "random_h", "Shift the hue by up to this, of 180."),
          amount(&A::random_s, "random_s", "Shift the saturation by up to this, of 255."),
          amount(&A::random_l, "random_l", "Shift the lightness by up to this, of 255."),
          amount(&A::pca_noise, "pca_noise",
                 "The deviation of light along ImageNet's principal colours."),
          amount(&A::max_random_contrast, "max_random_contrast",
                 "After the mean, scale by up to this far from 1."),
          amount(&A::max_random_illumination, "max_random_illumination",
                 "Then add or subtract up to this."),
          param(&A::mirror, "mirror", "Mirror every image."),
          param(&A::rand_mirror, "rand_mirror", "Mirror half of the images.")};
}

Params box_augmentation_params() {
  using A = DetectionAugmentations;
  constexpr std::string_view kChance = "The probability of that change.";
  constexpr std::string_view kUpperEnd = "The upper end of that range.";
  return {
      amount(&A::max_random_hue, "max_random_hue", "Shift the hue by up to this, of 180."),
      param(&A::random_hue_prob, "random_hue_prob", kChance),
      amount(&A::max_random_saturation, "max_random_saturation",
             "Shift the saturation by up to this."),
      param(&A::random_saturation_prob, "random_saturation_prob", kChance),
      amount(&A::max_random_illumination, "max_random_illumination",
             "Shift the lightness by up to this."),
      param(&A::random_illumination_prob, "random_illumination_prob", kChance),
      amount(&A::max_random_contrast, "max_random_contrast",
             "Scale the levels by up to this far from 1."),
      param(&A::random_contrast_prob, "random_contrast_prob", kChance),
      param(&A::rand_mirror_prob, "rand_mirror_prob", "The probability of mirroring."),
      amount(&A::max_pad_scale, "max_pad_scale",
             "Put the image on a ground up to this many times as wide."),
      param(&A::rand_pad_prob, "rand_pad_prob", kChance),
      fill_param<A>(),
      param(&A::rand_crop_prob, "rand_crop_prob", "The probability of cropping."),
      amount(&A::num_crop_sampler, "num_crop_sampler",
             "How many sets of constraints a crop may meet."),
      param(&A::min_crop_scales, "min_crop_scales",
            "A crop's least side, as a share of the image's."),
      param(&A::max_crop_scales, "max_crop_scales", kUpperEnd),
      param(&A::min_crop_aspect_ratios, "min_crop_aspect_ratios",
            "Its least ratio of width to height."),
      param(&A::max_crop_aspect_ratios, "max_crop_aspect_ratios", kUpperEnd),
      param(&A::min_crop_overlaps, "min_crop_overlaps",
            "Its least intersection over union with an object."),
      param(&A::max_crop_overlaps, "max_crop_overlaps", kUpperEnd),
      param(&A::min_crop_sample_coverages, "min_crop_sample_coverages",
            "The least share of it that the object covers."),
      param(&A::max_crop_sample_coverages, "max_crop_sample_coverages", kUpperEnd),
      param(&A::min_crop_object_coverages, "min_crop_object_coverages",
            "The least share of the object that it covers."),
      param(&A::max_crop_object_coverages, "max_crop_object_coverages", kUpperEnd),
      amount(&A::max_crop_trials, "max_crop_trials", "The attempts for each set of constraints."),
      param(&A::crop_emit_mode, "crop_emit_mode", "Keep objects by their centre, or by their area.")
          .one_of({"center", "overlap"}),
      amount(&A::emit_overlap_thresh, "emit_overlap_thresh",
             "The share of its area that keeps an object."),
      param(&A::resize_mode, "resize_mode",
            "Keep the aspect, stretch, or keep it and never enlarge.")
          .one_of({"fit", "force", "shrink"})};
}

}  // namespace

Params image_params() {
  using O = ImageOptions;
  return joined({nested(&O::records, record_params()),
                 {param(&O::label_width, "label_width", "The labels of an image.").at_least(1)},
                 nested(&O::batching, batching_params()),
                 nested(&O::augment, augmentation_params())});
}

Params detection_params() {
  using O = DetectionOptions;
  return joined(
      {nested(&O::records, record_params()),
       {size_or_off(&O::label_width, "label_width", "The labels of an image; -1 for any number."),
        size_or_off(&O::label_pad_width, "label_pad_width",
                    "If positive, pad labels to this and not to the longest."),
        param(&O::label_pad_value, "label_pad_value", "What they are padded with.")},
       nested(&O::batching, batching_params()),
       nested(&O::augment, box_augmentation_params())});
}

}  // namespace emmex::data
