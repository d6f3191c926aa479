#include "plan/plan.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "base/profiler.h"
#include "engine/derived.h"
#include "engine/engine.h"
#include "engine/placement.h"

namespace emmex::plan {
namespace {

// Touching this much takes about as long as waking another thread.
constexpr std::size_t kSmallRunBytes = std::size_t{256} << 10;

// "Convolution 'c' + Activation 'a'" as "Convolution+Activation".
std::string operators_in(std::string_view nodes) {
  std::string names;
  for (std::size_t start = 0; start < nodes.size();) {
    const std::size_t end = std::min(nodes.find(" + ", start), nodes.size());
    names += text("{}{}", start == 0 ? "" : "+",
                  nodes.substr(start, std::min(nodes.find(' ', start), end) - start));
    start = end + 3;
  }
  return names.empty() ? "copy" : names;
}

}  // namespace

Plan::Plan(const ir::Graph& graph, const backend::Backend& backend, PlanOptions options)
    : Plan(PlanTemplate(graph, backend, std::move(options))) {}

// NOLINTNEXTLINE(bugprone-use-after-move): only the schedule is taken.
Plan::Plan(PlanTemplate&& closed) : Plan(closed, std::move(closed).only_schedule(), {}) {}

Plan::Plan(const PlanTemplate& open, const Sizes& sizes)
    : Plan(open, open.for_sizes(sizes), sizes) {}

Plan::Plan(const PlanTemplate& from, Hoisted steps, const Sizes& sizes)
    : backend_(from.backend),
      role_(from.role),
      shortcut_(from.shortcut),
      schedule_(std::move(steps.schedule)),
      derivations_(std::move(steps.derivations)),
      output_layouts_(
          map_to_vector(from.output_layouts,
                        [&](const backend::Layout& output) { return output.with_sizes(sizes); })),
      last_reader_(from.input_count, -1) {
  note_readers_and_writers();
  cost_ = cost_on_host(false);
  in_place_cost_ = cost_on_host(true);
  if (backend_.device() != nullptr) prepare_for_device();
}

std::size_t Plan::own_bytes() const {
  std::size_t total = schedule_.own_bytes();
  for (const Derivation& derivation : *derivations_) total += derivation.schedule.own_bytes();
  return total;
}

// Launching takes little time, however much work it is for the device.
void Plan::prepare_for_device() {
  constexpr std::size_t kFewestCapturedSteps = 4;
  const bool needs_host = std::ranges::any_of(
      schedule_.steps, [](const KernelStep& step) { return step.kernel->needs_host(); });
  in_place_cost_ = cost_ = needs_host ? engine::Cost::kLarge : engine::Cost::kSmall;
  if (!needs_host && schedule_.steps.size() >= kFewestCapturedSteps)
    schedule_.captures = std::make_shared<CaptureCache>();
}

void Plan::note_readers_and_writers() {
  writer_.assign(output_layouts_.size(), -1);
  for (const Derivation& derivation : *derivations_) {
    for (const int source : derivation.sources) last_reader_[source] = 0;
  }
  std::vector<int> last_step(writer_.size(), -1);

  for (int number = 0; number < std::ssize(schedule_.steps); ++number) {
    for (const Operand& input : schedule_.steps[number].inputs()) {
      const Slot& slot = schedule_.slots[input.slot];
      if (slot.kind == Slot::Kind::kInput) last_reader_[slot.place] = number;
      if (slot.kind == Slot::Kind::kOutput) last_step[slot.place] = number;
    }
    for (const int output : schedule_.steps[number].outputs()) {
      const Slot& slot = schedule_.slots[output];
      if (slot.kind == Slot::Kind::kOutput) last_step[slot.place] = writer_[slot.place] = number;
    }
  }
  for (std::size_t output = 0; output < last_step.size(); ++output) {
    if (last_step[output] >= 0) outputs_by_last_step_.emplace_back(last_step[output], output);
  }
  std::ranges::sort(outputs_by_last_step_);
}

// `is_in_place` says whether the first output is the first input.
engine::Cost Plan::cost_on_host(bool is_in_place) const {
  double total = 0;
  for (const KernelStep& step : schedule_.steps) {
    const bool starts_with_input = !step.inputs().empty() && step.inputs()[0].slot == 0;
    if (const auto bytes = step.kernel->touched_bytes(
            is_in_place && starts_with_input && writer_[0] == &step - schedule_.steps.data())) {
      total += *bytes;
    } else {
      for (const Operand& input : step.inputs())
        total += static_cast<double>(schedule_.slots[input.slot].size_bytes);
      for (const int output : step.outputs())
        total += static_cast<double>(schedule_.slots[output].size_bytes);
    }
    if (total > kSmallRunBytes) return engine::Cost::kLarge;
  }
  return engine::Cost::kSmall;
}

bool Plan::may_share(std::size_t output, std::size_t input, const engine::Access& access) const {
  const engine::Region& read = access.reads[input];
  const engine::Region& written = access.writes[output];
  if (!written.overlaps(read) || last_reader_[input] < writer_[output]) return true;
  if (last_reader_[input] > writer_[output] || written.offset_bytes != read.offset_bytes)
    return false;
  const KernelStep& step = schedule_.steps[writer_[output]];
  const auto place = std::ranges::find_if(step.outputs(), [&](int slot) {
    return schedule_.slots[slot].kind == Slot::Kind::kOutput &&
           schedule_.slots[slot].place == output;
  });
  // The inputs have the first slots.
  return step.may_overwrite(static_cast<int>(place - step.outputs().begin()),
                            static_cast<int>(input));
}

// What must go through a temporary, where an output overlaps something that is still needed. Of an
// input and an output, it is the smaller. The inputs are numbered first.
std::vector<std::size_t> Plan::regions_to_stage(const engine::Access& access) const {
  const std::size_t input_count = access.reads.size();
  std::vector<std::pair<std::uint64_t, std::size_t>> by_buffer;
  by_buffer.reserve(input_count + access.writes.size());
  for (const auto* regions : {&access.reads, &access.writes}) {
    for (const engine::Region& region : *regions)
      by_buffer.emplace_back(region.buffer->id(), by_buffer.size());
  }
  std::ranges::sort(by_buffer);
  std::vector<std::size_t> staged;
  for (auto entry = by_buffer.rbegin(); entry != by_buffer.rend(); ++entry) {
    if (entry->second < input_count) continue;
    const std::size_t output = entry->second - input_count;
    const engine::Region& written = access.writes[output];
    for (auto other = entry + 1; other != by_buffer.rend() && other->first == entry->first;
         ++other) {
      const std::size_t number = other->second;
      if (number < input_count ? may_share(output, number, access)
                               : !written.overlaps(access.writes[number - input_count]))
        continue;
      const bool stages_input =
          number < input_count && access.reads[number].size_bytes < written.size_bytes;
      staged.push_back(stages_input ? number : entry->second);
      if (!stages_input) break;
    }
  }
  return staged;
}

bool Plan::run_lazily(const engine::Access& access) const {
  if (shortcut_ == Shortcut::kNone || !access.writes[0].is_whole()) return false;
  engine::Buffer& target = *access.writes[0].buffer;
  if (shortcut_ == Shortcut::kZeros) return target.clear_lazily();
  return access.reads[0].is_whole() && target.copy_lazily(*access.reads[0].buffer);
}

bool Plan::only_transfers(const engine::Access& access) const {
  // The region of a number that is fed at launch is larger than its type.
  return shortcut_ == Shortcut::kFirstInput &&
         access.reads[0].size_bytes == access.writes[0].size_bytes &&
         access.reads[0].buffer->device() != access.writes[0].buffer->device();
}

void Plan::run(const engine::Access& access, const StepWrapper* around_steps) const {
  expect(access.reads.size() == last_reader_.size() && access.writes.size() == writer_.size(),
         "a Plan gets all its inputs and outputs");
  if (backend_.device() == nullptr && engine::is_plain(access))
    return run_in_place(access, around_steps);
  if (only_transfers(access)) return engine::transfer(access.reads[0], access.writes[0]);
  engine::run_on(backend_.device(), access,
                 [&](const engine::Access& local) { run_in_place(local, around_steps); });
}

void Plan::run_in_place(const engine::Access& access, const StepWrapper* around_steps) const {
  if (run_lazily(access)) return;
  std::vector<std::byte*> addresses(access.reads.size() + access.writes.size() +
                                    derivations_->size());
  const std::span inputs = std::span(addresses).first(access.reads.size());
  const std::span outputs = std::span(addresses).subspan(inputs.size(), access.writes.size());
  const std::span derived = std::span(addresses).last(derivations_->size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (reads(i)) inputs[i] = access.reads[i].data();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = access.writes[i].data();

  std::vector<std::shared_ptr<const engine::Memory>> held;
  for (const Derivation& derivation : *derivations_) {
    const auto sources = map_to_vector(derivation.sources, [&](int i) { return &access.reads[i]; });
    const auto compute = [&](std::byte* target) {
      const auto source_addresses =
          map_to_vector(derivation.sources, [&](int i) { return inputs[i]; });
      derivation.schedule.run(backend_, {source_addresses, {&target, 1}, {}});
    };
    held.push_back(
        engine::derived_value(derivation.recipe, sources, derivation.size_bytes, compute));
    derived[held.size() - 1] = held.back()->data();
  }

  const std::vector<std::size_t> staged = regions_to_stage(access);
  std::vector<engine::Memory> temporaries;
  for (const std::size_t number : staged) {
    const bool is_input = number < inputs.size();
    const std::size_t size_bytes =
        (is_input ? access.reads[number] : access.writes[number - inputs.size()]).size_bytes;
    std::byte* const temporary = temporaries.emplace_back(size_bytes, backend_.device()).data();
    if (is_input) backend_.stream().copy(addresses[number], temporary, size_bytes);
    addresses[number] = temporary;
  }
  schedule_.run(backend_, {inputs, outputs, derived}, around_steps);
  for (const std::size_t number : staged) {
    if (number < inputs.size()) continue;
    const engine::Region& written = access.writes[number - inputs.size()];
    backend_.stream().copy(addresses[number], written.data(), written.size_bytes);
  }
}

void Plan::run_profiled(const engine::Access& access, const std::string& custom_operator) const {
  const auto timed = [&](const KernelStep& step, FunctionRef<void()> work) {
    const std::string nodes = step.wiring->origin == nullptr ? "" : *step.wiring->origin;
    const std::string name = (role_.is_backward ? "_backward_" : "") + operators_in(nodes);
    const profiler::Span span(custom_operator.empty() ? "operator" : "Custom Operator",
                              custom_operator.empty() ? name : custom_operator + "::" + name, nodes,
                              step.wiring->description);
    work();
    if (const auto finished = backend_.stream().record()) finished->wait();
  };
  if (role_.is_operator && !schedule_.steps.empty())
    return timed(schedule_.steps.back(), [&] { run(access); });
  const StepWrapper wrapper = timed;
  run(access, &wrapper);
}

// Releases each output right after its last step, so that a gradient can be sent while the others
// are still computed.
void Plan::run_releasing_early(const engine::Access& access) const {
  auto next = outputs_by_last_step_.begin();
  const auto release_early = [&](const KernelStep& step, FunctionRef<void()> launch) {
    launch();
    for (; next != outputs_by_last_step_.end() && next->first == &step - schedule_.steps.data();
         ++next)
      engine::finish_write(next->second);
  };
  const StepWrapper wrapper = release_early;
  run(access, &wrapper);
}

void Plan::submit(std::shared_ptr<const Plan> plan, engine::Access access) {
  access.places_itself = true;
  // The host waits for what comes from a device.
  const bool downloads = plan->backend_.device() != nullptr &&
                         std::ranges::any_of(access.writes, [](const engine::Region& region) {
                           return region.buffer->is_plain();
                         });
  const bool is_in_place =
      !access.reads.empty() && !access.writes.empty() && access.reads[0].overlaps(access.writes[0]);
  const engine::Cost cost = downloads     ? engine::Cost::kLarge
                            : is_in_place ? plan->in_place_cost_
                                          : plan->cost_;
  if (profiler::is_on(plan->role_.is_operator ? profiler::kImperative : profiler::kSymbolic) &&
      profiler::CompositeOperator::current() == nullptr) {
    engine::submit(
        std::move(access),
        [plan, inside = profiler::custom_operator()](const auto& given) {
          plan->run_profiled(given, inside);
        },
        cost);
    return;
  }
  const bool releases_early = plan->role_.is_backward && !plan->role_.is_operator &&
                              engine::has_async_tasks() && plan->backend_.device() == nullptr;
  engine::submit(
      std::move(access),
      [plan = std::move(plan), releases_early](const auto& given) {
        releases_early ? plan->run_releasing_early(given) : plan->run(given);
      },
      cost);
}

}  // namespace emmex::plan
