#pragma once

// A small classifier of images of any size, served through the C API. Its layers reach our own
// kernels, oneDNN's, and the cache of packed weights.

#include <vector>

#include "emmex/io.h"
#include "unit/c_api/calls.h"

namespace emmex::testing {

using Floats = std::vector<float>;

inline constexpr std::int64_t kChannels = 8;
inline constexpr std::int64_t kClasses = 5;

/// Its input is "data".
Checkpoint classifier();

struct Images {
  /// Equal arguments give equal pixels.
  Images(int count, int height, int width);

  std::vector<uint32_t> shape;
  Floats pixels;
};

/// A CachedOp with its weights; many threads may call it.
class SharedModel {
 public:
  explicit SharedModel(const Checkpoint& model);
  Floats operator()(const Images& images) const;

 private:
  c_calls::Owned function_{nullptr, MXFreeCachedOp};
  // All inputs but the first.
  std::vector<c_calls::Owned> weights_;
};

/// A predictor of the predict API, which is reshaped whenever the images' shape changes.
class Predictor {
 public:
  explicit Predictor(const Checkpoint& model);
  Floats operator()(const Images& images);

 private:
  c_calls::Owned handle_{nullptr, MXPredFree};
  std::vector<uint32_t> shape_ = {1, kChannels, 8, 8};
};

}  // namespace emmex::testing
