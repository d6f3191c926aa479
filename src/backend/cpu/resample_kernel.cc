// ir::Resample, as images for backend/cpu/resampler.h.

#include <algorithm>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/resampler.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

ir::Taps transposed(const ir::Taps& taps, std::int64_t inputs) {
  ir::Taps result = {std::vector<std::int64_t>(inputs + 1), taps.positions, taps.weights};
  for (const std::int64_t position : taps.positions) ++result.starts[position + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<std::int64_t> next = result.starts;
  for (std::int64_t output = 0; output + 1 < std::ssize(taps.starts); ++output) {
    for (std::int64_t tap = taps.starts[output]; tap < taps.starts[output + 1]; ++tap) {
      const std::int64_t place = next[taps.positions[tap]]++;
      result.positions[place] = output;
      result.weights[place] = taps.weights[tap];
    }
  }
  return result;
}

// The elements that lie inside the resized axes in memory. An axis of size 1 may have any stride.
std::int64_t pixel_size(const ir::Resample& p, const KernelRequest& request) {
  for (const Layout* layout : {request.inputs.data(), request.outputs.data()}) {
    for (auto axis = p.axes.rbegin(); axis != p.axes.rend(); ++axis) {
      if (layout->shape()[axis->axis] > 1) return layout->strides[axis->axis];
    }
  }
  return 1;
}

class ResampleKernel final : public Kernel {
 public:
  explicit ResampleKernel(std::unique_ptr<const Resampler> resampler, std::size_t size_bytes)
      : resampler_(std::move(resampler)), size_bytes_(size_bytes) {}

  void launch(const Launch& launch) const override {
    resampler_->run(launch.inputs[0], launch.outputs[0]);
  }
  std::size_t own_bytes() const override { return Kernel::own_bytes() + size_bytes_; }

 private:
  std::unique_ptr<const Resampler> resampler_;
  std::size_t size_bytes_;
};

}  // namespace

bool has_resample_kernel(const ir::Node& node) {
  const ir::Resample& p = *node.as<ir::Resample>();
  const DType dtype = node.output().dtype();
  if (node.inputs[0].shape().is_empty()) return false;
  return (p.copies && !p.is_transposed) || dtype == DType::kFloat32 || dtype == DType::kFloat64 ||
         dtype == DType::kUint8;
}

// Any order serves in which the two axes follow each other, so channels may stay last.
LayoutChoice resample_layouts(const ir::Resample& p, const Layout& input) {
  ir::Axes order = common_order({&input, 1}, input.rank());
  const auto place = [&](const ir::Resample::Axis& axis) {
    return std::ranges::find(order, axis.axis);
  };
  if (place(p.axes.back()) - place(p.axes[0]) != std::ssize(p.axes) - 1)
    order = ir::all_axes(input.rank());
  return {{order}, order};
}

KernelPointer resample_kernel(const ir::Resample& p, const KernelRequest& request) {
  // Shorter pixels are too short for a loop of their own.
  constexpr std::int64_t kShortestRow = 32;
  const Shape& from = request.inputs[0].shape();
  std::vector<ir::Taps> taps;
  std::size_t size_bytes = 0;
  for (const auto& [axis, taps_of] : p.axes) {
    taps.push_back(p.is_transposed ? transposed(taps_of(p.shape[axis], from[axis]), p.shape[axis])
                                   : taps_of(from[axis], p.shape[axis]));
    size_bytes += (taps.back().starts.size() + (2 * taps.back().weights.size())) * sizeof(double);
  }
  Images images = {request.inputs[0].dtype(), 1, from[p.axes[0].axis], from[p.axes.back().axis],
                   pixel_size(p, request)};
  const ir::Taps unchanged = {{0, 1}, {0}, {1}};
  if (taps.size() == 1 && images.channels >= kShortestRow) {
    images.width = 1;
    taps.push_back(unchanged);
  } else if (taps.size() == 1) {
    images.height = 1;
    taps.insert(taps.begin(), unchanged);
  }
  images.count = from.size() / (images.height * images.width * images.channels);
  return std::make_shared<ResampleKernel>(
      make_resampler(images, std::move(taps[0]), std::move(taps[1]), p.copies && !p.is_transposed),
      size_bytes);
}

}  // namespace emmex::backend::cpu
