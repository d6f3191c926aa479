// The gradient of attention, which computes each tile of weights again from its rows' statistics.

#include <algorithm>
#include <cmath>

#include "backend/cpu/attention_tiles.h"
#include "backend/cpu/element_loops.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using enum ir::Attention::Operand;
using Steps = AttentionTiles::Steps;

// The last operands, counted from the end.
enum Last { kResult = -6, kStatistics, kGradient, kByQuery, kByKey, kByValue };

class AttentionGradientKernel final : public Kernel {
 public:
  AttentionGradientKernel(const ir::Attention& p, const KernelRequest& request)
      : tiles_(p, request), part_floats_(tiles_.keys * (tiles_.width + tiles_.value_width)) {
    ScratchFloats counter;
    buffers_in(counter);
    task_bytes_ = counter.size_bytes();
  }

  void launch(const Launch& launch) const override {
    float* const parts = reinterpret_cast<float*>(launch.scratch + (tiles_.threads * task_bytes_));
    const auto part_at = [&](std::int64_t number) { return parts + (number * part_floats_); };
    tiles_.for_each_job([&](int task, std::int64_t head, std::int64_t part) {
      ScratchFloats scratch(launch.scratch + (task * task_bytes_));
      Buffers own = buffers_in(scratch);
      own.by_keys = part_at(tiles_.parts > 1 ? (head * tiles_.parts) + part : task);
      own.by_values = own.by_keys + (tiles_.keys * tiles_.width);
      const std::vector<HeadMatrix> in = tiles_.matrices_of(launch, head);
      add_part(in, own, part);
      if (tiles_.parts == 1) store(in, own.by_keys);
    });
    if (tiles_.parts == 1) return;
    parallel_ranges(tiles_.heads, 1, [&](std::int64_t head, std::int64_t end) {
      for (; head < end; ++head) {
        float* const total = part_at(head * tiles_.parts);
        for (std::int64_t part = 1; part < tiles_.parts; ++part) {
          map_loop(ir::Opcode::kAdd, DType::kFloat32)(total, total + (part * part_floats_), nullptr,
                                                      total, part_floats_);
        }
        store(tiles_.matrices_of(launch, head), total);
      }
    });
  }

  std::size_t scratch_bytes() const override {
    const std::int64_t parts = tiles_.parts > 1 ? tiles_.heads * tiles_.parts : tiles_.threads;
    return (tiles_.threads * task_bytes_) + (parts * part_floats_ * sizeof(float));
  }

 private:
  struct Buffers {
    // A head's, packed.
    float *turned_keys, *keys, *turned_values;
    // A block of rows', as they are and packed.
    float *queries, *packed_queries, *packed_gradient, *by_queries;
    // A tile's.
    float *weights, *by_scores;
    float* by_keys = nullptr;
    float* by_values = nullptr;
  };

  Buffers buffers_in(ScratchFloats& scratch) const {
    const std::int64_t rows = std::min(Tile::kRows, tiles_.queries);
    const auto block = [&](std::int64_t width) {
      return scratch.take(rows * rounded_up(width, tiles_.gemm.panel_width));
    };
    const auto head = [&](std::int64_t width) { return scratch.take(tiles_.packed_floats(width)); };
    const std::int64_t width = tiles_.width;
    return {head(width),  head(width),          head(tiles_.value_width),
            block(width), block(width),         block(tiles_.value_width),
            block(width), block(Tile::kStride), block(Tile::kStride)};
  }

  void store(const std::vector<HeadMatrix>& in, const float* sums) const {
    for (const auto& [operand, width] :
         {std::pair(kByKey, tiles_.width), {kByValue, tiles_.value_width}}) {
      for (std::int64_t i = 0; i < tiles_.keys; ++i, sums += width)
        std::copy_n(sums, width, in.end()[operand].row(i));
    }
  }

