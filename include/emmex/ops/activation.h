#pragma once

// Activation functions.

#include <optional>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class ActType { kRelu, kSigmoid, kSoftrelu, kSoftsign, kTanh, kLogSigmoid, kMish };

struct Activation {
  ActType act_type = ActType::kRelu;
};
/// Applies an activation function to each element.
inline constexpr Function<Activation> activation{"Activation"};

/// The logarithm of the sigmoid.
inline constexpr Function<> log_sigmoid{"log_sigmoid"};
/// x * tanh(log(1 + exp(x))).
inline constexpr Function<> mish{"mish"};

enum class LeakyType { kElu, kGelu, kLeaky, kPrelu, kRrelu, kSelu };

/// Takes data, and with kPrelu a gamma for each channel.
struct LeakyReLU {
  LeakyType act_type = LeakyType::kLeaky;
  double slope = 0.25;
  double lower_bound = 0.125;
  double upper_bound = 0.334;
};
/// Applies a rectifier that lets some of the negative side through. Inputs: data, gamma.
inline constexpr Function<LeakyReLU> leaky_relu{"LeakyReLU"};

enum class DropoutMode { kAlways, kTraining };

struct Dropout {
  double p = 0.5;
  DropoutMode mode = DropoutMode::kTraining;
  Shape axes{};
  std::optional<bool> cudnn_off = false;
};
/// In training, zeroes random elements and scales up the others.
inline constexpr Function<Dropout> dropout{"Dropout"};

}  // namespace emmex::op
