#include "engine/engine.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/fork.h"
#include "base/profiler.h"
#include "base/system.h"
#include "emmex/runtime.h"
#include "engine/driver.h"
#include "engine/placement.h"
#include "engine/snapshot.h"

namespace emmex::engine {

struct Failure {
  std::exception_ptr error;
  std::string message;
  /// By thread, the number of the first task that was submitted after it was raised there.
  std::map<std::uint64_t, std::uint64_t> raised_before{};
};

struct Task {
  std::uint64_t id = 0;
  /// The thread that submitted it.
  std::uint64_t thread = 0;
  Access access;
  Work work;
  /// Instead of `work`, for an async task.
  AsyncStart start;
  bool is_async = false;
  std::shared_ptr<Failure> async_failure;
  std::size_t bytes = 0;
  /// Whether the thread that submitted it is waiting to run it.
  bool is_awaited = false;
  int blockers = 0;
  /// Each with the buffer that it waits for.
  std::vector<std::pair<Task*, const Buffer*>> dependents;
  std::set<const Buffer*> finished_writes;
};

namespace {

constexpr std::size_t kMaxPendingTasks = 1024;
constexpr std::size_t kMaxPendingBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxUnraisedFailures = 64;

// Other processes may be waiting for work that the limits keep out, so each stall doubles the
// limits.
constexpr std::chrono::seconds kLongestStall{1};
constexpr std::size_t kMaxAllowance = 1024;

std::atomic<bool> had_async_tasks = false;
thread_local Task* running_task = nullptr;

using Lock = std::unique_lock<std::mutex>;

// Unlike a std::thread::id, it is never given to a later thread.
std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> count = 0;
  thread_local const std::uint64_t number = count.fetch_add(1, std::memory_order_relaxed);
  return number;
}

// What failed work would have replaced must not show what its memory held before. A transfer
// refreshes an array, such as a weight, so one that has had a value keeps it.
void clear_results(const Task& task) noexcept {
  for (const Region& region : task.access.writes) {
    const auto is_overlapped = [&](const Region& read) { return read.overlaps(region); };
    if (task.finished_writes.contains(region.buffer.get()) ||
        std::ranges::any_of(task.access.reads, is_overlapped) ||
        (task.is_async && region.buffer->version() > 0))
      continue;
    try {
      region.buffer->clear(region.offset_bytes, region.size_bytes);
    } catch (const std::exception&) {
      continue;  // Its device has failed, or it is a lazy copy and so still holds its own value.
    }
  }
}

void make_writable(const Access& access) {
  for (const Region& region : access.writes) {
    Buffer& buffer = *region.buffer;
    if (!buffer.is_lazy()) continue;
    buffer.make_writable(!region.is_whole() ||
                         std::ranges::count(access.reads, region.buffer, &Region::buffer) > 0);
  }
}

// Only host buffers can be released early, since device work finishes later.
void run_work(Task& task) {
  const bool has_plain_buffers = is_plain(task.access);
  running_task = has_plain_buffers ? &task : nullptr;
  if (has_plain_buffers || task.access.places_itself) return task.work(task.access);
  run_on(nullptr, task.access, task.work);
}

std::shared_ptr<Failure> failure_saying(const std::string& message) {
  return std::make_shared<Failure>(Failure{std::make_exception_ptr(Error(message)), message});
}

template <class T>
void ensure_capacity(std::vector<T>& list, std::size_t count) {
  if (list.capacity() < count) list.reserve(2 * count);
}

void start_thread(std::function<void()> body) {
  try {
    std::thread(std::move(body)).detach();
  } catch (const std::system_error& error) {
    fail("cannot start a thread: {}", error.code().message());
  }
}

// Large tasks run one at a time, oldest first, each on the whole thread pool. Once a task has been
// accepted, finishing it needs no more memory.
class Engine {
 public:
  Engine() { failures_.reserve(kMaxUnraisedFailures); }

