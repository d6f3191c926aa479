#pragma once

// Network transfers as async tasks of the engine, and the queue that takes them to their threads.

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/descriptor.h"
#include "distributed/job/job.h"
#include "engine/engine.h"

namespace emmex::distributed {

/// Completes an async transfer. If destroyed first, the transfer fails with the job's error.
class CompletionToken {
 public:
  CompletionToken(std::shared_ptr<engine::AsyncTask> task, const Job& job)
      : task_(std::move(task)), job_(&job) {}
  /// The transfer ends once every copy has been completed.
  CompletionToken(const CompletionToken&) = default;
  CompletionToken(CompletionToken&&) noexcept = default;
  CompletionToken& operator=(CompletionToken&&) = delete;
  ~CompletionToken();

  void complete() { task_.reset(); }
  void fail(const std::string& reason);

 private:
  std::shared_ptr<engine::AsyncTask> task_;
  const Job* job_;
};

/// A dummy buffer that makes the transfers of one key start in the order of their submission.
engine::Region new_sequence();
/// Waits for a sequence's transfers, and raises the error of the last.
void wait_for(const engine::Region& sequence);

/// Calls `start` when the arrays are ready. If one carries an error, the job fails instead, since
/// the others would wait for it for ever.
void submit_transfer(Job& job, engine::Access access, engine::AsyncStart start);

/// A blocking queue: items of a higher priority first, and else in order.
template <class T>
class Mailbox {
 public:
  /// A closed mailbox drops the item.
  void put(T item, int priority = 0) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) items_.emplace(priority, std::move(item));
    changed_.notify_one();
  }

  /// Returns none once it is closed, or after the limit.
  std::optional<T> take(std::optional<Seconds> limit = {}) {
    std::unique_lock lock(mutex_);
    const auto can_take = [&] { return is_closed_ || !items_.empty(); };
    if (!limit) changed_.wait(lock, can_take);
    if (limit > Seconds(0)) changed_.wait_for(lock, *limit, can_take);
    if (items_.empty()) return std::nullopt;
    return std::move(items_.extract(items_.begin()).mapped());
  }

  void close() {
    decltype(items_) dropped;
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    dropped.swap(items_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<int, T, std::greater<>> items_;
  bool is_closed_ = false;
};

}  // namespace emmex::distributed
