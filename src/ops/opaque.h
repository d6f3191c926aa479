#pragma once

// An opaque operator is one that no Plan can hold, such as one written in the host language.
// It runs on the caller's thread, between Plans, and computes with whole arrays.

#include <functional>
#include <memory>
#include <vector>

#include "emmex/ndarray.h"
#include "ir/value.h"

namespace emmex::ops {

struct OpaqueInputs {
  /// Without history; recording is paused while the operator runs.
  std::vector<NDArray> arrays;
  std::vector<bool> wants_gradient;
  /// As far as the operator's rules tell them.
  std::vector<ir::Type> output_types;
  Context context;
  bool training = false;
  /// The operator's to fill; an Executor keeps it from one pass to the next.
  std::shared_ptr<void>& state;
};

/// From a gradient for each output, one for each input; a handle to none stands for zeros.
using OpaqueBackward =
    std::function<std::vector<NDArray>(const std::vector<NDArray>& arriving, bool training)>;

struct OpaqueResult {
  std::vector<NDArray> outputs;
  /// Empty if no gradient flows.
  OpaqueBackward backward{};
  /// The handles that `backward` reads. While it runs, they have the values that they have now.
  std::vector<NDArray> saved{};
};

}  // namespace emmex::ops