  void submit(Access access, Work work, Cost cost) {
    Lock lock(mutex_);
    wait_for_capacity(lock);
    if (cost == Cost::kLarge || !pending_.empty()) start_worker();
    Task& task = enter(std::move(access), std::move(work));
    if (task.blockers > 0) return;
    if (cost == Cost::kSmall) {
      run(lock, task);
    } else {
      make_ready(task);
    }
  }

  void submit_async(Access access, AsyncStart start) {
    Lock lock(mutex_);
    wait_for_capacity(lock);
    start_worker();
    start_starter();
    Task& task = enter(std::move(access), nullptr);
    task.start = std::move(start);
    task.is_async = true;
    if (task.blockers == 0) make_ready(task);
  }

  std::optional<std::string> error_of(const Task& task) {
    const Lock lock(mutex_);
    return task.async_failure ? std::optional(task.async_failure->message) : std::nullopt;
  }

  void fail_async(Task& task, const std::string& message) {
    const Lock lock(mutex_);
    if (task.async_failure != nullptr) return;
    task.async_failure = failure_saying(message);
    remember(task.async_failure);
  }

  void finish_async(Task& task) {
    Lock lock(mutex_);
    if (!pending_.contains(task.id)) return;  // It was the parent process's.
    --async_count_;
    if (task.async_failure != nullptr) clear_results(task);
    retire(lock, task, task.async_failure);
  }

  void finish_write(Task& task, const Region& region) {
    const auto count_in = [&](const std::vector<Region>& regions) {
      return std::ranges::count(regions, region.buffer, &Region::buffer);
    };
    if (count_in(task.access.reads) + count_in(task.access.writes) > 1) return;
    const Lock lock(mutex_);
    task.finished_writes.insert(region.buffer.get());
    note_written(task, region, nullptr);
    std::erase_if(task.dependents, [&](const auto& edge) {
      if (edge.second == region.buffer.get()) unblock(*edge.first);
      return edge.second == region.buffer.get();
    });
    progress_.notify_all();
  }

  void run_now(Access access, Work work) {
    Lock lock(mutex_);
    help_until(lock, [&] { return !is_forking_; });
    Task& task = enter(std::move(access), std::move(work));
    task.is_awaited = true;
    help_until(lock, [&] { return task.blockers == 0; });
    if (const auto failure = run(lock, task)) raise(*failure);
  }

  void wait_all() {
    Lock lock(mutex_);
    const std::uint64_t end = next_id_;
    help_until(lock, [&] { return pending_.empty() || pending_.begin()->first >= end; });
    forget_raised_failures();
    if (failures_.empty()) return;
    // The others are still raised by their own results.
    const std::shared_ptr<Failure> first = failures_.front();
    failures_.clear();
    raise(*first);
  }

  // The child then inherits finished arrays, and no lock that some task held. An async task may
  // need the thread that forks, or its language's lock, so neither it nor what follows it is waited
  // for.
  void drain_for_fork() {
    Lock lock(mutex_);
    is_forking_ = true;
    const auto can_run = [](const auto& entry) {
      return entry.second.blockers == 0 && !entry.second.is_async;
    };
    help_until(lock, [&] { return std::ranges::none_of(pending_, can_run); });
    lock.release();
  }

  void resume_after_fork() {
    is_forking_ = false;
    progress_.notify_all();
    mutex_.unlock();
  }

  Engine* successor_in_child() {
    auto* const successor = new Engine;
    successor->predecessor_ = this;
    successor->next_id_ = next_id_;
    successor->failures_.swap(failures_);
    for (const auto& [id, task] : pending_) {
      for (const Region& region : task.access.reads) region.buffer->schedule().readers.clear();
      for (const Region& region : task.access.writes) {
        // Memory that has been exposed may be shared with the parent.
        if (region.buffer->is_plain() && !region.buffer->is_exposed() &&
            region.buffer->version() == 0)
          region.buffer->clear(region.offset_bytes, region.size_bytes);
        region.buffer->schedule().writer = nullptr;
        region.buffer->schedule().failure = failure_saying(
            "when the process forked, this array still waited for another process or a callback");
      }
    }
    return successor;
  }

