#pragma once

// Convolution and transposed convolution.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class Layout { kNCDHW, kNCHW, kNCW, kNDHWC, kNHWC, kNWC };
enum class CudnnTune { kFastest, kLimitedWorkspace, kOff };

/// Takes data, weight and bias. `workspace` and the cuDNN options never change the result.
struct Convolution {
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
  std::int64_t num_filter = 0;
  std::int64_t num_group = 1;
  std::int64_t workspace = 1024;
  bool no_bias = false;
  std::optional<CudnnTune> cudnn_tune{};
  bool cudnn_off = false;
  std::optional<Layout> layout{};
};
/// Correlates the data with each filter over 1, 2 or 3 axes, and adds the bias. Inputs: data,
/// weight, bias.
inline constexpr Function<Convolution> convolution{"Convolution"};

/// The transpose of a convolution. Takes data, weight and bias.
struct Deconvolution {
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
  Shape adj{};
  Shape target_shape{};
  std::int64_t num_filter = 0;
  std::int64_t num_group = 1;
  std::int64_t workspace = 512;
  bool no_bias = true;
  std::optional<CudnnTune> cudnn_tune{};
  bool cudnn_off = false;
  std::optional<Layout> layout{};
};
/// Applies the transpose of a convolution, and adds the bias. Inputs: data, weight, bias.
inline constexpr Function<Deconvolution> deconvolution{"Deconvolution"};

/// Correlates the data with each filter over 1, 2 or 3 axes, and adds the bias. Inputs: data,
/// weight, bias.
inline constexpr Function<Convolution> convolution_v1{"Convolution_v1"};

}  // namespace emmex::op
