// The memory planner: assigns intermediate results their offsets in one arena.

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

// Far above any machine's memory, and far below overflow.
constexpr std::size_t kMaxArenaBytes = std::size_t{1} << 62;

// Best fit, in a range that grows at its end.
class Arena {
 public:
  std::size_t size_bytes() const { return end_; }

  std::size_t take(std::size_t size) {
    if (size == 0) return 0;
    const auto fit = gaps_by_size_.lower_bound({size, 0});
    if (fit != gaps_by_size_.end()) {
      const auto [gap_size, offset] = *fit;
      remove_gap(gaps_.find(offset));
      if (gap_size > size) add_gap(offset + size, gap_size - size);
      return offset;
    }
    std::size_t offset = end_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) {
      offset = gaps_.rbegin()->first;
      remove_gap(std::prev(gaps_.end()));
    }
    end_ = offset + size;
    if (end_ > kMaxArenaBytes) fail("out of memory: the intermediate results are too large");
    return offset;
  }

  void release(std::size_t offset, std::size_t size) {
    if (size == 0) return;
    if (const auto after = gaps_.find(offset + size); after != gaps_.end()) {
      size += after->second;
      remove_gap(after);
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        size += before->second;
        remove_gap(before);
      }
    }
    add_gap(offset, size);
  }

 private:
  void add_gap(std::size_t offset, std::size_t size) {
    gaps_.emplace(offset, size);
    gaps_by_size_.emplace(size, offset);
  }
  void remove_gap(std::map<std::size_t, std::size_t>::iterator gap) {
    gaps_by_size_.erase({gap->second, gap->first});
    gaps_.erase(gap);
  }

  std::size_t end_ = 0;
  std::map<std::size_t, std::size_t> gaps_;
  std::set<std::pair<std::size_t, std::size_t>> gaps_by_size_;
};

}  // namespace

void place_memory(Schedule& schedule, bool reuse) {
  std::vector<Slot>& slots = schedule.slots;
  std::vector<const KernelStep*> last_reader(slots.size());
  for (const KernelStep& step : schedule.steps) {
    for (const Operand& input : step.inputs) last_reader[input.slot] = &step;
  }
  Arena arena;
  std::vector<bool> holds_memory(slots.size());
  const auto release = [&](int slot) {
    if (reuse && holds_memory[slot])
      arena.release(slots[slot].place, aligned(slots[slot].size_bytes));
    holds_memory[slot] = false;
  };

  for (KernelStep& step : schedule.steps) {
    for (int i = 0; i < std::ssize(step.outputs); ++i) {
      Slot& output = slots[step.outputs[i]];
      if (output.kind != Slot::Kind::kArena) continue;
      const auto donor = std::ranges::find_if(step.inputs, [&](const Operand& input) {
        return reuse && holds_memory[input.slot] && last_reader[input.slot] == &step &&
               slots[input.slot].size_bytes == output.size_bytes &&
               step.may_overwrite(i, input.slot);
      });
      if (donor == step.inputs.end()) {
        output.place = arena.take(aligned(output.size_bytes));
      } else {
        output.place = slots[donor->slot].place;
        holds_memory[donor->slot] = false;
      }
      holds_memory[step.outputs[i]] = true;
    }
    const std::size_t scratch_bytes = aligned(step.kernel->scratch_bytes());
    step.scratch_offset_bytes = arena.take(scratch_bytes);
    if (reuse) arena.release(step.scratch_offset_bytes, scratch_bytes);
    for (const Operand& input : step.inputs) {
      if (last_reader[input.slot] == &step) release(input.slot);
    }
    for (const int output : step.outputs) {
      if (last_reader[output] == nullptr) release(output);
    }
  }
  schedule.arena_bytes = arena.size_bytes();
}

}  // namespace emmex::plan
