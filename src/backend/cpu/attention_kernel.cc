// Attention in tiles with a running softmax, as in FlashAttention, so that no scores are stored.

#include <algorithm>
#include <cmath>

#include "backend/cpu/attention_tiles.h"

namespace emmex::backend::cpu {
namespace {

using enum ir::Attention::Operand;
using Steps = AttentionTiles::Steps;

// So few queries read the keys and values too seldom to repay packing them.
constexpr std::int64_t kMostUnpackedQueries = 2;

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const ir::Attention& p, const KernelRequest& request)
      : tiles_(p, request),
        packs_keys_(tiles_.queries > kMostUnpackedQueries),
        packs_values_(tiles_.queries > kStripRows ||
                      tiles_.value_width % tiles_.gemm.panel_width != 0) {
    ScratchFloats counter;
    buffers_in(counter);
    task_bytes_ = counter.size_bytes();
  }

  void launch(const Launch& launch) const override {
    tiles_.for_each_job([&](int task, std::int64_t head, std::int64_t part) {
      ScratchFloats scratch(launch.scratch + (task * task_bytes_));
      const Buffers own = buffers_in(scratch);
      const std::vector<HeadMatrix> in = tiles_.matrices_of(launch, head);
      if (packs_keys_) tiles_.pack(in[kKey], tiles_.width, true, own.keys);
      if (packs_values_) tiles_.pack(in[kValue], tiles_.value_width, false, own.values);
      const float key_norm =
          tiles_.may_skip ? tiles_.largest_norm(in[kKey], {0, tiles_.keys}, tiles_.width) : 0;
      for (const Gemm::Range rows : tiles_.rows_of(part)) attend(in, own, rows, key_norm);
    });
  }

  std::size_t scratch_bytes() const override { return tiles_.threads * task_bytes_; }

 private:
  struct Buffers {
    float *keys, *values, *queries, *scores, *sums;
  };

  Buffers buffers_in(ScratchFloats& scratch) const {
    const std::int64_t rows = std::min(Tile::kRows, tiles_.queries);
    return {scratch.take(packs_keys_ ? tiles_.packed_floats(tiles_.width) : 0),
            scratch.take(packs_values_ ? tiles_.packed_floats(tiles_.value_width) : 0),
            scratch.take(rows * tiles_.width), scratch.take(rows * Tile::kStride),
            scratch.take(rows * tiles_.value_width)};
  }

  void attend(const std::vector<HeadMatrix>& in, const Buffers& own, Gemm::Range rows,
              float key_norm) const {
    const std::int64_t width = tiles_.value_width;
    tiles_.scale_queries(in[kQuery], rows, own.queries);
    std::array<RunningSoftmax, Tile::kRows> all_states;
    const std::span states = std::span(all_states).first(rows.count);
    std::ranges::fill(states, RunningSoftmax{-INFINITY, 0});
    const float bound = tiles_.may_skip ? key_norm * std::abs(tiles_.scale) *
                                              tiles_.largest_norm(in[kQuery], rows, tiles_.width)
                                        : 0;
    for (std::int64_t first = 0, end = tiles_.keys; first < end;) {
      const std::int64_t count =
          first == 0 ? tiles_.first_tile_columns(rows)
                     : std::min(Tile::kColumns - (first % Tile::kColumns), end - first);
      add_tile(in, own, {rows, {first, count}}, states);
      first += count;
      if (tiles_.may_skip && end == tiles_.keys)
        end = tiles_.visible_keys(rows, bound,
                                  std::ranges::min(states, {}, &RunningSoftmax::largest).largest);
    }
    const HeadMatrix& statistics = in.back();
    for (std::int64_t i = 0; i < rows.count; ++i) {
      float* const sums = own.sums + (i * width);
      tiles_.loops.scale(sums, width, 1 / states[i].sum, 0);
      if (!(states[i].sum > 0) && is_all_filled(in, rows.first + i, own.scores))
        std::fill_n(sums, width, 0);
      std::copy_n(sums, width, in.end()[-2].row(rows.first + i));
      statistics.row(rows.first + i)[0] = states[i].largest;
      statistics.row(rows.first + i)[1] = states[i].sum;
    }
  }

  // A row of NaN becomes zeros if the steps after the softmax replace every weight.
  bool is_all_filled(const std::vector<HeadMatrix>& in, std::int64_t row, float* weights) const {
    for (std::int64_t first = 0; first < tiles_.keys; first += Tile::kColumns) {
      const std::int64_t count = std::min(Tile::kColumns, tiles_.keys - first);
      std::fill_n(weights, count, NAN);
      tiles_.apply(Steps::kAfter, false, in, row, {first, count}, weights);
      if (std::any_of(weights, weights + count, [](float x) { return std::isnan(x); }))
        return false;
    }
    return true;
  }

  void add_tile(const std::vector<HeadMatrix>& in, const Buffers& own, const Tile& tile,
                std::span<RunningSoftmax> states) const {
    const auto [rows, columns] = tile;
    const std::int64_t width = tiles_.value_width;
    const bool is_first = columns.first == 0;
    (packs_keys_ ? tiles_.gemm.multiply : tiles_.gemm.multiply_by_dots)(
        {{own.queries, tiles_.width, 1},
         packs_keys_ ? tiles_.packed_block(own.keys, tiles_.width, true, columns)
                     : RightBlock{in[kKey].row(columns.first), 1, in[kKey].row_stride},
         {own.scores, Tile::kStride},
         rows.count,
         columns.count,
         tiles_.width});
    const auto apply = [&](Steps steps) {
      for (std::int64_t i = 0; i < tile.rows.count; ++i)
        tiles_.apply(steps, false, in, tile.rows.first + i, tile.columns,
                     own.scores + (i * Tile::kStride));
    };
    apply(Steps::kBefore);
    std::array<float, Tile::kRows> factors;
    tiles_.loops.exponentiate(own.scores, Tile::kStride, columns.count, states, factors.data());
    for (std::int64_t i = 0; !is_first && i < rows.count; ++i) {
      if (factors[i] != 1) tiles_.loops.scale(own.sums + (i * width), width, factors[i], 0);
    }
    apply(Steps::kAfter);
    tiles_.gemm.multiply({{own.scores, Tile::kStride, 1},
                          packs_values_
                              ? tiles_.packed_block(own.values, width, false, columns)
                              : RightBlock{in[kValue].row(columns.first), in[kValue].row_stride,
                                           tiles_.gemm.panel_width},
                          {own.sums, width, is_first ? nullptr : own.sums},
                          rows.count,
                          width,
                          columns.count});
  }

  AttentionTiles tiles_;
  bool packs_keys_;
  bool packs_values_;
  std::size_t task_bytes_ = 0;
};

}  // namespace

KernelPointer attention_kernel(const ir::Attention& p, const KernelRequest& request) {
  if (p.is_gradient) return attention_gradient_kernel(p, request);
  return std::make_shared<AttentionKernel>(p, request);
}

}  // namespace emmex::backend::cpu