  // Other libraries' static objects are about to go. Later waits run their work themselves.
  void stop_worker() {
    Lock lock(mutex_);
    is_exiting_ = true;
    progress_.wait(lock, [&] { return !is_busy_; });
  }

 private:
  bool has_capacity() const {
    return !is_forking_ && pending_.size() < allowance_ * kMaxPendingTasks &&
           (pending_bytes_ < allowance_ * kMaxPendingBytes || pending_.size() < 2);
  }

  void wait_for_capacity(Lock& lock) {
    if (pending_.empty()) allowance_ = 1;
    while (!has_capacity()) {
      if (can_start()) {
        run_oldest_ready(lock);
      } else if (progress_.wait_for(lock, kLongestStall) == std::cv_status::timeout &&
                 async_count_ > 0 && !is_busy_) {
        allowance_ = std::min(2 * allowance_, kMaxAllowance);
      }
    }
    if (can_start()) work_arrived_.notify_one();
  }

  static void depend(Task& task, Task* earlier, const Region& region) {
    if (earlier == nullptr || earlier == &task) return;
    earlier->dependents.emplace_back(&task, region.buffer.get());
    ++task.blockers;
  }

  Task& enter(Access access, Work work) {
    ensure_capacity(ready_, pending_.size() + 1);
    ensure_capacity(startable_, pending_.size() + 1);
    Task& task = pending_[next_id_];
    task.id = next_id_++;
    task.thread = thread_number();
    task.access = std::move(access);
    task.work = std::move(work);
    try {
      queue_behind_others(task);
    } catch (const std::bad_alloc&) {
      withdraw(task);
      throw;
    }
    for (const Region& region : task.access.writes) {
      region.buffer->schedule().readers.clear();
      region.buffer->schedule().writer = &task;
    }
    pending_bytes_ += task.bytes;
    return task;
  }

  static void queue_behind_others(Task& task) {
    for (const Region& region : task.access.reads) {
      Buffer::Schedule& schedule = region.buffer->schedule();
      depend(task, schedule.writer, region);
      schedule.readers.push_back(&task);
      task.bytes += std::min(region.size_bytes, kMaxPendingBytes);
    }
    for (const Region& region : task.access.writes) {
      Buffer::Schedule& schedule = region.buffer->schedule();
      depend(task, schedule.writer, region);
      for (Task* reader : schedule.readers) depend(task, reader, region);
    }
  }

  void withdraw(Task& task) {
    for (const Region& region : task.access.reads)
      std::erase(region.buffer->schedule().readers, &task);
    for (auto& [id, other] : pending_)
      std::erase_if(other.dependents, [&](const auto& edge) { return edge.first == &task; });
    const std::uint64_t id = task.id;
    pending_.erase(id);
  }

  void make_ready(Task& task) {
    if (task.is_awaited) return;
    if (task.is_async) {
      task.async_failure = inherited_failure(task);
      ++async_count_;
      startable_.push_back(&task);
      async_task_arrived_.notify_one();
      return;
    }
    ready_.push_back(task.id);
    std::ranges::push_heap(ready_, std::greater());
    if (!is_busy_) work_arrived_.notify_one();
  }

  static std::shared_ptr<Failure> inherited_failure(const Task& task) {
    for (const Region& region : task.access.reads) {
      const std::shared_ptr<Failure>& failure = region.buffer->schedule().failure;
      if (failure == nullptr) continue;
      const auto raised = failure->raised_before.find(task.thread);
      if (raised == failure->raised_before.end() || task.id < raised->second) return failure;
    }
    return nullptr;
  }

  [[noreturn]] void raise(Failure& failure) {
    failure.raised_before.try_emplace(thread_number(), next_id_);
    // The same error of a result that nobody holds any more would tell nothing new.
    std::erase_if(failures_, [&](const auto& other) {
      return other.use_count() == 1 && other->message == failure.message;
    });
    std::rethrow_exception(failure.error);
  }

