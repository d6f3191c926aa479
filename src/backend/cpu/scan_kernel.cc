// Running sums and Iota, in any dtype. Both count in 64 bits.

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/kernels.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

constexpr std::int64_t kPiece = 1024;

// The array is row-major, as (outer, length, inner). A task sums a strip of the inner columns.
template <class T>
class ScanKernel final : public Kernel {
 public:
  ScanKernel(int axis, const ir::Type& type)
      : dtype_(type.dtype),
        outer_(type.shape.axes(0, axis).size()),
        length_(type.shape[axis]),
        inner_(type.shape.axes(axis + 1, type.shape.rank()).size()),
        strips_((inner_ + kPiece - 1) / kPiece) {}

  void launch(const Launch& launch) const override {
    const std::int64_t grain = 1 + kGrain / (length_ * std::min(inner_, kPiece));
    parallel_ranges(outer_ * strips_, grain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t column = i % strips_ * kPiece;
        const std::size_t offset = (i / strips_ * length_ * inner_ + column) * size_of(dtype_);
        sum_strip(launch.inputs[0] + offset, launch.outputs[0] + offset,
                  std::min(kPiece, inner_ - column));
      }
    });
  }

  bool may_overwrite(int /*output*/, int /*input*/) const override { return true; }

 private:
  void sum_strip(const std::byte* source, std::byte* target, std::int64_t width) const {
    if (size_of(dtype_) == sizeof(T) && inner_ == 1) {
      const auto* const first = reinterpret_cast<const T*>(source);
      std::partial_sum(first, first + length_, reinterpret_cast<T*>(target));
      return;
    }
    // The sums so far, and then a piece of rows. -0.0 adds nothing, even to itself.
    std::array<T, 2 * kPiece> sums;
    std::fill_n(sums.data(), width, static_cast<T>(-0.0));
    const std::int64_t rows = width == inner_ ? kPiece / width : 1;
    for (std::int64_t row = 0; row < length_; row += rows) {
      const std::int64_t count = std::min(rows, length_ - row) * width;
      const std::size_t offset = row * inner_ * size_of(dtype_);
      convert(dtype_, source + offset, dtype_of<T>(), &sums[width], count);
      add_up(sums.data(), width, count);
      convert(dtype_of<T>(), &sums[width], dtype_, target + offset, count);
      std::copy_n(&sums[count], width, sums.data());
    }
  }

  void add_up(T* sums, std::int64_t width, std::int64_t count) const {
    if (width == 1) {
      std::partial_sum(sums, sums + count + 1, sums);
    } else if (width < 64) {
      for (std::int64_t i = 0; i < count; ++i) sums[i + width] += sums[i];
    } else {
      for (T* row = sums; row < sums + count; row += width)
        add_(row, row + width, nullptr, row + width, width);
    }
  }

  DType dtype_;
  std::int64_t outer_;
  std::int64_t length_;
  std::int64_t inner_;
  std::int64_t strips_;
  MapLoop add_ = map_loop(ir::Opcode::kAdd, dtype_of<T>());
};

class IotaKernel final : public Kernel {
 public:
  explicit IotaKernel(ir::Type type) : type_(std::move(type)) {}

  void launch(const Launch& launch) const override {
    parallel_ranges(type_.shape[0], kGrain, [&](std::int64_t begin, std::int64_t end) {
      // int32 converts to floats much faster.
      end <= INT32_MAX ? count<std::int32_t>(begin, end, launch.outputs[0])
                       : count<std::int64_t>(begin, end, launch.outputs[0]);
    });
  }

 private:
  template <class T>
  void count(std::int64_t begin, std::int64_t end, std::byte* target) const {
    std::array<T, kPiece> piece;
    std::array<T, kPiece> steps;
    const std::int64_t size = std::min(kPiece, end - begin);
    std::iota(piece.begin(), piece.begin() + size, static_cast<T>(begin));
    std::fill_n(steps.begin(), size, kPiece);
    const MapLoop add = map_loop(ir::Opcode::kAdd, dtype_of<T>());
    for (; begin < end; begin += kPiece) {
      convert(dtype_of<T>(), piece.data(), type_.dtype, target + begin * size_of(type_.dtype),
              std::min(kPiece, end - begin));
      add(piece.data(), steps.data(), nullptr, piece.data(), size);
    }
  }

  ir::Type type_;
};

}  // namespace

KernelPointer scan_kernel(const ir::Scan& p, const KernelRequest& request) {
  const ir::Type& type = request.inputs[0].type;
  if (is_floating(type.dtype)) return std::make_shared<ScanKernel<double>>(p.axis, type);
  return std::make_shared<ScanKernel<std::uint64_t>>(p.axis, type);
}

KernelPointer iota_kernel(const KernelRequest& request) {
  return std::make_shared<IotaKernel>(request.outputs[0].type);
}

}  // namespace emmex::backend::cpu
