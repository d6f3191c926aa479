#pragma once

#include <cstdint>
#include <optional>

#include "emmex/dtype.h"
#include "emmex/function.h"

namespace emmex::op {

/// Takes data, and with use_length the number of valid positions in each row.
struct Softmax {
  std::int64_t axis = -1;
  std::optional<double> temperature{};
  std::optional<DType> dtype{};
  std::optional<bool> use_length = false;
};
inline constexpr Function<Softmax> softmax{"softmax"};
inline constexpr Function<Softmax> log_softmax{"log_softmax"};

enum class SoftmaxMode { kChannel, kInstance };

struct SoftmaxActivation {
  SoftmaxMode mode = SoftmaxMode::kInstance;
};
inline constexpr Function<SoftmaxActivation> softmax_activation{"SoftmaxActivation"};

inline constexpr Function<Softmax> softmin{"softmin"};

}  // namespace emmex::op
