#pragma once

// What attention's forward and backward kernels share: tiles of scores, and the steps on them.

#include "backend/cpu/attention_loops.h"
#include "backend/cpu/gemm.h"

namespace emmex::backend::cpu {

/// Some rows and columns of the scores of one head. A tile of them fits the L2 cache.
struct Tile {
  static constexpr std::int64_t kRows = 48;
  static constexpr std::int64_t kColumns = 512;
  static constexpr std::int64_t kStride = uneven_stride(kColumns);

  Gemm::Range rows;
  Gemm::Range columns;
};

/// The matrix of one head in an operand, whose rows are dense unless it is a mask.
struct HeadMatrix {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  float* row(std::int64_t index) const {
    return reinterpret_cast<float*>(data) + (index * row_stride);
  }
};

class AttentionTiles {
 public:
  AttentionTiles(const ir::Attention& p, const KernelRequest& request);

  /// Calls `job` with a thread's number, a head and a part, for each part of each head.
  void for_each_job(FunctionRef<void(int, std::int64_t, std::int64_t)> job) const;
  /// The blocks of rows in a part. They take turns, since a causal mask leaves later rows more
  /// work.
  std::vector<Gemm::Range> rows_of(std::int64_t part) const;
  /// Of the inputs and then the outputs.
  std::vector<HeadMatrix> matrices_of(const Launch& launch, std::int64_t head) const;

  /// A head's keys or values as the right operand of a GEMM, a tile at a time.
  void pack(const HeadMatrix& source, std::int64_t matrix_width, bool transposes,
            float* target) const;
  std::int64_t packed_floats(std::int64_t matrix_width) const;
  RightBlock packed_block(const float* packed, std::int64_t matrix_width, bool is_transposed,
                          Gemm::Range columns) const;

  /// Copies those rows of the queries, times the first step's scale.
  void scale_queries(const HeadMatrix& source, Gemm::Range rows, float* target) const;
  /// The largest norm of some rows, or NaN.
  float largest_norm(const HeadMatrix& source, Gemm::Range rows, std::int64_t matrix_width) const;
  /// Under a causal mask it ends near the diagonal, since the rest may not count.
  std::int64_t first_tile_columns(Gemm::Range rows) const;
  /// How many of the first keys can count for these queries. The others are so far below `least`,
  /// which each row's largest score reaches, that their exponentials are 0. `bound` is at least any
  /// score's magnitude before the steps.
  std::int64_t visible_keys(Gemm::Range rows, float bound, float least) const;

  enum class Steps { kBefore, kAfter };
  /// Applies the steps on one side of the softmax, or their transposes, to a row of a tile.
  void apply(Steps which, bool is_gradient, const std::vector<HeadMatrix>& in, std::int64_t row,
             const Gemm::Range& columns, float* scores) const;

  const GemmLoops& gemm = gemm_loops();
  const AttentionLoops& loops = attention_loops();
  std::int64_t heads;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;
  std::int64_t value_width;
  float scale;
  int threads;
  /// Several only where there are too few heads for the threads.
  std::int64_t parts;
  /// Whether the last step before the softmax is a causal mask that can hide whole tiles.
  bool may_skip;

 private:
  void apply_step(const ir::ScoreStep& step, bool is_gradient, const HeadMatrix& input,
                  std::int64_t row, const Gemm::Range& columns, float* scores) const;

  std::vector<ir::ScoreStep> steps_;
  // For each step, the number of its input.
  std::vector<int> step_inputs_;
  std::ptrdiff_t softmax_;
  std::int64_t offset_;
  std::vector<Layout> operands_;
};

}  // namespace emmex::backend::cpu
