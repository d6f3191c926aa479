#pragma once

// Batches of images from `.rec` files. The members have the names of MXNet's parameters.

#include <string>
#include <vector>

#include "emmex/data/sources.h"

namespace emmex::data {

/// Which records are read, in which order, and how their pixels become numbers.
struct RecordOptions {
  std::string path_imgrec{};
  /// With it, shuffling needs no scan of the file, and parts have equal counts.
  std::string path_imgidx{};
  /// Labels by id, in place of those in the records.
  std::string path_imglist{};
  /// 1, 3 or 4 channels, the height and the width.
  Shape data_shape{};
  bool shuffle = false;
  std::int64_t seed = 0;
  /// Decides the augmentations in place of `seed`.
  std::optional<std::int64_t> seed_aug{};
  /// Skip what cannot be read, and tell of it in Batch::skipped.
  bool skip_corrupt = false;
  /// The shorter side, before all else; -1 leaves it.
  std::int64_t resize = -1;
  /// 0 nearest, 1 bilinear, 2 bicubic, 3 area, 4 Lanczos, 9 by the direction, 10 at random.
  std::int64_t inter_method = 1;
  /// Let `resize` start from a JPEG that was decoded at a reduced scale.
  bool fast_decode = false;
  /// A file with the mean image, which is computed and saved if it doesn't exist.
  std::string mean_img{};
  double mean_r = 0, mean_g = 0, mean_b = 0, mean_a = 0;
  double std_r = 1, std_g = 1, std_b = 1, std_a = 1;
  double scale = 1;
};

/// In the order in which they apply.
struct Augmentations {
  std::int64_t max_rotate_angle = 0;
  std::int64_t rotate = -1;
  std::vector<double> rotate_list{};
  double max_shear_ratio = 0;
  double min_random_scale = 1, max_random_scale = 1;
  std::optional<double> min_aspect_ratio{};
  double max_aspect_ratio = 0;
  double min_img_size = 0, max_img_size = 1e10;
  std::int64_t pad = 0;
  std::int64_t fill_value = 255;
  bool random_resized_crop = false;
  double min_random_area = 1, max_random_area = 1;
  std::int64_t min_crop_size = -1, max_crop_size = -1;
  bool rand_crop = false;
  double brightness = 0, contrast = 0, saturation = 0;
  std::int64_t random_h = 0, random_s = 0, random_l = 0;
  double pca_noise = 0;
  double max_random_contrast = 0, max_random_illumination = 0;
  bool mirror = false;
  bool rand_mirror = false;
};

struct ImageOptions {
  RecordOptions records{};
  std::int64_t label_width = 1;
  Augmentations augment{};
  /// With the dtype uint8 the pixels stay as they are, and with int8 only the mean is subtracted.
  Batching batching{};
};

/// MXNet's ImageRecordIter.
Iterator image_records(const ImageOptions& options);

/// Which objects a crop keeps: those with their centre in it, or with enough of their area.
enum class EmitMode { kCenter, kOverlap };
/// How an image takes `data_shape`: keeping its aspect, stretched, or as kFit but never enlarged.
enum class FitMode { kFit, kForce, kShrink };

/// Each list has one item for each crop sampler, or one for all.
struct DetectionAugmentations {
  std::int64_t max_random_hue = 0, max_random_saturation = 0, max_random_illumination = 0;
  double max_random_contrast = 0;
  double random_hue_prob = 0, random_saturation_prob = 0;
  double random_illumination_prob = 0, random_contrast_prob = 0;
  double rand_mirror_prob = 0;
  double rand_pad_prob = 0;
  double max_pad_scale = 1;
  std::int64_t fill_value = 127;
  double rand_crop_prob = 0;
  std::int64_t num_crop_sampler = 1;
  std::vector<double> min_crop_scales{0}, max_crop_scales{1};
  std::vector<double> min_crop_aspect_ratios{1}, max_crop_aspect_ratios{1};
  std::vector<double> min_crop_overlaps{0}, max_crop_overlaps{1};
  std::vector<double> min_crop_sample_coverages{0}, max_crop_sample_coverages{1};
  std::vector<double> min_crop_object_coverages{0}, max_crop_object_coverages{1};
  Shape max_crop_trials{25};
  EmitMode crop_emit_mode = EmitMode::kCenter;
  double emit_overlap_thresh = 0.3;
  FitMode resize_mode = FitMode::kForce;
};

struct DetectionOptions {
  /// Here a deviation of 0 means none.
  RecordOptions records{
      .path_imgrec = "./data/imgrec.rec", .std_r = 0, .std_g = 0, .std_b = 0, .std_a = 0};
  /// -1 for labels of any length.
  std::int64_t label_width = -1;
  /// The length to which labels are padded; the longest one's unless it is positive.
  std::int64_t label_pad_width = 0;
  double label_pad_value = -1;
  DetectionAugmentations augment{};
  Batching batching{};
};

/// MXNet's ImageDetRecordIter. A label starts with the image's channels, height and width, and
/// its own length.
Iterator detection_records(const DetectionOptions& options);

}  // namespace emmex::data
