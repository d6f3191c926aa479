#include "engine/engine.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/fork.h"
#include "base/system.h"
#include "emmex/runtime.h"

namespace emmex::engine {

struct Failure {
  std::exception_ptr error;
  std::string message;
  bool was_raised = false;
};

struct Task {
  std::uint64_t id = 0;
  Access access;
  Work work;
  std::size_t bytes = 0;
  /// Whether the thread that submitted it is waiting to run it.
  bool is_awaited = false;
  int blockers = 0;
  std::vector<Task*> dependents;
};

namespace {

constexpr std::size_t kMaxPendingTasks = 1024;
constexpr std::size_t kMaxPendingBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxUnraisedFailures = 64;

using Lock = std::unique_lock<std::mutex>;

void make_writable(const Access& access) {
  for (const Region& region : access.writes) {
    Buffer& buffer = *region.buffer;
    if (!buffer.is_lazy()) continue;
    buffer.make_writable(!region.is_whole() ||
                         std::ranges::count(access.reads, region.buffer, &Region::buffer) > 0);
  }
}

// Large tasks run one at a time, oldest first, each on the whole thread pool.
class Engine {
 public:
  void submit(Access access, Work work, Cost cost) {
    Lock lock(mutex_);
    help_until(lock, [&] { return has_room(); });
    if (cost == Cost::kLarge || !pending_.empty()) start_worker();
    Task& task = enter(std::move(access), std::move(work));
    if (task.blockers > 0) return;
    if (cost == Cost::kSmall) {
      run(lock, task);
    } else {
      make_ready(task);
    }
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
    const auto failures = std::exchange(failures_, {});
    std::exception_ptr first;
    for (const auto& failure : failures) {
      if (!std::exchange(failure->was_raised, true) && !first) first = failure->error;
    }
    if (first) std::rethrow_exception(first);
  }

  // The child then inherits finished arrays, and no lock that some task held.
  void drain_for_fork() {
    Lock lock(mutex_);
    help_until(lock, [&] { return !is_forking_; });
    is_forking_ = true;
    help_until(lock, [&] { return pending_.empty(); });
    lock.release();
  }

  void resume_after_fork() {
    is_forking_ = false;
    progress_.notify_all();
    mutex_.unlock();
  }

  Engine* successor_in_child() {
    auto* const successor = new Engine;
    successor->failures_ = std::move(failures_);
    return successor;
  }

  // Other libraries' static objects are about to go. Later waits run their work themselves.
  void stop_worker() {
    Lock lock(mutex_);
    is_exiting_ = true;
    progress_.wait(lock, [&] { return !is_busy_; });
  }

 private:
  bool has_room() const {
    return !is_forking_ && pending_.size() < kMaxPendingTasks &&
           (pending_bytes_ < kMaxPendingBytes || pending_.size() < 2);
  }

  static void depend(Task& task, Task* earlier) {
    if (earlier == nullptr || earlier == &task) return;
    if (!earlier->dependents.empty() && earlier->dependents.back() == &task) return;
    earlier->dependents.push_back(&task);
    ++task.blockers;
  }

  Task& enter(Access access, Work work) {
    Task& task = pending_[next_id_];
    task.id = next_id_++;
    task.access = std::move(access);
    task.work = std::move(work);
    for (const Region& region : task.access.reads) {
      Buffer::Schedule& schedule = region.buffer->schedule();
      depend(task, schedule.writer);
      schedule.readers.push_back(&task);
      task.bytes += std::min(region.size_bytes, kMaxPendingBytes);
    }
    for (const Region& region : task.access.writes) {
      Buffer::Schedule& schedule = region.buffer->schedule();
      depend(task, schedule.writer);
      for (Task* reader : schedule.readers) depend(task, reader);
      schedule.readers.clear();
      schedule.writer = &task;
    }
    pending_bytes_ += task.bytes;
    return task;
  }

  void make_ready(Task& task) {
    if (task.is_awaited) return;
    ready_.insert(task.id);
    if (!is_busy_) work_arrived_.notify_one();
  }

