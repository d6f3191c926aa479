#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/fork.h"
#include "base/system.h"
#include "emmex/runtime.h"

namespace emmex {
namespace {

// Long enough to bridge the gap between two layers, short enough to leave an idle process idle.
constexpr auto kSpinTime = std::chrono::microseconds(300);

thread_local bool inside_task = false;

std::atomic<int>& configured_threads() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

class Pool {
 public:
  explicit Pool(const Pool* parents = nullptr) : parents_(parents) {}

  // Returns false, having run nothing, if another thread has the pool.
  bool try_run(int count, FunctionRef<void(int)> body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    start_helpers();
    body_ = &body;
    unfinished_.store(count, std::memory_order_relaxed);
    tickets_.store(static_cast<std::uint64_t>(count) << 32);
    if (sleepers_.load() > 0) wake_helpers();
    work();
    for (int spins = 0; unfinished_.load(std::memory_order_acquire) > 0; ++spins) {
      spins < 4096 ? spin_pause() : std::this_thread::yield();
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static bool any_left(std::uint64_t tickets) { return (tickets & 0xFFFFFFFF) < tickets >> 32; }

  void start_helpers() {
    const int wanted = thread_count() - 1;
    if (wanted == wanted_helpers_.load(std::memory_order_relaxed)) return;
    wanted_helpers_.store(wanted);
    try {
      for (; started_helpers_ < wanted; ++started_helpers_) {
        std::thread([this, index = started_helpers_] { help(index); }).detach();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Fewer threads run the same tasks to the same result.
    }
    const std::scoped_lock lock(mutex_);
    resized_.notify_all();
  }

  void wake_helpers() {
    const std::scoped_lock lock(mutex_);
    work_arrived_.notify_all();
  }

  void work() {
    inside_task = true;
    for (std::uint64_t tickets = tickets_.load(); any_left(tickets);) {
      if (!tickets_.compare_exchange_weak(tickets, tickets + 1)) continue;
      try {
        (*body_)(static_cast<int>(tickets & 0xFFFFFFFF));
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      unfinished_.fetch_sub(1, std::memory_order_release);
      tickets = tickets_.load();
    }
    inside_task = false;
  }

  bool spin_for_work() const {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      for (int spins = 0; spins < 256; ++spins) {
        if (any_left(tickets_.load(std::memory_order_relaxed))) return true;
        spin_pause();
      }
      // On a crowded machine, the thread that has the next task may need this core.
      std::this_thread::yield();
    }
    return false;
  }

  [[noreturn]] void help(int index) {
    block_signals_on_this_thread();
    for (;;) {
      if (index >= wanted_helpers_.load()) {
        std::unique_lock lock(mutex_);
        resized_.wait(lock, [&] { return index < wanted_helpers_.load(); });
      } else if (spin_for_work()) {
        follow_denormal_mode();
        work();
      } else {
        std::unique_lock lock(mutex_);
        sleepers_.fetch_add(1);
        if (!any_left(tickets_.load())) work_arrived_.wait(lock);
        sleepers_.fetch_sub(1);
      }
    }
  }

  // The number of tasks in the high half, the next to claim in the low half.
  alignas(64) std::atomic<std::uint64_t> tickets_ = 0;
  const FunctionRef<void(int)>* body_ = nullptr;
  alignas(64) std::atomic<int> unfinished_ = 0;
  alignas(64) std::atomic<bool> taken_ = false;
  std::atomic<int> sleepers_ = 0;
  std::atomic<int> wanted_helpers_ = 0;
  int started_helpers_ = 0;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable resized_;
  std::exception_ptr error_;
  // In a forked child. It shows that the pool which was given up is no leak.
  [[maybe_unused]] const Pool* parents_;
};

// Never destroyed, since its threads outlive main(). A forked child has none of them.
Pool*& pool() {
  static Pool* instance = [] {
    on_fork({.in_child = [] { pool() = new Pool(pool()); }});
    return new Pool;
  }();
  return instance;
}

}  // namespace

int thread_count() { return configured_threads().load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail("the thread count must be from 1 to {}, not {}", kMaxThreads, count);
  }
  configured_threads().store(count);
}

bool in_parallel_task() { return inside_task; }

void parallel_tasks(int count, FunctionRef<void(int)> body) {
  if (count > 1 && !inside_task && pool()->try_run(count, body)) return;
  for (int task = 0; task < count; ++task) body(task);
}

void parallel_ranges(std::int64_t size, std::int64_t grain,
                     FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (size <= 0) return;
  const std::int64_t count =
      std::clamp<std::int64_t>(size / std::max<std::int64_t>(grain, 1), 1, thread_count());
  const auto start = [&](std::int64_t task) {
    return size / count * task + std::min(task, size % count);
  };
  parallel_tasks(static_cast<int>(count), [&](int task) { body(start(task), start(task + 1)); });
}

}  // namespace emmex
