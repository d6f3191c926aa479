// MatMul of float64 and of integers, and batches of small matrices of any dtype. Operands may have
// any strides.

#include <algorithm>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/typed_gemm_loops.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

// Multiply-adds that are worth waking another thread for.
constexpr double kTypedGrain = 5e4;

// The sizes and the strides of a batched matmul.
template <class T>
struct Factors {
  explicit Factors(const KernelRequest& request)
      : layouts{request.inputs[0], request.inputs[1]},
        batch(layouts[0].shape().axes(0, layouts[0].rank() - 2)),
        rows(layouts[0].shape()[batch.rank()]),
        columns(layouts[1].shape().back()),
        depth(layouts[0].shape().back()),
        count(batch.size()) {}

  // An axis of size 1 counts as dense.
  std::int64_t stride(int operand, int matrix_axis) const {
    const int axis = batch.rank() + matrix_axis;
    return layouts[operand].shape()[axis] == 1 ? 1 : layouts[operand].strides[axis];
  }

  StridedMatrix<T> matrix(const Launch& launch, int operand, std::int64_t number) const {
    const T* data = reinterpret_cast<const T*>(launch.inputs[operand]);
    for (int axis = batch.rank() - 1; axis >= 0; number /= batch[axis--])
      data += number % batch[axis] * layouts[operand].strides[axis];
    return {data, stride(operand, 0), stride(operand, 1)};
  }

  T* result(const Launch& launch, std::int64_t number) const {
    return reinterpret_cast<T*>(launch.outputs[0]) + (number * rows * columns);
  }

  int threads() const {
    const double work =
        static_cast<double>(count * rows * columns) * static_cast<double>(depth + 4);
    return static_cast<int>(std::clamp<double>(work / kTypedGrain, 1, thread_count()));
  }

  std::array<Layout, 2> layouts;
  Shape batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  std::int64_t count;
  const TypedGemmLoops<T>& loops = std::get<TypedGemmLoops<T>>(typed_gemm_loops());
};

template <class T>
class SmallMatMulKernel final : public Kernel {
 public:
  explicit SmallMatMulKernel(const KernelRequest& request) : p_(request) {
    // The innermost axes of the batch along which both operands step evenly.
    for (int axis = p_.batch.rank() - 1; axis >= 0; run_ *= p_.batch[axis--]) {
      if (p_.batch[axis] == 1) continue;
      const std::array strides = {p_.layouts[0].strides[axis], p_.layouts[1].strides[axis]};
      if (run_ == 1) steps_ = strides;
      if (strides != std::array{steps_[0] * run_, steps_[1] * run_}) break;
    }
  }

  void launch(const Launch& launch) const override {
    parallel_ranges(p_.count, p_.count / p_.threads(), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t count = 0; begin < end; begin += count) {
        count = std::min(end - begin, run_ - (begin % run_));
        p_.loops.multiply_small(
            p_.matrix(launch, 0, begin), steps_[0], p_.matrix(launch, 1, begin), steps_[1],
            {p_.result(launch, begin), p_.columns, p_.rows, p_.columns, p_.depth}, count);
      }
    });
  }

 private:
  Factors<T> p_;
  std::int64_t run_ = 1;
  std::array<std::int64_t, 2> steps_{};
};

