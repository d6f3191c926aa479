#pragma once

#include <functional>
#include <memory>

#include "distributed/job/job.h"
#include "engine/outside.h"

namespace emmex::distributed {

/// A share in the engine's turn for a transfer. Dropped unkept, it gives the job's failure to
/// whoever waits for that transfer.
class CompletionToken {
 public:
  CompletionToken(std::shared_ptr<engine::AsyncTask> task, const Job& job)
      : task_(std::move(task)), job_(&job) {}
  /// Each copy must be kept.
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

/// Makes the transfers of one key start in the order of their submission.
engine::Region new_sequence();
/// Waits for its transfers, and raises the error of the last.
void wait_for(const engine::Region& sequence);

/// Calls `start` when the arrays are ready. If one carries an error, the job fails instead, since
/// the others would wait for it for ever.
void submit_transfer(Job& job, engine::Access access, engine::AsyncStart start);

}  // namespace emmex::distributed