  std::shared_ptr<Failure> current_failure(const char* message) const {
    try {
      return std::make_shared<Failure>(Failure{std::current_exception(), message});
    } catch (const std::bad_alloc&) {
      return out_of_memory_;
    }
  }

  std::shared_ptr<Failure> run(Lock& lock, Task& task) {
    std::shared_ptr<Failure> failure = inherited_failure(task);
    const bool is_skipped = failure != nullptr;
    lock.unlock();
    try {
      if (!is_skipped) {
        make_writable(task.access);
        run_work(task);
      }
    } catch (const std::exception& error) {
      failure = current_failure(error.what());
    } catch (...) {
      failure = current_failure("");
    }
    running_task = nullptr;
    task.work = nullptr;
    if (failure != nullptr) clear_results(task);
    lock.lock();
    if (failure != nullptr && !is_skipped) remember(failure);
    retire(lock, task, failure);
    lock.lock();
    return failure;
  }

  // Ends unlocked: buffers may die here, and what that sets off must not run under our lock.
  void retire(Lock& lock, Task& task, const std::shared_ptr<Failure>& failure) {
    leave(task, failure);
    const auto finished = pending_.extract(task.id);
    progress_.notify_all();
    lock.unlock();
  }

  static void start_async(Task& task) {
    const auto async_task = std::make_shared<AsyncTask>(task);
    try {
      make_writable(task.access);
      wait_for_devices(task.access);
      std::exchange(task.start, nullptr)(async_task);
    } catch (const std::exception& error) {
      async_task->fail(error.what());
    }
  }

  void forget_raised_failures() {
    std::erase_if(failures_, [](const auto& failure) { return !failure->raised_before.empty(); });
  }

  void remember(const std::shared_ptr<Failure>& failure) {
    forget_raised_failures();
    failure->raised_before.clear();
    if (failures_.size() < kMaxUnraisedFailures) failures_.push_back(failure);
  }

  void leave(Task& task, const std::shared_ptr<Failure>& failure) {
    for (const Region& region : task.access.reads) {
      std::erase(region.buffer->schedule().readers, &task);
    }
    for (const Region& region : task.access.writes) {
      if (!task.finished_writes.contains(region.buffer.get())) note_written(task, region, failure);
    }
    for (const auto& [dependent, buffer] : task.dependents) unblock(*dependent);
    pending_bytes_ -= task.bytes;
  }

  static void note_written(const Task& task, const Region& region,
                           const std::shared_ptr<Failure>& failure) {
    Buffer::Schedule& schedule = region.buffer->schedule();
    if (schedule.writer == &task) schedule.writer = nullptr;
    if (failure != nullptr || region.is_whole()) schedule.failure = failure;
    ++schedule.version;
  }

  void unblock(Task& task) {
    if (--task.blockers == 0) make_ready(task);
  }

  bool can_start() const { return !is_busy_ && !ready_.empty(); }

  void run_oldest_ready(Lock& lock) {
    is_busy_ = true;
    std::ranges::pop_heap(ready_, std::greater());
    Task& oldest = pending_.at(ready_.back());
    ready_.pop_back();
    run(lock, oldest);
    is_busy_ = false;
    progress_.notify_all();
  }

  // A thread that has to wait runs ready work itself, which saves two thread switches.
  template <class Done>
  void help_until(Lock& lock, Done done) {
    while (!done()) {
      if (can_start()) {
        run_oldest_ready(lock);
      } else {
        progress_.wait(lock);
      }
    }
    if (can_start()) work_arrived_.notify_one();
  }

