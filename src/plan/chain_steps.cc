// The pass that fuses neighbouring kernels, such as a chain of convolutions.

#include "plan/passes.h"

namespace emmex::plan {

void chain_steps(Schedule& schedule, const backend::Backend& backend) {
  std::vector<int> readers(schedule.slots.size());
  for (const KernelStep& step : schedule.steps) {
    for (const Operand& input : step.inputs()) ++readers[input.slot];
  }
  const auto feeds_only = [&](const KernelStep& first, const KernelStep& second) {
    const int slot = first.outputs()[0];
    return first.outputs().size() == 1 && schedule.slots[slot].kind == Slot::Kind::kArena &&
           readers[slot] == 1 && !first.inputs().empty() && !second.inputs().empty() &&
           second.inputs()[0].slot == slot && second.inputs()[0].offset_bytes == 0;
  };
  std::vector<KernelStep> steps;
  steps.reserve(schedule.steps.size());
  for (KernelStep& step : schedule.steps) {
    auto chain = !steps.empty() && feeds_only(steps.back(), step)
                     ? backend.chained(steps.back().kernel, step.kernel)
                     : nullptr;
    if (chain == nullptr) {
      steps.push_back(std::move(step));
      continue;
    }
    steps.back().kernel = std::move(chain);
    Wiring& first = steps.back().rewire();
    first.inputs.insert(first.inputs.end(), step.inputs().begin() + 1, step.inputs().end());
    first.outputs = step.outputs();
    first.description += ", then " + step.wiring->description;
    first.origin = joined(first.origin, step.wiring->origin);
  }
  schedule.steps = std::move(steps);
}

}  // namespace emmex::plan
