#pragma once

#include <functional>
#include <memory>

#include "distributed/job/job.h"
#include "engine/outside.h"

namespace emmex::distributed {

/// A share in the engine's turn for a transfer. Dropped unkept, it gives the job's failure to
/// whoever waits for that transfer.
class Promise {
 public:
  Promise(std::shared_ptr<engine::Turn> turn, const Job& job)
      : turn_(std::move(turn)), job_(&job) {}
  /// Each copy must be kept.
  Promise(const Promise&) = default;
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&&) = delete;
  ~Promise();

  void keep() { turn_.reset(); }
  void refuse(const std::string& reason);

 private:
  std::shared_ptr<engine::Turn> turn_;
  const Job* job_;
};

/// Makes the transfers of one key start in the order of their submission.
engine::Region new_sequence();
/// Waits for its transfers, and raises the error of the last.
void wait_for(const engine::Region& sequence);

/// Calls `start` when the arrays are ready. If one carries an error, the job fails instead, since
/// the others would wait for it for ever.
void submit_transfer(Job& job, engine::Access access, engine::Start start);

}  // namespace emmex::distributed
