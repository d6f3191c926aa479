#pragma once

// What the forward and backward kernels of a recurrent layer share: its packed weights, and the
// parts of its work that don't depend on each other.

#include "backend/cpu/gemm.h"
#include "backend/cpu/recurrent_loops.h"
#include "ir/recurrent.h"

namespace emmex::backend::cpu {

class RecurrentLayer {
 public:
  /// A matrix among the parameters, as the right operand of a GEMM.
  struct Matrix {
    std::int64_t depth = 0;
    std::int64_t columns = 0;
    MatrixLayout layout{};
    std::int64_t offset = 0;
    std::int64_t packed_offset = 0;
  };

  /// One direction, for some items of the batch.
  struct Part {
    int direction;
    Gemm::Range items;
  };

  RecurrentLayer(const ir::Recurrent& options, const KernelRequest& request);

  /// Lists a matrix to be packed. With `transposes`, the GEMM applies it as a dense layer does.
  Matrix add_matrix(const ir::WeightBlock& block, bool transposes);
  std::optional<Packing> packing() const;
  const float* weights(const Launch& launch, const Matrix& matrix) const;
  const float* bias(const Launch& launch, const ir::WeightBlock& block) const;
  /// `count` GEMMs of rows that lie `row_stride` apart.
  Gemm gemm(std::int64_t rows, std::int64_t row_stride, const Matrix& matrix,
            std::int64_t count = 1) const;

  /// The part's rows in an array of (directions, batch, width).
  float* state(std::byte* data, const Part& part, std::int64_t width) const {
    return reinterpret_cast<float*>(data) + (((part.direction * batch) + part.items.first) * width);
  }
  /// An item's row in an array of (directions, steps, batch, width).
  float* history(std::byte* data, const Part& part, std::int64_t step, std::int64_t item,
                 std::int64_t width) const {
    const std::int64_t rows = ((part.direction * steps) + step) * batch;
    return reinterpret_cast<float*>(data) + ((rows + part.items.first + item) * width);
  }
  /// An item's outputs in an array of (steps, batch, directions * outputs).
  float* sequence(std::byte* data, const Part& part, std::int64_t step, std::int64_t item) const {
    const std::int64_t row = (step * batch) + part.items.first + item;
    return reinterpret_cast<float*>(data) + (((row * p.directions) + part.direction) * p.outputs());
  }

  /// Side by side, unless each step is large enough to share among the threads.
  void for_each_part(FunctionRef<void(std::size_t)> run) const;
  /// The step that a direction takes after that many.
  std::int64_t step_at(int direction, std::int64_t done) const {
    return p.runs_backwards(direction) ? steps - 1 - done : done;
  }
  bool is_within_length(const Launch& launch, std::int64_t step, std::int64_t item) const;
  /// Calls `run` for each of the part's items, counted from 0.
  void for_each_item(const Part& part, FunctionRef<void(std::int64_t)> run) const;

  const RecurrentLoops& loops = recurrent_loops();
  ir::Recurrent p;
  CellOptions cell;
  std::int64_t steps;
  std::int64_t batch;
  std::vector<Part> parts;

 private:
  bool is_packed_;
  bool runs_side_by_side_;
  std::vector<Matrix> matrices_;
  // Packed parameters start with the biases.
  std::int64_t first_bias_;
  std::int64_t bias_floats_;
  std::int64_t packed_floats_;
};

}  // namespace emmex::backend::cpu
