#include "backend/cpu/recurrent_layer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

// Weights that change read their packed copy often enough from this many steps on.
constexpr std::int64_t kFewestPackedSteps = 4;
// Larger hidden weights don't fit a core's cache, so the threads had better share them out.
constexpr std::int64_t kMostPrivateFloats = 96 << 10;
// Multiply-adds that are worth waking another thread for.
constexpr std::int64_t kLayerGrain = 100'000;
// A small layer's steps run on one thread, which has to fetch what another has multiplied for it.
constexpr std::int64_t kFewestSharedProducts = 1'000'000;
// Gates that are worth sharing among threads.
constexpr std::int64_t kGateGrain = 2048;

class PackParameters final : public Kernel {
 public:
  struct Piece {
    KernelPointer pack;
    std::int64_t offset;
    std::int64_t packed_offset;
  };

  PackParameters(std::vector<Piece> pieces, std::int64_t first_bias, std::int64_t bias_floats)
      : pieces_(std::move(pieces)), first_bias_(first_bias), bias_floats_(bias_floats) {}

  void launch(const Launch& launch) const override {
    std::memcpy(launch.outputs[0], launch.inputs[0] + (4 * first_bias_), 4 * bias_floats_);
    for (const Piece& piece : pieces_) {
      std::byte* const source = launch.inputs[0] + (4 * piece.offset);
      std::byte* const target = launch.outputs[0] + (4 * piece.packed_offset);
      piece.pack->launch({launch.stream, {&source, 1}, {&target, 1}, nullptr});
    }
  }

 private:
  std::vector<Piece> pieces_;
  std::int64_t first_bias_;
  std::int64_t bias_floats_;
};

}  // namespace

bool has_recurrent_kernel(const ir::Node& node) {
  const ir::Recurrent& p = *node.as<ir::Recurrent>();
  return node.types[0].dtype == DType::kFloat32 && !node.inputs[0].shape().is_empty() &&
         p.width > 0 && p.inputs > 0 && p.is_ordinary() &&
         (p.resets_after_matmul || p.role == ir::Recurrent::Role::kForward);
}

RecurrentLayer::RecurrentLayer(const ir::Recurrent& options, const KernelRequest& request)
    : p(options),
      cell{p.width, p.candidate == ir::Opcode::kRelu,
           static_cast<float>(p.cell_min.value_or(-INFINITY)),
           static_cast<float>(p.cell_max.value_or(INFINITY)), p.clips_nan && p.cell_min},
      steps(request.inputs[0].shape()[0]),
      batch(request.inputs[0].shape()[1]),
      is_packed_(request.keeps_weights || steps >= kFewestPackedSteps),
      first_bias_(ir::weights_of(p, 0).input_bias.offset),
      bias_floats_(parameter_count(p) - first_bias_),
      packed_floats_(rounded_up(bias_floats_, kMostLanes)) {
  const std::int64_t threads = thread_count();
  const std::int64_t hidden_floats = p.gate_width() * p.outputs();
  const bool is_small = hidden_floats <= kMostPrivateFloats;
  const bool is_worth_threads = steps * batch >= divided_up(kLayerGrain, hidden_floats);
  const std::int64_t shares =
      is_small && is_worth_threads ? std::clamp<std::int64_t>(threads / p.directions, 1, batch) : 1;
  runs_side_by_side_ =
      is_worth_threads && (is_small || (p.directions >= threads && batch >= kStripRows));
  for (int direction = 0; direction < p.directions; ++direction) {
    for (std::int64_t i = 0; i < shares; ++i) {
      const std::int64_t first = batch * i / shares;
      parts.push_back({direction, {first, (batch * (i + 1) / shares) - first}});
    }
  }
}

RecurrentLayer::Matrix RecurrentLayer::add_matrix(const ir::WeightBlock& block, bool transposes) {
  if (block.size() == 0) return {};
  const Matrix& matrix = matrices_.emplace_back(
      transposes
          ? Matrix{block.columns, block.rows, {1, block.columns}, block.offset, packed_floats_}
          : Matrix{block.rows, block.columns, {block.columns, 1}, block.offset, packed_floats_});
  packed_floats_ += rounded_up(PackedLayout{matrix.depth, matrix.columns}.size(), kMostLanes);
  return matrix;
}

std::optional<Packing> RecurrentLayer::packing() const {
  if (!is_packed_) return std::nullopt;
  std::string format = text("biases {}", first_bias_);
  std::vector<PackParameters::Piece> pieces;
  for (const Matrix& matrix : matrices_) {
    const Packing piece = packing_of({matrix.depth, matrix.columns}, matrix.layout);
    format += text(", {} from {}", piece.format, matrix.offset);
    pieces.push_back({piece.kernel, matrix.offset, matrix.packed_offset});
  }
  return Packing{format, packed_floats_ * sizeof(float),
                 std::make_shared<PackParameters>(std::move(pieces), first_bias_, bias_floats_)};
}

const float* RecurrentLayer::weights(const Launch& launch, const Matrix& matrix) const {
  return reinterpret_cast<const float*>(launch.inputs[ir::Recurrent::kParameters]) +
         (is_packed_ ? matrix.packed_offset : matrix.offset);
}

const float* RecurrentLayer::bias(const Launch& launch, const ir::WeightBlock& block) const {
  return weights(launch, {.offset = block.offset, .packed_offset = block.offset - first_bias_});
}

Gemm RecurrentLayer::gemm(std::int64_t rows, std::int64_t row_stride, const Matrix& matrix,
                          std::int64_t count) const {
  const bool is_shared = (!runs_side_by_side_ || parts.size() == 1) &&
                         count * rows * matrix.depth * matrix.columns >=
                             (runs_side_by_side_ ? kFewestSharedProducts : 0);
  return Gemm({.rows = rows,
               .columns = matrix.columns,
               .depth = matrix.depth,
               .left = {row_stride},
               .right = is_packed_ ? std::nullopt : std::optional(matrix.layout),
               .batch = count,
               .threads = is_shared ? thread_count() : 1});
}

void RecurrentLayer::for_each_part(FunctionRef<void(std::size_t)> run) const {
  if (runs_side_by_side_)
    return parallel_tasks(static_cast<int>(parts.size()), [&](int part) { run(part); });
  for (std::size_t part = 0; part < parts.size(); ++part) run(part);
}

bool RecurrentLayer::is_within_length(const Launch& launch, std::int64_t step,
                                      std::int64_t item) const {
  return !p.has_lengths || step < reinterpret_cast<const std::int64_t*>(launch.inputs.back())[item];
}

void RecurrentLayer::for_each_item(const Part& part, FunctionRef<void(std::int64_t)> run) const {
  const auto run_all = [&](std::int64_t item, std::int64_t end) {
    for (; item < end; ++item) run(item);
  };
  if (runs_side_by_side_ || part.items.count == 1) return run_all(0, part.items.count);
  parallel_ranges(part.items.count, divided_up(kGateGrain, p.gate_width()), run_all);
}

}  // namespace emmex::backend::cpu
