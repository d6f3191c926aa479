// The pass that adds the steps which pack a kernel's inputs, such as its weights.

#include <map>

#include "base/error.h"
#include "plan/passes.h"

namespace emmex::plan {

std::string words(const backend::Layout& layout) {
  return text(" {}/{}", ir::describe(layout.type), describe(layout.strides));
}

bool pack_inputs(Schedule& schedule, const StepLayouts& step_inputs, const Sizes& sizes) {
  bool serves_any_size = true;
  std::map<std::tuple<int, std::int64_t, int, std::string>, int> packed_slots;
  std::vector<KernelStep> steps;
  for (std::size_t number = 0; number < schedule.steps.size(); ++number) {
    KernelStep& step = schedule.steps[number];
    for (int i = 0; i < std::ssize(step.inputs()); ++i) {
      const std::optional<backend::Packing> packing = step.kernel->packing(i);
      if (!packing) continue;
      const Operand input = step.inputs()[i];
      const backend::Layout& layout = step_inputs[number][i];
      const std::string description =
          "pack" + words(layout.with_sizes(sizes)) + " -> " + packing->format;
      const auto [known, is_new] =
          packed_slots.try_emplace({input.slot, input.offset_bytes, input.open_offset, description},
                                   static_cast<int>(schedule.slots.size()));
      serves_any_size &= !layout.is_symbolic();
      if (is_new) {
        schedule.slots.push_back({.size_bytes = packing->size_bytes});
        // As an open step it isn't hoisted, which would keep a copy for each size.
        const int open_kernel = layout.is_symbolic() ? step.wiring->open_kernel : -1;
        Wiring wiring = {{input}, {known->second}, description, step.wiring->origin, open_kernel};
        steps.push_back({packing->kernel, std::make_shared<const Wiring>(std::move(wiring))});
      }
      step.rewire().inputs[i] = {known->second};
    }
    steps.push_back(std::move(step));
  }
  schedule.steps = std::move(steps);
  return serves_any_size;
}

std::vector<std::string> packed_formats(const backend::Kernel& kernel, std::size_t input_count) {
  std::vector<std::string> formats(input_count);
  for (int i = 0; i < std::ssize(formats); ++i) {
    if (auto packing = kernel.packing(i)) formats[i] = std::move(packing->format);
  }
  return formats;
}

}  // namespace emmex::plan