  static std::shared_ptr<Failure> inherited_failure(const Task& task) {
    for (const Region& region : task.access.reads) {
      const std::shared_ptr<Failure>& failure = region.buffer->schedule().failure;
      if (failure != nullptr && !failure->was_raised) return failure;
    }
    return nullptr;
  }

  [[noreturn]] void raise(Failure& failure) {
    failure.was_raised = true;
    // The same error of a result that nobody holds any more would tell nothing new.
    std::erase_if(failures_, [&](const auto& other) {
      return other.use_count() == 1 && other->message == failure.message;
    });
    std::rethrow_exception(failure.error);
  }

  std::shared_ptr<Failure> run(Lock& lock, Task& task) {
    std::shared_ptr<Failure> failure = inherited_failure(task);
    const bool is_skipped = failure != nullptr;
    lock.unlock();
    try {
      if (!is_skipped) {
        make_writable(task.access);
        task.work(task.access);
      }
    } catch (const std::exception& error) {
      failure = std::make_shared<Failure>(Failure{std::current_exception(), error.what()});
    } catch (...) {
      failure = std::make_shared<Failure>(Failure{std::current_exception()});
    }
    task.work = nullptr;
    lock.lock();
    if (failure != nullptr && !is_skipped) remember(failure);
    leave(task, failure);
    {
      // Buffers may die here, and what that sets off must not run under our lock.
      auto finished = pending_.extract(task.id);
      progress_.notify_all();
      lock.unlock();
    }
    lock.lock();
    return failure;
  }

  void remember(const std::shared_ptr<Failure>& failure) {
    std::erase_if(failures_, [](const auto& earlier) { return earlier->was_raised; });
    if (failures_.size() < kMaxUnraisedFailures) failures_.push_back(failure);
  }

  void leave(Task& task, const std::shared_ptr<Failure>& failure) {
    for (const Region& region : task.access.reads) {
      std::erase(region.buffer->schedule().readers, &task);
    }
    for (const Region& region : task.access.writes) {
      Buffer::Schedule& schedule = region.buffer->schedule();
      if (schedule.writer == &task) schedule.writer = nullptr;
      if (failure != nullptr || region.is_whole()) {
        schedule.failure = failure;
      }
      ++schedule.version;
    }
    for (Task* dependent : task.dependents) {
      if (--dependent->blockers == 0) make_ready(*dependent);
    }
    pending_bytes_ -= task.bytes;
  }

  bool can_start() const { return !is_busy_ && !ready_.empty(); }

  void run_oldest_ready(Lock& lock) {
    is_busy_ = true;
    run(lock, pending_.at(ready_.extract(ready_.begin()).value()));
    is_busy_ = false;
    progress_.notify_all();
  }

  // A thread that has to wait runs ready work itself, which saves two hand-overs.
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

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable progress_;
  std::map<std::uint64_t, Task> pending_;
  std::set<std::uint64_t> ready_;
  std::deque<std::shared_ptr<Failure>> failures_;
  std::uint64_t next_id_ = 0;
  std::size_t pending_bytes_ = 0;
  bool has_worker_ = false;
  bool is_busy_ = false;
  bool is_forking_ = false;
  bool is_exiting_ = false;
};

// Never destroyed, since its worker outlives main().
Engine*& engine() {
  static Engine* instance = [] {
    on_fork({.before = [] { engine()->drain_for_fork(); },
             .in_parent = [] { engine()->resume_after_fork(); },
             .in_child = [] { engine() = engine()->successor_in_child(); }});
    return new Engine;
  }();
  return instance;
}

void Engine::start_worker() {
  if (has_worker_) return;
  if (std::atexit([] { engine()->stop_worker(); }) != 0) fail("out of memory");
  std::thread([this] {
    block_signals_on_this_thread();
    for (Lock lock(mutex_);;) {
      work_arrived_.wait(lock, [&] { return can_start() && !is_exiting_; });
      run_oldest_ready(lock);
    }
  }).detach();
  has_worker_ = true;
}

}  // namespace

void submit(Access access, Work work, Cost cost) {
  engine()->submit(std::move(access), std::move(work), cost);
}

void run_now(Access access, Work work) { engine()->run_now(std::move(access), std::move(work)); }

}  // namespace emmex::engine

void emmex::wait_all() { engine::engine()->wait_all(); }