  void add_part(const std::vector<HeadMatrix>& in, const Buffers& own, std::int64_t part) const {
    const std::int64_t width = tiles_.width;
    const HeadMatrix& gradient = in.end()[kGradient];
    tiles_.pack(in[kKey], width, true, own.turned_keys);
    tiles_.pack(in[kKey], width, false, own.keys);
    tiles_.pack(in[kValue], tiles_.value_width, true, own.turned_values);
    std::fill_n(own.by_keys, part_floats_, 0);
    const float key_norm =
        tiles_.may_skip ? tiles_.largest_norm(in[kKey], {0, tiles_.keys}, width) : 0;
    for (const Gemm::Range rows : tiles_.rows_of(part)) {
      tiles_.scale_queries(in[kQuery], rows, own.queries);
      tiles_.gemm.pack_rows(own.queries, width, rows.count, width, own.packed_queries);
      tiles_.gemm.pack_rows(gradient.row(rows.first), gradient.row_stride, rows.count,
                            tiles_.value_width, own.packed_gradient);
      std::fill_n(own.by_queries, rows.count * width, 0);
      // Each row's mean of its weights' gradients, by those weights.
      std::array<float, Tile::kRows> means;
      float least = INFINITY;
      for (std::int64_t i = 0; i < rows.count; ++i) {
        means[i] = tiles_.loops.dot(gradient.row(rows.first + i),
                                    in.end()[kResult].row(rows.first + i), tiles_.value_width);
        least = std::min(least, in.end()[kStatistics].row(rows.first + i)[0]);
      }
      const float bound = tiles_.may_skip ? key_norm * std::abs(tiles_.scale) *
                                                tiles_.largest_norm(in[kQuery], rows, width)
                                          : 0;
      const std::int64_t end = tiles_.visible_keys(rows, bound, least);
      for (std::int64_t first = 0; first < end; first += Tile::kColumns)
        add_tile(in, own, {rows, {first, std::min(Tile::kColumns, end - first)}}, means.data());
      tiles_.loops.scale(own.by_queries, rows.count * width, tiles_.scale, 0);
      for (std::int64_t i = 0; i < rows.count; ++i)
        std::copy_n(own.by_queries + (i * width), width, in.end()[kByQuery].row(rows.first + i));
    }
  }

  void add_tile(const std::vector<HeadMatrix>& in, const Buffers& own, const Tile& tile,
                const float* means) const {
    const auto [rows, columns] = tile;
    const std::int64_t width = tiles_.width;
    const std::int64_t value_width = tiles_.value_width;
    const HeadMatrix& gradient = in.end()[kGradient];
    const auto multiply = tiles_.gemm.multiply;
    multiply({{own.queries, width, 1},
              tiles_.packed_block(own.turned_keys, width, true, columns),
              {own.weights, Tile::kStride},
              rows.count,
              columns.count,
              width});
    multiply({{gradient.row(rows.first), gradient.row_stride, 1},
              tiles_.packed_block(own.turned_values, value_width, true, columns),
              {own.by_scores, Tile::kStride},
              rows.count,
              columns.count,
              value_width});
    for (std::int64_t i = 0; i < rows.count; ++i) {
      const std::int64_t row = rows.first + i;
      float* const weights = own.weights + (i * Tile::kStride);
      float* const by_scores = own.by_scores + (i * Tile::kStride);
      const float* const statistics = in.end()[kStatistics].row(row);
      tiles_.apply(Steps::kBefore, false, in, row, columns, weights);
      tiles_.loops.normalize(weights, columns.count, {statistics[0], statistics[1]});
      tiles_.apply(Steps::kAfter, true, in, row, columns, by_scores);
      tiles_.loops.softmax_gradient(by_scores, weights, columns.count, means[i]);
      tiles_.apply(Steps::kBefore, true, in, row, columns, by_scores);
      tiles_.apply(Steps::kAfter, false, in, row, columns, weights);
    }
    multiply({{own.by_scores, Tile::kStride, 1},
              tiles_.packed_block(own.keys, width, false, columns),
              {own.by_queries, width, own.by_queries},
              rows.count,
              width,
              columns.count});
    const auto add_transposed = [&](const float* left, const float* packed, float* sums,
                                    std::int64_t sums_width) {
      float* const target = sums + (tile.columns.first * sums_width);
      const std::int64_t panel = tiles_.gemm.panel_width;
      multiply({{left, 1, Tile::kStride},
                {packed, panel, tile.rows.count * panel},
                {target, sums_width, target},
                tile.columns.count,
                sums_width,
                tile.rows.count});
    };
    add_transposed(own.by_scores, own.packed_queries, own.by_keys, width);
    add_transposed(own.weights, own.packed_gradient, own.by_values, value_width);
  }

  AttentionTiles tiles_;
  // The sums for the keys and for the values, of one part of a head.
  std::int64_t part_floats_;
  std::size_t task_bytes_ = 0;
};

}  // namespace

KernelPointer attention_gradient_kernel(const ir::Attention& p, const KernelRequest& request) {
  return std::make_shared<AttentionGradientKernel>(p, request);
}

}  // namespace emmex::backend::cpu
