#include "backend/cpu/attention_tiles.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "backend/cpu/element_loops.h"
#include "base/collections.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"
#include "ir/attention.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

using Kind = ir::ScoreStep::Kind;

// Multiply-adds that are worth waking another thread for.
constexpr double kAttentionGrain = 1e5;

}  // namespace

AttentionTiles::AttentionTiles(const ir::Attention& p, const KernelRequest& request)
    : scale(static_cast<float>(p.steps[0].number)),
      steps_(p.steps),
      softmax_(std::ranges::find(steps_, Kind::kSoftmax, &ir::ScoreStep::kind) - steps_.begin()),
      offset_(p.offset.pinned()),
      operands_(request.inputs) {
  operands_.insert(operands_.end(), request.outputs.begin(), request.outputs.end());
  const Shape& shape = operands_[ir::Attention::kQuery].shape();
  const int rows = shape.rank() - 2;
  heads = shape.axes(0, rows).size();
  queries = shape[rows];
  width = shape.back();
  keys = operands_[ir::Attention::kValue].shape()[rows];
  value_width = operands_[ir::Attention::kValue].shape().back();
  // Reading the keys and values takes about as long as this many queries' work on them.
  const double work = static_cast<double>(heads * (queries + 4)) *
                      static_cast<double>(keys * (width + value_width));
  threads = static_cast<int>(std::clamp<double>(work / kAttentionGrain, 1, thread_count()));
  parts = heads % threads == 0 || heads >= 4L * threads
              ? 1
              : std::min<std::int64_t>(threads / std::gcd(heads, threads),
                                       divided_up(queries, Tile::kRows));
  threads = static_cast<int>(std::min<std::int64_t>(threads, heads * parts));
  const Kind last = steps_[softmax_ - 1].kind;
  may_skip = keys > Tile::kRows && queries > kStripRows &&
             (last == Kind::kFillLater || (last == Kind::kAddToLater && softmax_ == 2));
  for (int next = ir::Attention::kFirstStep; const ir::ScoreStep& step : steps_)
    step_inputs_.push_back(step.has_input() ? next++ : 0);
}

void AttentionTiles::for_each_job(FunctionRef<void(int, std::int64_t, std::int64_t)> job) const {
  // No result depends on which thread takes a job.
  std::atomic<std::int64_t> next = threads;
  parallel_tasks(threads, [&](int task) {
    for (std::int64_t number = task; number < heads * parts; number = next++)
      job(task, number / parts, number % parts);
  });
}

std::vector<Gemm::Range> AttentionTiles::rows_of(std::int64_t part) const {
  std::vector<Gemm::Range> blocks;
  for (std::int64_t first = part * Tile::kRows; first < queries; first += parts * Tile::kRows)
    blocks.push_back({first, std::min(Tile::kRows, queries - first)});
  return blocks;
}

std::vector<HeadMatrix> AttentionTiles::matrices_of(const Launch& launch, std::int64_t head) const {
  std::vector<HeadMatrix> matrices;
  matrices.reserve(operands_.size());
  for (const Layout& layout : operands_) {
    const std::size_t i = matrices.size();
    const int rows = layout.rank() - 2;
    std::int64_t offset = 0;
    std::int64_t rest = head;
    for (int axis = rows - 1; axis >= 0; rest /= layout.shape()[axis--])
      offset += rest % layout.shape()[axis] * layout.strides[axis];
    std::byte* const data =
        i < launch.inputs.size() ? launch.inputs[i] : launch.outputs[i - launch.inputs.size()];
    matrices.push_back({data + (offset * static_cast<std::int64_t>(size_of(layout.dtype()))),
                        layout.strides[rows], layout.strides[rows + 1]});
  }
  return matrices;
}

std::int64_t AttentionTiles::packed_floats(std::int64_t matrix_width) const {
  return rounded_up(keys, gemm.panel_width) * rounded_up(matrix_width, gemm.panel_width);
}

void AttentionTiles::pack(const HeadMatrix& source, std::int64_t matrix_width, bool transposes,
                          float* target) const {
  if (transposes)
    return pack_panels(gemm, source.row(0), {1, source.row_stride}, matrix_width, keys, target);
  for (std::int64_t first = 0; first < keys; first += Tile::kColumns) {
    gemm.pack_rows(source.row(first), source.row_stride, std::min(Tile::kColumns, keys - first),
                   matrix_width, target + (first * rounded_up(matrix_width, gemm.panel_width)));
  }
}

RightBlock AttentionTiles::packed_block(const float* packed, std::int64_t matrix_width,
                                        bool is_transposed, Gemm::Range columns) const {
  const std::int64_t panel = gemm.panel_width;
  if (is_transposed) return {packed + (columns.first * matrix_width), panel, matrix_width * panel};
  const std::int64_t start = columns.first / Tile::kColumns * Tile::kColumns;
  return {packed + (start * rounded_up(matrix_width, panel)) + ((columns.first - start) * panel),
          panel, std::min(Tile::kColumns, keys - start) * panel};
}