  void start_worker();
  void start_starter();

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable async_task_arrived_;
  std::condition_variable progress_;
  std::map<std::uint64_t, Task> pending_;
  // A heap with the oldest on top.
  std::vector<std::uint64_t> ready_;
  std::vector<Task*> startable_;
  std::vector<std::shared_ptr<Failure>> failures_;
  const std::shared_ptr<Failure> out_of_memory_ = failure_saying("out of memory");
  std::uint64_t next_id_ = 0;
  std::size_t pending_bytes_ = 0;
  std::size_t async_count_ = 0;
  std::size_t allowance_ = 1;
  bool has_worker_ = false;
  bool has_starter_ = false;
  bool is_busy_ = false;
  bool is_forking_ = false;
  // A parent's engine can't be destroyed without its thread. This shows that it is no leak.
  [[maybe_unused]] const Engine* predecessor_ = nullptr;
  bool is_exiting_ = false;
};

// Never destroyed, since its worker outlives main().
Engine*& engine() {
  static Engine* instance = [] {
    auto* const first = new Engine;
    on_fork({.before = [] { engine()->drain_for_fork(); },
             .in_parent = [] { engine()->resume_after_fork(); },
             .in_child = [] { engine() = engine()->successor_in_child(); }});
    return first;
  }();
  return instance;
}

void Engine::start_worker() {
  if (has_worker_) return;
  if (std::atexit([] { engine()->stop_worker(); }) != 0) fail("out of memory");
  start_thread([this] {
    block_signals_on_this_thread();
    for (Lock lock(mutex_);;) {
      work_arrived_.wait(lock, [&] { return can_start() && !is_exiting_; });
      follow_denormal_mode();
      run_oldest_ready(lock);
    }
  });
  has_worker_ = true;
}

void Engine::start_starter() {
  if (has_starter_) return;
  start_thread([this] {
    block_signals_on_this_thread();
    for (Lock lock(mutex_);; lock.lock()) {
      async_task_arrived_.wait(lock, [&] { return !startable_.empty(); });
      Task& task = *startable_.front();
      startable_.erase(startable_.begin());
      lock.unlock();
      start_async(task);
    }
  });
  has_starter_ = true;
  had_async_tasks = true;
}

// Inside a composite operator, counts the time of the work in place of that of handing it over,
// which may include waits for other work.
template <class Start>
void hand_over(Work work, Start start) {
  using Composite = profiler::CompositeOperator;
  const auto* const current = Composite::current();
  if (current == nullptr) return start(std::move(work));
  const std::int64_t begin_ns = profiler::now_ns();
  start([tally = *current, work = std::move(work)](const Access& access) {
    const std::int64_t work_begin_ns = profiler::now_ns();
    work(access);
    Composite::add_time(*tally, profiler::now_ns() - work_begin_ns);
  });
  Composite::add_time(**current, begin_ns - profiler::now_ns());
}

}  // namespace

AsyncTask::~AsyncTask() { engine()->finish_async(task_); }
std::optional<std::string> AsyncTask::error() const { return engine()->error_of(task_); }
void AsyncTask::fail(const std::string& message) { engine()->fail_async(task_, message); }

void submit_async(Access access, AsyncStart start) {
  for (const auto* regions : {&access.reads, &access.writes}) {
    for (const Region& region : *regions)
      expect(region.buffer->device() == nullptr, "an async task has buffers of the host");
  }
  copy_for_snapshots(access.writes);
  engine()->submit_async(std::move(access), std::move(start));
}

bool has_async_tasks() { return had_async_tasks.load(std::memory_order_relaxed); }

void finish_write(std::size_t index) {
  if (running_task == nullptr) return;
  engine()->finish_write(*running_task, running_task->access.writes.at(index));
}

void submit(Access access, Work work, Cost cost) {
  copy_for_snapshots(access.writes);
  hand_over(std::move(work),
            [&](Work own) { engine()->submit(std::move(access), std::move(own), cost); });
}

void run_now(Access access, Work work) {
  copy_for_snapshots(access.writes);
  hand_over(std::move(work),
            [&](Work own) { engine()->run_now(std::move(access), std::move(own)); });
}

void wait_then(Access access, Work work) {
  access.places_itself = true;
  run_now(std::move(access), [&](const Access& given) {
    wait_for_devices(given);
    if (work) work(given);
  });
}

}  // namespace emmex::engine

void emmex::wait_all() {
  engine::engine()->wait_all();
  engine::synchronize_devices();
}
