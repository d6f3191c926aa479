#pragma once

// The interface of convolutions that can compute one line of pixels at a time, which chain_kernel
// fuses. Lines are numbered through all images of the batch.

#include "backend/cpu/gemm.h"

namespace emmex::backend::cpu {

struct Lines {
  /// The lines of channels-last images of that shape.
  explicit Lines(const Shape& images)
      : pixels(images.back()), floats(pixels * images[1]), count(images.size() / floats) {}

  bool operator==(const Lines&) const = default;

  std::int64_t pixels;
  std::int64_t floats;
  std::int64_t count;
};

class LinewiseKernel : public Kernel {
 public:
  struct Traits {
    Lines source;
    Lines result;
    ir::Epilogue epilogue;
    std::int64_t weight_floats;
    /// How many lines of the source one line reads; 0 if it needs the source whole.
    std::int64_t span;
  };

  LinewiseKernel(const ir::Conv& p, const KernelRequest& request, std::int64_t span)
      : traits_{Lines(request.inputs[0].shape()), Lines(request.outputs[0].shape()), p.epilogue,
                request.inputs[1].shape().size(), span} {}

  const Traits& traits() const { return traits_; }

  bool may_overwrite(int /*output*/, int input) const final {
    return input == traits_.epilogue.residual_input();
  }

  /// The half-open range of source lines that a result line reads. Neither end ever decreases.
  virtual std::pair<std::int64_t, std::int64_t> source_lines(std::int64_t line) const = 0;
  /// Computes one line. The result and the residual point at that line, and the source is a ring
  /// buffer of `ring_lines` lines.
  virtual void run_line(std::int64_t line, const GemmOperands& operands, std::int64_t ring_lines,
                        std::byte* scratch) const = 0;

 private:
  Traits traits_;
};

}  // namespace emmex::backend::cpu
