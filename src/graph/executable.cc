#include "graph/executable.h"

#include <cstring>
#include <utility>

#include "base/element.h"
#include "plan/plan.h"

namespace emmex::graph {

Executable::Executable(std::shared_ptr<const Wiring> wiring, std::vector<ir::Type> output_types,
                       std::shared_ptr<const plan::Plan> forward,
                       std::shared_ptr<const plan::Plan> backward)
    : wiring_(std::move(wiring)),
      output_types_(std::move(output_types)),
      forward_(std::move(forward)),
      backward_(std::move(backward)) {}

// The buffer is new, so it can be filled here without the engine.
void Executable::append_launch_arguments(Regions& inputs, LaunchValues& values) const {
  constexpr std::size_t kBytes = sizeof(engine::RandomKey);
  engine::Region region;
  for (const ops::LaunchArgument& argument : wiring_->launch_arguments) {
    if (argument.constant.buffer != nullptr) {
      inputs.push_back(argument.constant);
      continue;
    }
    if (region.buffer == nullptr) {
      region = engine::Region::allocate(wiring_->launch_arguments.size() * kBytes, cpu());
      region.size_bytes = kBytes;
    }
    if (argument.scalar == ops::LaunchArgument::kRandomKey) {
      if (!values.random_key) values.random_key = engine::next_random_key(wiring_->context);
      std::memcpy(region.data(), &*values.random_key, kBytes);
    } else {
      store_real(argument.dtype, values.scalars.at(argument.scalar), region.data());
    }
    inputs.push_back(region);
    region.offset_bytes += kBytes;
  }
}

void Executable::save(BackwardInput::Kind kind, const Regions& regions,
                      engine::Snapshot& saved) const {
  for (std::size_t i = 0; i < wiring_->backward_sources.size(); ++i) {
    if (wiring_->backward_sources[i].kind == kind)
      saved.take(i, regions.at(wiring_->backward_sources[i].index));
  }
}

engine::Snapshot Executable::saved_for_backward(const Regions& inputs,
                                                const Regions& outputs) const {
  engine::Snapshot saved(wiring_->backward_sources.size());
  save(BackwardInput::Kind::kInput, inputs, saved);
  save(BackwardInput::Kind::kOutput, outputs, saved);
  return saved;
}

engine::Snapshot Executable::forward(Regions inputs, Regions outputs, LaunchValues& values) const {
  for (const int input : wiring_->updated_inputs) outputs.push_back(inputs[input]);
  const std::vector<backend::Layout>& layouts = forward_->output_layouts();
  while (outputs.size() < layouts.size()) {
    outputs.push_back(
        engine::Region::allocate(layouts[outputs.size()].type.size_bytes(), wiring_->context));
  }
  append_launch_arguments(inputs, values);
  // The inputs come first, since this pass itself may write them.
  engine::Snapshot saved(wiring_->backward_sources.size());
  save(BackwardInput::Kind::kInput, inputs, saved);
  const Regions written = backward_ != nullptr ? outputs : Regions();
  plan::Plan::submit(forward_, {std::move(inputs), std::move(outputs)});
  save(BackwardInput::Kind::kOutput, written, saved);
  return saved;
}

void Executable::backward(const engine::Snapshot& saved, const Regions& output_gradients,
                          Regions targets) const {
  Regions inputs = saved.regions();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto [kind, index] = wiring_->backward_sources[i];
    if (kind == BackwardInput::Kind::kOutputGradient) inputs[i] = output_gradients[index];
    if (kind == BackwardInput::Kind::kTarget) inputs[i] = targets[index];
  }
  plan::Plan::submit(backward_, {std::move(inputs), std::move(targets)});
}

std::size_t Executable::arena_bytes() const {
  std::size_t total = forward_->arena_bytes() + (backward_ ? backward_->arena_bytes() : 0);
  const std::vector<backend::Layout>& layouts = forward_->output_layouts();
  for (std::size_t i = output_types_.size() + wiring_->updated_inputs.size(); i < layouts.size();
       ++i)
    total += layouts[i].type.size_bytes();
  return total;
}

std::size_t Executable::own_bytes() const {
  return forward_->own_bytes() + (backward_ ? backward_->own_bytes() : 0);
}

std::string Executable::describe() const {
  return forward_->describe() + (backward_ ? "backward:\n" + backward_->describe() : "");
}

}  // namespace emmex::graph
