#include "plan/schedule.h"

#include <algorithm>

#include "base/error.h"
#include "engine/memory.h"

namespace emmex::plan {
namespace {

constexpr std::size_t kMaxEntries = 8;
// A capture takes about as long as this many replays save.
constexpr double kReplaysPerCapture = 8;

std::string name_of(const Slot& slot, int number) {
  switch (slot.kind) {
    case Slot::Kind::kInput:
      return text("input{}", slot.place);
    case Slot::Kind::kOutput:
      return text("output{}", slot.place);
    case Slot::Kind::kDerived:
      return text("derived{}", slot.place);
    default:
      return text("%{}", number);
  }
}

}  // namespace

void CaptureCache::run(engine::Device& device, std::vector<std::byte*> addresses,
                       FunctionRef<void(engine::Stream&)> launch) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, addresses, &Entry::addresses);
  if (found == entries_.end()) {
    // The first run also loads the kernels, which must not happen in a capture.
    launch(device.compute());
    entries_.push_front({std::move(addresses)});
    if (entries_.size() > kMaxEntries) entries_.pop_back();
    return;
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (found->capture == nullptr && credit_ >= 1) {
    --credit_;
    found->capture = device.capture(launch);
  }
  if (found->capture == nullptr) return launch(device.compute());
  found->capture->replay();
  credit_ += 1 / kReplaysPerCapture;
}

bool Wiring::is_open() const {
  return open_kernel >= 0 ||
         std::ranges::any_of(inputs, [](const Operand& input) { return input.open_offset >= 0; });
}

Wiring& KernelStep::rewire() {
  const auto own = std::make_shared<Wiring>(*wiring);
  wiring = own;
  return *own;
}

bool KernelStep::may_overwrite(int output, int slot) const {
  for (int i = 0; i < std::ssize(inputs()); ++i) {
    if (inputs()[i].slot != slot) continue;
    if (inputs()[i].offset_bytes != 0 || !kernel->may_overwrite(output, i)) return false;
  }
  return true;
}

void Schedule::run(const backend::Backend& backend, const Addresses& addresses,
                   const StepWrapper* around_steps) const {
  const engine::Memory arena(arena_bytes, backend.device());
  if (captures == nullptr || around_steps != nullptr)
    return launch(backend.stream(), addresses, arena.data(), around_steps);
  std::vector<std::byte*> all = {arena.data()};
  for (const auto part : {addresses.inputs, addresses.outputs, addresses.derived})
    all.insert(all.end(), part.begin(), part.end());
  captures->run(*backend.device(), std::move(all),
                [&](backend::Stream& stream) { launch(stream, addresses, arena.data(), nullptr); });
}

void Schedule::launch(backend::Stream& stream, const Addresses& addresses, std::byte* arena,
                      const StepWrapper* around_steps) const {
  const auto address_of = [&](int number) {
    const Slot& slot = slots[number];
    switch (slot.kind) {
      case Slot::Kind::kInput:
        return addresses.inputs[slot.place];
      case Slot::Kind::kOutput:
        return addresses.outputs[slot.place];
      case Slot::Kind::kDerived:
        return addresses.derived[slot.place];
      default:
        return arena + slot.place;
    }
  };
  std::vector<std::byte*> operands;
  operands.reserve(16);
  for (const KernelStep& step : steps) {
    operands.clear();
    for (const Operand& input : step.inputs()) {
      operands.push_back(address_of(input.slot) + input.offset_bytes);
    }
    for (const int output : step.outputs()) operands.push_back(address_of(output));
    const std::span all = operands;
    const auto launch_step = [&] {
      step.kernel->launch({stream, all.first(step.inputs().size()), all.last(step.outputs().size()),
                           arena + step.scratch_offset_bytes});
    };
    try {
      around_steps == nullptr ? launch_step() : (*around_steps)(step, launch_step);
    } catch (const Error& error) {
      if (step.wiring->origin == nullptr) throw;
      rethrow_at(*step.wiring->origin, error);
    }
  }
}

std::size_t Schedule::own_bytes() const {
  std::size_t total = 0;
  for (const KernelStep& step : steps) total += step.kernel->own_bytes();
  return total;
}

std::string Schedule::describe() const {
  std::string lines;
  for (const KernelStep& step : steps) {
    for (const int output : step.outputs()) lines += name_of(slots[output], output) + " ";
    lines += "<-";
    for (const Operand& input : step.inputs()) {
      lines += " " + name_of(slots[input.slot], input.slot);
      if (input.offset_bytes != 0) lines += text("+{}", input.offset_bytes);
    }
    lines += ": " + step.wiring->description + "\n";
  }
  return lines;
}

}  // namespace emmex::plan
