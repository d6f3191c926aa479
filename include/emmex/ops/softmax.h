#pragma once

// Softmax and its variants.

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
/// Exponentials that sum to one along an axis. Inputs: data, length.
inline constexpr Function<Softmax> softmax{"softmax"};
/// The logarithm of softmax, without its underflow.
inline constexpr Function<Softmax> log_softmax{"log_softmax"};

enum class SoftmaxMode { kChannel, kInstance };

struct SoftmaxActivation {
  SoftmaxMode mode = SoftmaxMode::kInstance;
};
/// Softmax over each whole instance, or over the channels.
inline constexpr Function<SoftmaxActivation> softmax_activation{"SoftmaxActivation"};

/// The softmax of the negated data.
inline constexpr Function<Softmax> softmin{"softmin"};

}  // namespace emmex::op
