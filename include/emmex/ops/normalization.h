#pragma once

#include <cstdint>
#include <optional>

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
inline constexpr Function<BatchNorm> batch_norm{"BatchNorm"};

/// Takes data, gamma and beta.
struct LayerNorm {
  std::int64_t axis = -1;
  double eps = 1e-5;
  bool output_mean_var = false;
};
inline constexpr Function<LayerNorm> layer_norm{"LayerNorm"};

enum class L2Mode { kChannel, kInstance, kSpatial };

struct L2Normalization {
  double eps = 1e-10;
  L2Mode mode = L2Mode::kInstance;
};
inline constexpr Function<L2Normalization> l2_normalization{"L2Normalization"};

struct LRN {
  double alpha = 1e-4;
  double beta = 0.75;
  double knorm = 2;
  std::int64_t nsize = 0;
};
inline constexpr Function<LRN> lrn{"LRN"};

}  // namespace emmex::op
