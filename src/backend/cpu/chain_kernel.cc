// Fuses a chain of convolutions, such as a MobileNet block's expansion, depthwise filter and
// projection, by running it one line of pixels at a time. Each stage keeps a ring buffer of only
// the lines that the next stage's window covers.

#include <algorithm>
#include <atomic>

#include "backend/cpu/linewise.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

using Stages = std::vector<std::shared_ptr<const LinewiseKernel>>;

// A line must fill several GEMM strips, and every line reads all the weights, so those must fit L2.
constexpr std::int64_t kFewestPixels = 24;
constexpr std::int64_t kMostWeightFloats = 32 << 10;
constexpr std::int64_t kMostRingFloats = 96 << 10;
// Neighbouring jobs both compute the lines where their windows overlap, so windows are limited.
constexpr std::int64_t kMostWindows = 2;
constexpr std::int64_t kLinesPerJob = 28;

class ChainKernel final : public Kernel {
 public:
  explicit ChainKernel(Stages stages) : stages_(std::move(stages)) {
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      ring_starts_.push_back(ring_floats_);
      if (i + 1 < stages_.size())
        ring_floats_ += uneven_stride(ring_lines(i + 1) * stages_[i]->traits().result.floats);
      stage_bytes_ = std::max(stage_bytes_, stages_[i]->scratch_bytes());
    }
    const std::int64_t lines = stages_.back()->traits().result.count;
    jobs_ = rounded_up(divided_up(lines, kLinesPerJob), threads_);
  }

  const Stages& stages() const { return stages_; }

  bool is_profitable() const {
    std::int64_t weight_floats = 0;
    std::int64_t windows = 0;
    for (const auto& stage : stages_) {
      if (stage->traits().result.pixels < kFewestPixels) return false;
      weight_floats += stage->traits().weight_floats;
      if (stage != stages_[0] && stage->traits().span > 1) ++windows;
    }
    return weight_floats <= kMostWeightFloats && ring_floats_ <= kMostRingFloats &&
           windows <= kMostWindows && stages_.back()->traits().result.count >= 4L * threads_;
  }

  void launch(const Launch& launch) const override {
    const std::int64_t lines = stages_.back()->traits().result.count;
    std::atomic<std::int64_t> next = threads_;
    parallel_tasks(threads_, [&](int task) {
      Run run = start(launch, launch.scratch + (task * task_bytes()));
      for (std::int64_t job = task; job < jobs_; job = next++) {
        std::ranges::fill(run.next_lines, 0);
        make(run, stages_.size() - 1, lines * job / jobs_, lines * (job + 1) / jobs_);
      }
    });
  }

  std::size_t scratch_bytes() const override { return threads_ * task_bytes(); }

 private:
  struct Run {
    std::vector<GemmOperands> operands;
    std::vector<std::int64_t> next_lines;
    std::byte* scratch;
  };

  // The lines in the ring that a stage reads; for one past the last stage, in the result.
  std::int64_t ring_lines(std::size_t stage) const {
    if (stage == stages_.size()) return stages_.back()->traits().result.count;
    return stage == 0 ? stages_[0]->traits().source.count : stages_[stage]->traits().span;
  }

  std::size_t task_bytes() const {
    return (ring_floats_ + uneven_stride(static_cast<std::int64_t>(stage_bytes_ / 4))) * 4;
  }

  Run start(const Launch& launch, std::byte* scratch) const {
    auto* const rings = reinterpret_cast<float*>(scratch);
    Run run = {{}, std::vector<std::int64_t>(stages_.size()), scratch + (4 * ring_floats_)};
    // The launch's inputs are listed stage by stage. Later stages have no source among them, so
    // their span starts one early and `left` is then replaced.
    for (std::size_t i = 0, first = 0; i < stages_.size(); ++i) {
      const ir::Epilogue& epilogue = stages_[i]->traits().epilogue;
      const std::size_t count = 2 + (epilogue.bias ? 1 : 0) + (epilogue.residual ? 1 : 0);
      GemmOperands& own = run.operands.emplace_back(operands_of(
          {launch.stream, launch.inputs.subspan(first, count), launch.outputs, nullptr}, epilogue));
      first += count - 1;
      if (i > 0) own.left = rings + ring_starts_[i - 1];
      if (i + 1 < stages_.size()) own.result = rings + ring_starts_[i];
    }
    return run;
  }

  void make(Run& run, std::size_t number, std::int64_t first, std::int64_t end) const {
    const LinewiseKernel& stage = *stages_[number];
    const std::int64_t floats = stage.traits().result.floats;
    std::int64_t& line = run.next_lines[number];
    for (line = std::max(line, first); line < end; ++line) {
      if (number > 0) {
        const auto [first_source, end_source] = stage.source_lines(line);
        make(run, number - 1, first_source, end_source);
      }
      GemmOperands own = run.operands[number];
      own.result += line % ring_lines(number + 1) * floats;
      if (own.residual != nullptr) own.residual += line * floats;
      stage.run_line(line, own, ring_lines(number), run.scratch);
    }
  }

  Stages stages_;
  std::vector<std::int64_t> ring_starts_;
  std::int64_t ring_floats_ = 0;
  std::size_t stage_bytes_ = 0;
  int threads_ = thread_count();
  std::int64_t jobs_ = 0;
};

}  // namespace

KernelPointer chain_kernel(const KernelPointer& first, const KernelPointer& second) {
  const auto next = std::dynamic_pointer_cast<const LinewiseKernel>(second);
  if (next == nullptr) return nullptr;
  const auto* const chain = dynamic_cast<const ChainKernel*>(first.get());
  Stages stages = chain != nullptr ? chain->stages()
                                   : Stages{std::dynamic_pointer_cast<const LinewiseKernel>(first)};
  if (stages.back() == nullptr || next->traits().span == 0 ||
      next->traits().source != stages.back()->traits().result)
    return nullptr;
  stages.push_back(next);
  const auto longer = std::make_shared<ChainKernel>(std::move(stages));
  return longer->is_profitable() ? longer : nullptr;
}

}  // namespace emmex::backend::cpu