// A job is a tile of one result. A block of the right operand is packed to fit the L2 cache, and a
// left operand is copied only if its rows aren't dense.
template <class T>
class TypedMatMulKernel final : public Kernel {
 public:
  explicit TypedMatMulKernel(const KernelRequest& request)
      : p_(request),
        uses_dots_(std::min(p_.rows, p_.columns) <= 2 && p_.depth >= 16 && p_.stride(0, 1) == 1 &&
                   p_.stride(1, 0) == 1),
        chunk_depth_(divided_up(p_.depth, divided_up(p_.depth, kMostChunkDepth))),
        threads_(p_.threads()) {
    std::int64_t row_parts = divided_up(p_.rows, 512);
    std::int64_t column_parts = divided_up(p_.columns, 1024);
    for (std::int64_t jobs = 0;
         (jobs = p_.count * row_parts * column_parts) % threads_ != 0 && jobs < 8L * threads_;)
      ++(p_.rows / row_parts > p_.columns / column_parts ? row_parts : column_parts);
    tile_rows_ = rounded_up(divided_up(p_.rows, row_parts), kStripRows);
    tile_columns_ = rounded_up(divided_up(p_.columns, column_parts), p_.loops.panel_width);
    if (uses_dots_) return;
    panels_size_ = chunk_depth_ * std::min(tile_columns_, kBlockColumns);
    if (p_.stride(0, 1) != 1) copy_size_ = tile_rows_ * uneven_stride(chunk_depth_);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t across = divided_up(p_.columns, tile_columns_);
    const std::int64_t tiles = divided_up(p_.rows, tile_rows_) * across;
    const std::int64_t jobs = p_.count * tiles;
    parallel_tasks(threads_, [&](int task) {
      T* const scratch =
          reinterpret_cast<T*>(launch.scratch) + (task * (panels_size_ + copy_size_));
      for (std::int64_t job = jobs * task / threads_; job < jobs * (task + 1) / threads_; ++job) {
        const std::int64_t row = job % tiles / across * tile_rows_;
        const std::int64_t column = job % across * tile_columns_;
        multiply(p_.matrix(launch, 0, job / tiles).from(row, 0),
                 p_.matrix(launch, 1, job / tiles).from(0, column),
                 {p_.result(launch, job / tiles) + (row * p_.columns) + column, p_.columns,
                  std::min(tile_rows_, p_.rows - row), std::min(tile_columns_, p_.columns - column),
                  p_.depth},
                 scratch);
      }
    });
  }

  std::size_t scratch_bytes() const override {
    return threads_ * (panels_size_ + copy_size_) * sizeof(T);
  }

 private:
  static constexpr std::int64_t kMostChunkDepth = 256;
  static constexpr std::int64_t kBlockColumns = 768 / sizeof(T);

  static StridedMatrix<T> with_dense_rows(StridedMatrix<T> left, std::int64_t rows,
                                          std::int64_t depth, T* copy) {
    if (left.column_stride == 1) return left;
    constexpr std::int64_t kAtOnce = 8;
    const std::int64_t stride = uneven_stride(depth);
    for (std::int64_t first = 0; first < depth; first += kAtOnce) {
      const std::int64_t end = std::min(depth, first + kAtOnce);
      for (std::int64_t row = 0; row < rows; ++row) {
        for (std::int64_t k = first; k < end; ++k)
          copy[(row * stride) + k] = *left.from(row, k).data;
      }
    }
    return {copy, stride};
  }

  void multiply(StridedMatrix<T> left, StridedMatrix<T> right, const Product<T>& tile,
                T* scratch) const {
    if (uses_dots_) return p_.loops.multiply_by_dots(left, right, tile);
    for (std::int64_t k = 0; k < tile.depth; k += chunk_depth_) {
      const std::int64_t depth = std::min(chunk_depth_, tile.depth - k);
      const StridedMatrix<T> strips =
          with_dense_rows(left.from(0, k), tile.rows, depth, scratch + panels_size_);
      for (std::int64_t column = 0; column < tile.columns; column += kBlockColumns) {
        const std::int64_t columns = std::min(kBlockColumns, tile.columns - column);
        p_.loops.pack(right.from(k, column), depth, columns, scratch);
        p_.loops.multiply(strips, scratch,
                          {tile.data + column, tile.row_stride, tile.rows, columns, depth}, k > 0);
      }
    }
  }

  Factors<T> p_;
  bool uses_dots_;
  std::int64_t chunk_depth_;
  int threads_;
  std::int64_t tile_rows_ = 0;
  std::int64_t tile_columns_ = 0;
  std::int64_t panels_size_ = 0;
  std::int64_t copy_size_ = 0;
};

}  // namespace

KernelPointer small_matmul_kernel(const KernelRequest& request) {
  return with_computed_type(request.outputs[0].dtype(), [&]<class T>(T) -> KernelPointer {
    // About the multiply-adds of vectors that a blocked GEMM's bookkeeping takes as long as.
    constexpr std::int64_t kMostSteps = 100;
    const Factors<T> p(request);
    if (p.depth * p.columns > kMostSmallElements ||
        p.rows * p.depth * divided_up(2 * p.columns, p.loops.panel_width) > kMostSteps)
      return nullptr;
    return std::make_shared<SmallMatMulKernel<T>>(request);
  });
}

KernelPointer typed_matmul_kernel(const KernelRequest& request) {
  return with_computed_type(request.outputs[0].dtype(), [&]<class T>(T) -> KernelPointer {
    return std::make_shared<TypedMatMulKernel<T>>(request);
  });
}

}  // namespace emmex::backend::cpu
