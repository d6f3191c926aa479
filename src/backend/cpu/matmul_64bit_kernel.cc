// MatMul of float64 and of integers, which oneDNN lacks on the CPU.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/rows_64bit.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

// Row-major copies of the matrices of a layout that matmul_layouts chose.
std::vector<Number> matrices_of(const Layout& layout, const std::byte* data) {
  const auto element_bytes = static_cast<std::int64_t>(size_of(layout.dtype()));
  const int rank = layout.rank();
  const std::int64_t rows = layout.shape()[rank - 2];
  const std::int64_t columns = layout.shape().back();
  std::vector<Number> cells(layout.shape().size());
  for (std::int64_t row = 0; row * columns < std::ssize(cells); ++row) {
    const std::int64_t first = row / rows * rows * columns + row % rows * layout.strides[rank - 2];
    load_row(layout.dtype(), data + first * element_bytes, layout.strides.back() * element_bytes,
             std::span(cells).subspan(row * columns, columns));
  }
  return cells;
}

void add_multiple(bool is_real, Number factor, const Number* row, std::span<Number> sums) {
  if (is_real) {
    for (Number& sum : sums) sum.real += factor.real * row++->real;
    return;
  }
  for (Number& sum : sums) {
    sum.integer = static_cast<std::uint64_t>(factor.integer) * row++->integer + sum.integer;
  }
}

class MatMul64BitKernel final : public Kernel {
 public:
  explicit MatMul64BitKernel(const KernelRequest& request)
      : left_(request.inputs[0]), right_(request.inputs[1]) {}

  void launch(const Launch& launch) const override {
    const DType dtype = left_.dtype();
    const auto element_bytes = static_cast<std::int64_t>(size_of(dtype));
    const std::vector<Number> left = matrices_of(left_, launch.inputs[0]);
    const std::vector<Number> right = matrices_of(right_, launch.inputs[1]);
    const std::int64_t rows = left_.shape()[left_.rank() - 2];
    const std::int64_t depth = left_.shape().back();
    const std::int64_t columns = right_.shape().back();
    const bool is_real = is_floating(dtype);
    const auto multiply = [&](std::int64_t begin, std::int64_t end) {
      std::vector<Number> sums(columns);
      for (std::int64_t row = begin; row < end; ++row) {
        std::ranges::fill(sums, Number{});
        for (std::int64_t k = 0; k < depth; ++k) {
          add_multiple(is_real, left[row * depth + k], &right[(row / rows * depth + k) * columns],
                       sums);
        }
        store_row(dtype, sums, dtype, launch.outputs[0] + row * columns * element_bytes,
                  element_bytes);
      }
    };
    parallel_ranges(std::ssize(left) / depth, 1 + kGrain / (depth * columns), multiply);
  }

 private:
  Layout left_;
  Layout right_;
};

}  // namespace

KernelPointer matmul_64bit_kernel(const KernelRequest& request) {
  return std::make_shared<MatMul64BitKernel>(request);
}

}  // namespace emmex::backend::cpu
