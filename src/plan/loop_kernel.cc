// The kernel of ir::Loop, on any back end: it launches the schedule of the body once for each step.

#include <algorithm>
#include <cstring>

#include "base/collections.h"
#include "ir/build.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using backend::Launch;
using Gate = ir::Loop::Gate;

class LoopKernel final : public backend::Kernel {
 public:
  LoopKernel(const ir::Loop& p, const PlanTemplate& body, Hoisted steps,
             const std::vector<backend::Layout>& sequences, const Sizes& sizes)
      : states_(p.states),
        count_(sizes(p.count)),
        is_reversed_(p.is_reversed),
        gate_(p.gate),
        device_(body.backend.device()),
        schedule_(std::move(steps.schedule)),
        derivations_(std::move(steps.derivations)) {
    for (const backend::Layout& output : body.output_layouts)
      output_bytes_.push_back(output.with_sizes(sizes).type.size_bytes());
    for (const backend::Layout& sequence : sequences)
      item_strides_bytes_.push_back(sizes(sequence.strides.dim(0)) * size_of(sequence.dtype()));
    for (int i = 0; i < states_; ++i) reserve(output_bytes_[i]);
    std::size_t arena_bytes = schedule_.arena_bytes;
    for (const Derivation& derivation : *derivations_) {
      reserve(derivation.size_bytes);
      arena_bytes = std::max(arena_bytes, derivation.schedule.arena_bytes);
    }
    reserve(arena_bytes);
  }

  void launch(const Launch& launch) const override {
    std::byte* const arena = launch.scratch + places_.back();
    const std::vector<std::byte*> derived = derive(launch, arena);
    std::vector<std::byte*> inputs(launch.inputs.begin(), launch.inputs.end());
    std::vector<std::byte*> outputs(launch.outputs.size());
    for (std::int64_t done = 0; done < count_; ++done) {
      const std::int64_t step = is_reversed_ ? count_ - 1 - done : done;
      for (int i = 0; i < std::ssize(item_strides_bytes_); ++i)
        inputs[states_ + i] = launch.inputs[states_ + i] + (step * item_strides_bytes_[i]);
      if (gate_ != Gate::kNone && !is_true(inputs[gate_ == Gate::kState ? 0 : states_])) {
        // A state that is false stays so.
        const std::int64_t skipped = gate_ == Gate::kState ? count_ - done : 1;
        clear_rows(launch, is_reversed_ ? step + 1 - skipped : step, skipped);
        done += skipped - 1;
        continue;
      }
      // The states go back and forth between the results and scratch.
      for (int i = 0; i < std::ssize(outputs); ++i) {
        outputs[i] = i >= states_ ? launch.outputs[i] + (step * output_bytes_[i])
                     : inputs[i] == launch.outputs[i] ? launch.scratch + places_[i]
                                                      : launch.outputs[i];
      }
      schedule_.launch(launch.stream, {inputs, outputs, derived}, arena);
      std::copy_n(outputs.begin(), states_, inputs.begin());
    }
    for (int i = 0; i < states_; ++i) {
      if (inputs[i] != launch.outputs[i] && output_bytes_[i] > 0)
        launch.stream.copy(inputs[i], launch.outputs[i], output_bytes_[i]);
    }
  }

  std::size_t scratch_bytes() const override { return scratch_bytes_; }
  std::size_t own_bytes() const override { return schedule_.own_bytes(); }
  bool needs_host() const override {
    // A capture holds the launches of every step.
    constexpr std::int64_t kMostCapturedLaunches = 1 << 14;
    return gate_ != Gate::kNone ||
           count_ > kMostCapturedLaunches / (std::ssize(schedule_.steps) + 1) ||
           std::ranges::any_of(schedule_.steps,
                               [](const KernelStep& step) { return step.kernel->needs_host(); });
  }

 private:
  void reserve(std::size_t size_bytes) {
    places_.push_back(scratch_bytes_);
    scratch_bytes_ += aligned(size_bytes);
  }

  // What the body computes from captured values alone, such as packed weights.
  std::vector<std::byte*> derive(const Launch& launch, std::byte* arena) const {
    std::vector<std::byte*> derived;
    for (const Derivation& derivation : *derivations_) {
      std::byte* const target = launch.scratch + places_[states_ + derived.size()];
      const auto sources =
          map_to_vector(derivation.sources, [&](int i) { return launch.inputs[i]; });
      derivation.schedule.launch(launch.stream, {sources, {&target, 1}, {}}, arena);
      derived.push_back(target);
    }
    return derived;
  }

  bool is_true(const std::byte* flag) const {
    if (device_ == nullptr) return *flag != std::byte{0};
    std::byte copy{};
    device_->compute().download(flag, &copy, 1);
    return copy != std::byte{0};
  }

  void clear_rows(const Launch& launch, std::int64_t first, std::int64_t count) const {
    for (std::size_t i = states_; i < output_bytes_.size(); ++i) {
      std::byte* const rows = launch.outputs[i] + (first * output_bytes_[i]);
      const std::size_t size_bytes = count * output_bytes_[i];
      if (size_bytes == 0) continue;
      if (device_ != nullptr) {
        device_->compute().upload(std::vector<std::byte>(size_bytes).data(), rows, size_bytes);
      } else {
        std::memset(rows, 0, size_bytes);
      }
    }
  }

  int states_;
  std::int64_t count_;
  bool is_reversed_;
  Gate gate_;
  engine::Device* device_;
  Schedule schedule_;
  std::shared_ptr<const std::vector<Derivation>> derivations_;
  std::vector<std::int64_t> output_bytes_;
  std::vector<std::int64_t> item_strides_bytes_;
  // In scratch: a second place for each state, what is derived, and the body's arena.
  std::vector<std::size_t> places_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

// A sequence and what is captured may have any strides, as the body is compiled for them.
backend::LayoutChoice loop_layouts(const ir::Node& node) {
  backend::LayoutChoice choice;
  for (int i = 0; i < node.as<ir::Loop>()->states; ++i)
    choice.inputs.emplace_back(ir::all_axes(node.inputs[i].rank()));
  return choice;
}

OpenKernel::Maker loop_kernel(const ir::Loop& p, const std::vector<backend::Layout>& inputs,
                              const backend::Backend& backend, const Passes& passes) {
  const int first_captured = p.states + p.sequences;
  PlanOptions options = {inputs, std::vector(inputs.size(), true), 0, passes};
  std::fill_n(options.fixed_inputs.begin(), first_captured, false);
  for (int i = p.states; i < first_captured; ++i)
    options.input_layouts[i] = {p.body->inputs()[i].type(), inputs[i].strides.without(0)};
  const auto body = std::make_shared<const PlanTemplate>(*p.body, backend, options);
  const std::vector sequences(inputs.begin() + p.states, inputs.begin() + first_captured);
  return [=](const Sizes& sizes) {
    return std::make_shared<const LoopKernel>(p, *body, body->for_sizes(sizes), sequences, sizes);
  };
}

}  // namespace emmex::plan
