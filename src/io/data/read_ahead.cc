#include "io/data/read_ahead.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/fork.h"
#include "base/system.h"

namespace emmex::data {
namespace {

// How many forks lie between the first process and this one.
int& generation() {
  static int count = [] {
    on_fork({.in_child = [] { ++generation(); }});
    return 0;
  }();
  return count;
}

}  // namespace

struct ReadAhead::Run {
  void work(const ReadAhead& owner) {
    block_signals_on_this_thread();
    std::exception_ptr caught;
    try {
      while (std::optional<Batch> batch = owner.produce_()) {
        std::unique_lock lock(mutex);
        ready.push_back(*std::move(batch));
        changed.notify_all();
        changed.wait(lock, [&] { return is_stopped || std::ssize(ready) < owner.depth_; });
        if (is_stopped) break;
      }
    } catch (...) {
      caught = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    error = caught;
    is_over = true;
    changed.notify_all();
  }

  int born_in = generation();
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Batch> ready;
  std::exception_ptr error;
  bool is_over = false;
  bool is_stopped = false;
  std::thread thread;
};

ReadAhead::ReadAhead(std::function<std::optional<Batch>()> produce, std::int64_t depth)
    : produce_(std::move(produce)), depth_(depth) {
  if (depth < 0) fail("cannot read {} batches ahead", depth);
}

ReadAhead::~ReadAhead() {
  // A forked child has no thread to wait for, and the lock may be held for ever.
  if (run_ && run_->born_in != generation()) std::ignore = run_.release();
  stop();
}

void ReadAhead::require_same_process() const {
  if (!run_ || run_->born_in == generation()) return;
  fail("this iterator was reading ahead when the process forked; make a new one in the child");
}

std::optional<Batch> ReadAhead::next() {
  if (depth_ == 0) return produce_();
  require_same_process();
  if (!run_) {
    auto run = std::make_unique<Run>();
    run->thread = std::thread(&Run::work, run.get(), std::cref(*this));
    run_ = std::move(run);
  }
  std::unique_lock lock(run_->mutex);
  run_->changed.wait(lock, [&] { return run_->is_over || !run_->ready.empty(); });
  if (run_->ready.empty()) {
    const std::exception_ptr error = run_->error;
    lock.unlock();
    if (!error) return std::nullopt;
    stop();
    std::rethrow_exception(error);
  }
  Batch batch = std::move(run_->ready.front());
  run_->ready.pop_front();
  run_->changed.notify_all();
  return batch;
}

void ReadAhead::stop() {
  require_same_process();
  if (!run_) return;
  {
    const std::scoped_lock lock(run_->mutex);
    run_->is_stopped = true;
  }
  run_->changed.notify_all();
  run_->thread.join();
  run_.reset();
}

}  // namespace emmex::data
