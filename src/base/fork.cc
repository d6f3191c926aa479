#include "base/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>
#include <thread>

#include "base/error.h"

namespace emmex {
namespace {

using Clock = std::chrono::steady_clock;

// A thread that takes longer is probably waiting for something that the fork has stopped.
constexpr std::chrono::milliseconds kPatience{20};

// Everything here is constant-initialised, since static variables depend on it in turn.
template <class T, std::size_t kCapacity>
class FixedList {
 public:
  void add(T item) {
    expect(count_ < kCapacity, "the lists for a fork have capacity left");
    items_[count_++] = item;
  }
  std::span<const T> items() const { return {items_.data(), count_}; }

 private:
  std::array<T, kCapacity> items_{};
  std::size_t count_ = 0;
};

constinit std::mutex lists_mutex;
constinit FixedList<ForkHooks, 32> hooks;
constinit FixedList<std::mutex*, 256> leaves;

// While the engine finishes its work, that work may still come to a static variable.
enum class Gate { kOpen, kOpenForStatics, kClosed };

constinit std::mutex one_fork_mutex;
constinit std::atomic<Gate> gate = Gate::kOpen;
constinit std::atomic<int> delaying_threads = 0;
constinit thread_local int own_delays = 0;
constinit std::span<const ForkHooks> active_hooks;

// A condition variable would keep the waiters that a child doesn't have.
template <class Done>
bool poll_until(Done done, Clock::time_point deadline = Clock::time_point::max()) {
  while (!done()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

void begin_delay(Gate strictest) {
  if (own_delays++ > 0) return;
  for (++delaying_threads; gate > strictest; ++delaying_threads) {
    --delaying_threads;
    poll_until([&] { return gate <= strictest; });
  }
}

void end_delay() {
  if (--own_delays == 0) --delaying_threads;
}

bool is_undelayed() { return delaying_threads == 0; }

void run_hooks(void (*ForkHooks::*hook)()) {
  for (const ForkHooks& active : active_hooks) {
    if (active.*hook != nullptr) (active.*hook)();
  }
}

void unlock_all(std::span<std::mutex* const> locked) {
  for (std::mutex* leaf : locked) leaf->unlock();
  lists_mutex.unlock();
}

bool try_to_lock_all() {
  const Clock::time_point deadline = Clock::now() + kPatience;
  if (!poll_until(is_undelayed, deadline)) return false;
  lists_mutex.lock();
  const auto all = leaves.items();
  std::size_t count = 0;
  while (count < all.size() && poll_until([&] { return all[count]->try_lock(); }, deadline))
    ++count;
  if (count == all.size() && active_hooks.size() == hooks.items().size()) return true;
  unlock_all(all.first(count));
  return false;
}

void before_fork() {
  if (own_delays++ > 0) --delaying_threads;
  one_fork_mutex.lock();
  for (gate = Gate::kOpenForStatics;; run_hooks(&ForkHooks::in_parent)) {
    poll_until(is_undelayed);
    {
      const std::scoped_lock lock(lists_mutex);
      active_hooks = hooks.items();
    }
    run_hooks(&ForkHooks::before);
    gate = Gate::kClosed;
    if (try_to_lock_all()) return;
    gate = Gate::kOpenForStatics;
  }
}

template <void (*ForkHooks::*kHook)()>
void after_fork() {
  unlock_all(leaves.items());
  run_hooks(kHook);
  if (kHook == &ForkHooks::in_child) delaying_threads = 0;
  if (--own_delays > 0) ++delaying_threads;
  gate = Gate::kOpen;
  one_fork_mutex.unlock();
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(before_fork, after_fork<&ForkHooks::in_parent>, after_fork<&ForkHooks::in_child>);
}

}  // namespace

void on_fork(ForkHooks added) {
  const std::scoped_lock lock(lists_mutex);
  hooks.add(added);
}

LeafMutex::LeafMutex() {
  const std::scoped_lock lock(lists_mutex);
  leaves.add(this);
}

ForkDelay::ForkDelay() { begin_delay(Gate::kOpen); }
ForkDelay::~ForkDelay() { end_delay(); }

// The compiler brackets the making of a static variable with these calls, and the linker's --wrap
// sends ours here. In a child, a variable that was half made would block its users for ever.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int __real___cxa_guard_acquire(std::int64_t* guard);
void __real___cxa_guard_release(std::int64_t* guard);
void __real___cxa_guard_abort(std::int64_t* guard);

int __wrap___cxa_guard_acquire(std::int64_t* guard) {
  begin_delay(Gate::kOpenForStatics);
  const int must_make = __real___cxa_guard_acquire(guard);
  if (must_make == 0) end_delay();
  return must_make;
}

void __wrap___cxa_guard_release(std::int64_t* guard) {
  __real___cxa_guard_release(guard);
  end_delay();
}

void __wrap___cxa_guard_abort(std::int64_t* guard) {
  __real___cxa_guard_abort(guard);
  end_delay();
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace emmex
