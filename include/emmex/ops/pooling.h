#pragma once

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
inline constexpr Function<Pooling> pooling{"Pooling"};

}  // namespace emmex::op
