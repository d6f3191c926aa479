#pragma once

// Normalization layers.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/function.h"

namespace emmex::op {

/// Takes data, gamma, beta, and the moving mean and variance, which it updates in training.
struct BatchNorm {
  double eps = 0.001;
  double momentum = 0.9;
  bool fix_gamma = true;
  bool use_global_stats = false;
  bool output_mean_var = false;
  std::int64_t axis = 1;
  bool cudnn_off = false;
  std::optional<double> min_calib_range{};
  std::optional<double> max_calib_range{};
};
/// Normalises each channel: by the batch in training, else by the moving statistics. Inputs: data,
/// gamma, beta, moving_mean, moving_var.
inline constexpr Function<BatchNorm> batch_norm{"BatchNorm"};

/// Takes data, gamma and beta.
struct LayerNorm {
  std::int64_t axis = -1;
  double eps = 1e-5;
  bool output_mean_var = false;
};
/// Normalises along one axis, then scales by gamma and shifts by beta. Inputs: data, gamma, beta.
inline constexpr Function<LayerNorm> layer_norm{"LayerNorm"};

enum class L2Mode { kChannel, kInstance, kSpatial };

struct L2Normalization {
  double eps = 1e-10;
  L2Mode mode = L2Mode::kInstance;
};
/// Divides by the Euclidean norm.
inline constexpr Function<L2Normalization> l2_normalization{"L2Normalization"};

struct LRN {
  double alpha = 1e-4;
  double beta = 0.75;
  double knorm = 2;
  std::int64_t nsize = 0;
};
/// Divides by (knorm + alpha * the mean square of neighbouring channels) ^ beta.
inline constexpr Function<LRN> lrn{"LRN"};

/// BatchNorm, and then max(x, 0). Inputs: data, gamma, beta, moving_mean, moving_var.
inline constexpr Function<BatchNorm> batch_norm_with_relu{"_contrib_BatchNormWithReLU"};

struct BatchNormV1 {
  double eps = 0.001;
  double momentum = 0.9;
  bool fix_gamma = true;
  bool use_global_stats = false;
  bool output_mean_var = false;
};
/// The BatchNorm of old models. Inputs: data, gamma, beta, moving_mean, moving_var.
inline constexpr Function<BatchNormV1> batch_norm_v1{"BatchNorm_v1"};

/// Training supports one device.
struct SyncBatchNorm {
  double eps = 0.001;
  double momentum = 0.9;
  bool fix_gamma = true;
  bool use_global_stats = false;
  bool output_mean_var = false;
  std::int64_t ndev = 1;
  std::string key{};
};
/// BatchNorm for a batch that is spread over devices, of which training supports one. Inputs: data,
/// gamma, beta, moving_mean, moving_var.
inline constexpr Function<SyncBatchNorm> sync_batch_norm{"_contrib_SyncBatchNorm"};

/// Takes data, and a gamma and a beta for each channel.
struct InstanceNorm {
  double eps = 0.001;
};
/// Normalises each channel of each item, then scales by gamma and shifts by beta. Inputs: data,
/// gamma, beta.
inline constexpr Function<InstanceNorm> instance_norm{"InstanceNorm"};

/// Takes data, and a gamma and a beta for each group.
struct GroupNorm {
  std::int64_t num_groups = 1;
  double eps = 1e-5;
  bool output_mean_var = false;
};
/// Normalises each group of channels of each item, then scales and shifts each group, or each
/// channel. Inputs: data, gamma, beta.
inline constexpr Function<GroupNorm> group_norm{"GroupNorm"};

}  // namespace emmex::op
