// Softmax and normalisation along the last axis, a row at a time while it is in cache.

#include "backend/cpu/cheap_ops.h"
#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/softmax_norm_loops.h"
#include "base/thread_pool.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

// Shorter rows leave most SIMD lanes empty, and run faster decomposed and fused.
constexpr std::int64_t kShortestRow = 8;
constexpr std::int64_t kLongestStagedRow = 4096;

class SoftmaxNormKernel final : public Kernel {
 public:
  explicit SoftmaxNormKernel(const KernelRequest& request)
      : primitive_(request.primitive),
        size_(request.inputs[0].shape().back()),
        rows_(request.inputs[0].shape().size() / size_) {}

  void launch(const Launch& launch) const override {
    const auto floats = [](std::byte* bytes) { return reinterpret_cast<float*>(bytes); };
    const SoftmaxNormLoops& loops = softmax_norm_loops();
    const auto* const softmax = std::get_if<ir::Softmax>(&primitive_);
    const bool streams = rows_ * size_ * sizeof(float) >= kSmallestStreamedBytes &&
                         size_ <= kLongestStagedRow && launch.inputs[0] != launch.outputs[0];
    parallel_ranges(rows_, divided_up(kGrain / 4, size_), [&](auto begin, auto end) {
      alignas(64) std::array<float, kLongestStagedRow> staged;
      for (std::int64_t i = begin; i < end; ++i) {
        float* const target = floats(launch.outputs[0]) + (i * size_);
        const FloatRow row = {floats(launch.inputs[0]) + (i * size_),
                              streams ? staged.data() : target, size_};
        if (softmax != nullptr) {
          loops.softmax(row, softmax->log);
        } else {
          const RowStatistics found =
              loops.normalize(row, floats(launch.inputs[1]), floats(launch.inputs[2]),
                              std::get<ir::Normalize>(primitive_).epsilon);
          floats(launch.outputs[1])[i] = found.mean;
          floats(launch.outputs[2])[i] = found.variance;
          floats(launch.outputs[3])[i] = found.inverse_deviation;
        }
        if (streams) cheap_op_loops().stream(staged.data(), target, size_);
      }
      if (streams) cheap_op_loops().finish_streams();
    });
  }

  bool may_overwrite(int output, int input) const override { return output == 0 && input == 0; }

 private:
  ir::Primitive primitive_;
  std::int64_t size_;
  std::int64_t rows_;
};

}  // namespace

bool has_softmax_norm_kernel(const ir::Node& node) {
  const ir::Type& type = node.types[0];
  if (type.dtype != DType::kFloat32 || type.shape.is_empty() || type.shape.rank() == 0 ||
      node.output().dim(-1) < kShortestRow)
    return false;
  const int last = type.shape.rank() - 1;
  if (const auto* softmax = node.as<ir::Softmax>()) return softmax->axis == last;
  const auto* normalize = node.as<ir::Normalize>();
  const Shape row = ir::reduced(type.shape, ir::all_axes(last));
  return normalize != nullptr && normalize->axes == ir::Axes{last} &&
         node.inputs[1].shape() == row && node.inputs[2].shape() == row;
}

KernelPointer softmax_norm_kernel(const KernelRequest& request) {
  return std::make_shared<SoftmaxNormKernel>(request);
}

}  // namespace emmex::backend::cpu
