#pragma once

// Resizes images in the host's memory. The operators and the image pipeline both end here.

#include <memory>

#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// Dense images with the channels last.
struct Images {
  DType dtype;
  std::int64_t count;
  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
};

class Resampler {
 public:
  virtual ~Resampler() = default;
  virtual void run(const std::byte* source, std::byte* target) const = 0;
};

/// For float32, float64 and uint8, which is rounded and saturated. If it `copies`, the taps
/// need only a position for each output, and any dtype serves. Nothing may be empty.
std::unique_ptr<const Resampler> make_resampler(const Images& source, ir::Taps rows,
                                                ir::Taps columns, bool copies);

}  // namespace emmex::backend::cpu
