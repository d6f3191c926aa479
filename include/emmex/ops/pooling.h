#pragma once

// Pooling layers.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/ops/convolution.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class PoolType { kAvg, kLp, kMax, kSum };
enum class PoolingConvention { kFull, kSame, kValid };

struct Pooling {
  Shape kernel{};
  PoolType pool_type = PoolType::kMax;
  bool global_pool = false;
  bool cudnn_off = false;
  PoolingConvention pooling_convention = PoolingConvention::kValid;
  Shape stride{};
  Shape pad{};
  std::optional<std::int64_t> p_value{};
  std::optional<bool> count_include_pad{};
  std::optional<Layout> layout{};
};
/// Reduces each position of a sliding window, channel by channel.
inline constexpr Function<Pooling> pooling{"Pooling"};

enum class PoolTypeV1 { kAvg, kMax, kSum };
enum class PoolingConventionV1 { kFull, kValid };

struct PoolingV1 {
  Shape kernel{};
  PoolTypeV1 pool_type = PoolTypeV1::kMax;
  bool global_pool = false;
  PoolingConventionV1 pooling_convention = PoolingConventionV1::kValid;
  Shape stride{};
  Shape pad{};
};
/// The Pooling of old models, whose padding counts as zeros.
inline constexpr Function<PoolingV1> pooling_v1{"Pooling_v1"};

}  // namespace emmex::op
