// The memory planner: assigns intermediate results their offsets in one arena.

#include <algorithm>

#include "base/error.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

// Far above any machine's memory, and far below overflow.
constexpr std::size_t kMaxArenaBytes = std::size_t{1} << 62;

// Best fit, in a range that grows at its end. Gaps are few, so a list beats a tree.
class Arena {
 public:
  std::size_t size_bytes() const { return end_; }

  std::size_t take(std::size_t size) {
    if (size == 0) return 0;
    auto fit = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->size >= size && (fit == gaps_.end() || gap->size < fit->size)) fit = gap;
      if (gap->size == size) break;
    }
    if (fit == gaps_.end()) return grow(size);
    const std::size_t offset = fit->offset;
    *fit = {offset + size, fit->size - size};
    if (fit->size == 0) gaps_.erase(fit);
    return offset;
  }

  void release(std::size_t offset, std::size_t size) {
    if (size == 0) return;
    const auto after = std::ranges::lower_bound(gaps_, offset, {}, &Gap::offset);
    const bool joins_after = after != gaps_.end() && after->offset == offset + size;
    if (joins_after) size += after->size;
    if (after != gaps_.begin() && after[-1].end() == offset) {
      after[-1].size += size;
      if (joins_after) gaps_.erase(after);
    } else if (joins_after) {
      *after = {offset, size};
    } else {
      gaps_.insert(after, {offset, size});
    }
  }

 private:
  struct Gap {
    std::size_t offset;
    std::size_t size;

    std::size_t end() const { return offset + size; }
  };

  std::size_t grow(std::size_t size) {
    std::size_t offset = end_;
    if (!gaps_.empty() && gaps_.back().end() == end_) {
      offset = gaps_.back().offset;
      gaps_.pop_back();
    }
    end_ = offset + size;
    if (end_ > kMaxArenaBytes) fail("out of memory: the intermediate results are too large");
    return offset;
  }

  std::size_t end_ = 0;
  // By offset.
  std::vector<Gap> gaps_;
};

}  // namespace

void place_memory(Schedule& schedule, bool reuse) {
  std::vector<Slot>& slots = schedule.slots;
  std::vector<const KernelStep*> last_reader(slots.size());
  for (const KernelStep& step : schedule.steps) {
    for (const Operand& input : step.inputs()) last_reader[input.slot] = &step;
  }
  Arena arena;
  std::vector<bool> holds_memory(slots.size());
  const auto release = [&](int slot) {
    if (reuse && holds_memory[slot])
      arena.release(slots[slot].place, aligned(slots[slot].size_bytes));
    holds_memory[slot] = false;
  };

  for (KernelStep& step : schedule.steps) {
    for (int i = 0; i < std::ssize(step.outputs()); ++i) {
      Slot& output = slots[step.outputs()[i]];
      if (output.kind != Slot::Kind::kArena) continue;
      const auto donor = std::ranges::find_if(step.inputs(), [&](const Operand& input) {
        return reuse && holds_memory[input.slot] && last_reader[input.slot] == &step &&
               slots[input.slot].size_bytes == output.size_bytes &&
               step.may_overwrite(i, input.slot);
      });
      if (donor == step.inputs().end()) {
        output.place = arena.take(aligned(output.size_bytes));
      } else {
        output.place = slots[donor->slot].place;
        holds_memory[donor->slot] = false;
      }
      holds_memory[step.outputs()[i]] = true;
    }
    const std::size_t scratch_bytes = aligned(step.kernel->scratch_bytes());
    step.scratch_offset_bytes = arena.take(scratch_bytes);
    if (reuse) arena.release(step.scratch_offset_bytes, scratch_bytes);
    for (const Operand& input : step.inputs()) {
      if (last_reader[input.slot] == &step) release(input.slot);
    }
    for (const int output : step.outputs()) {
      if (last_reader[output] == nullptr) release(output);
    }
  }
  schedule.arena_bytes = arena.size_bytes();
}

}  // namespace emmex::plan
