#pragma once

// Operators that sample images between pixels: grid sampling and the deformable layers.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/ops/convolution.h"
#include "emmex/shape.h"

namespace emmex::op {

// A grid is (batch, 2, height, width): x and then y, from -1 to 1 across the image.

enum class GridType { kAffine, kWarp };

struct GridGenerator {
  GridType transform_type = GridType::kAffine;
  Shape target_shape = {0, 0};
};
/// The grid for BilinearSampler, from affine maps or from an optical flow.
inline constexpr Function<GridGenerator> grid_generator{"GridGenerator"};

/// Takes images and a grid.
struct BilinearSampler {
  std::optional<bool> cudnn_off{};
};
/// Reads images at the x and y of a grid, which run from -1 to 1; outside they are zero. Inputs:
/// data, grid.
inline constexpr Function<BilinearSampler> bilinear_sampler{"BilinearSampler"};

enum class TransformType { kAffine };
enum class SamplerType { kBilinear };

/// Takes images, and six numbers for each.
struct SpatialTransformer {
  Shape target_shape = {0, 0};
  TransformType transform_type = TransformType::kAffine;
  SamplerType sampler_type = SamplerType::kBilinear;
  std::optional<bool> cudnn_off{};
};
/// Warps each image by an affine map. Inputs: data, loc.
inline constexpr Function<SpatialTransformer> spatial_transformer{"SpatialTransformer"};

/// Takes data, offsets, weight and bias.
struct DeformableConvolution {
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
  std::int64_t num_filter = 0;
  std::int64_t num_group = 1;
  std::int64_t num_deformable_group = 1;
  std::int64_t workspace = 1024;
  bool no_bias = false;
  std::optional<Layout> layout{};
};
/// A convolution each of whose taps is moved by an offset. Inputs: data, offset, weight, bias.
inline constexpr Function<DeformableConvolution> deformable_convolution{
    "_contrib_DeformableConvolution"};

/// Takes data, offsets, a mask, weight and bias.
struct ModulatedDeformableConvolution {
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
  std::int64_t num_filter = 0;
  std::int64_t num_group = 1;
  std::int64_t num_deformable_group = 1;
  std::int64_t workspace = 1024;
  bool no_bias = false;
  std::int64_t im2col_step = 64;
  std::optional<Layout> layout{};
};
/// A convolution each of whose taps is moved by an offset and scaled by a mask. Inputs: data,
/// offset, mask, weight, bias.
inline constexpr Function<ModulatedDeformableConvolution> modulated_deformable_convolution{
    "_contrib_ModulatedDeformableConvolution"};

/// Takes data, regions, and unless `no_trans` the offsets of their parts.
struct DeformablePSROIPooling {
  double spatial_scale = 0;
  std::int64_t output_dim = 0;
  std::int64_t group_size = 0;
  std::int64_t pooled_size = 0;
  std::int64_t part_size = 0;
  std::int64_t sample_per_part = 1;
  double trans_std = 0;
  bool no_trans = false;
};
/// Position-sensitive pooling of regions whose bins are moved by offsets. Inputs: data, rois,
/// trans.
inline constexpr Function<DeformablePSROIPooling> deformable_psroi_pooling{
    "_contrib_DeformablePSROIPooling"};

}  // namespace emmex::op