void AttentionTiles::scale_queries(const HeadMatrix& source, Gemm::Range rows,
                                   float* target) const {
  for (std::int64_t i = 0; i < rows.count; ++i)
    std::copy_n(source.row(rows.first + i), width, target + (i * width));
  loops.scale(target, rows.count * width, scale, 0);
}

float AttentionTiles::largest_norm(const HeadMatrix& source, Gemm::Range rows,
                                   std::int64_t matrix_width) const {
  float largest = 0;
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    const float square = loops.dot(source.row(i), source.row(i), matrix_width);
    if (!std::isfinite(square)) return NAN;
    largest = std::max(largest, square);
  }
  return std::sqrt(largest);
}

std::int64_t AttentionTiles::first_tile_columns(Gemm::Range rows) const {
  const std::int64_t most = std::min(Tile::kColumns, keys);
  if (!may_skip) return most;
  return std::min(most,
                  rounded_up(std::clamp<std::int64_t>(rows.first + rows.count + offset_, 1, most),
                             gemm.panel_width));
}

std::int64_t AttentionTiles::visible_keys(Gemm::Range rows, float bound, float least) const {
  // More than the range of the exponential, also after the rounding of large numbers.
  const double margin = 100 + (1e-3 * std::abs(least));
  const ir::ScoreStep& mask = steps_[softmax_ - 1];
  const double highest = mask.number + (mask.kind == Kind::kFillLater ? 0 * bound : 1.001 * bound);
  if (!may_skip || !(highest + margin < least)) return keys;
  return std::clamp<std::int64_t>(rows.first + rows.count + offset_, 0, keys);
}

void AttentionTiles::apply(Steps which, bool is_gradient, const std::vector<HeadMatrix>& in,
                           std::int64_t row, const Gemm::Range& columns, float* scores) const {
  const std::ptrdiff_t first = which == Steps::kBefore ? 1 : softmax_ + 1;
  const std::ptrdiff_t end = which == Steps::kBefore ? softmax_ : std::ssize(steps_);
  for (std::ptrdiff_t i = first; i < end; ++i) {
    const std::ptrdiff_t number = is_gradient ? end - 1 - (i - first) : i;
    apply_step(steps_[number], is_gradient, in[step_inputs_[number]], row, columns, scores);
  }
}

void AttentionTiles::apply_step(const ir::ScoreStep& step, bool is_gradient,
                                const HeadMatrix& input, std::int64_t row,
                                const Gemm::Range& columns, float* scores) const {
  const auto number = static_cast<float>(step.number);
  const std::int64_t count = columns.count;
  const std::int64_t place = (row * input.row_stride) + (columns.first * input.column_stride);
  const bool is_repeated = input.column_stride == 0;
  if (step.kind == Kind::kScale) return loops.scale(scores, count, number, 0);
  if (is_gradient && (step.kind == Kind::kAdd || step.kind == Kind::kAddToLater)) return;
  if (step.kind == Kind::kAdd || step.kind == Kind::kMultiply) {
    const bool adds = step.kind == Kind::kAdd;
    const float* const other = input.row(0) + place;
    if (is_repeated) return loops.scale(scores, count, adds ? 1 : *other, adds ? *other : 0);
    const ir::Opcode op = adds ? ir::Opcode::kAdd : ir::Opcode::kMultiply;
    return map_loop(op, DType::kFloat32)(scores, other, nullptr, scores, count);
  }
  const float filler = is_gradient ? 0 : number;
  if (step.kind == Kind::kFill) {
    const auto* const mask = reinterpret_cast<const std::uint8_t*>(input.data) + place;
    if (!is_repeated) return loops.fill(scores, mask, count, step.fills_where, filler);
    if ((*mask != 0) == step.fills_where) std::fill_n(scores, count, filler);
    return;
  }
  const std::int64_t visible =
      std::clamp<std::int64_t>(row + offset_ + 1 - columns.first, 0, count);
  if (visible == count) return;
  if (step.kind == Kind::kAddToLater)
    return loops.scale(scores + visible, count - visible, 1, number);
  std::fill(scores + visible, scores + count, filler);
}

// The rows of each operand must be dense, or for a mask may repeat one element. The results lie as
// the queries do, which usually makes it a mere view to join the heads again.
LayoutChoice attention_layouts(const ir::Node& node, std::span<const Layout> inputs) {
  const int last = inputs[0].rank() - 1;
  LayoutChoice choice = {.output = inputs[0].order()};
  std::erase(choice.output, last);
  choice.output.push_back(last);
  const int end_of_masks = operand_count(*node.as<ir::Attention>());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Dim stride = inputs[i].strides.dim(last);
    const bool is_mask = i >= ir::Attention::kFirstStep && i < end_of_masks;
    const bool suits = surely_equal(stride, 1) || surely_equal(inputs[i].shape().dim(last), 1) ||
                       (is_mask && surely_equal(stride, 0));
    choice.inputs.push_back(suits ? std::nullopt : std::optional(ir::all_axes(last + 1)));
  }
  return choice;
}

}  // namespace emmex::backend::cpu
