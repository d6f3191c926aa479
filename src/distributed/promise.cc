#include "distributed/promise.h"

#include "base/error.h"

namespace emmex::distributed {

Promise::~Promise() {
  if (turn_ != nullptr) turn_->fail(job_->failure().value_or("KVStore: a transfer was broken off"));
}

void Promise::refuse(const std::string& reason) { std::exchange(turn_, nullptr)->fail(reason); }

engine::Region new_sequence() { return engine::Region::allocate(1, cpu()); }

void wait_for(const engine::Region& sequence) {
  engine::run_now({{sequence}, {}}, [](const engine::Access&) {});
}

void submit_transfer(Job& job, engine::Access access, engine::Start start) {
  job.check();
  engine::submit_outside(std::move(access), [&job, start = std::move(start)](const auto& turn) {
    const std::optional<std::string> error = turn->error();
    if (!error) return start(turn);
    job.fail(text("{} failed to compute what it sends: {}", job.name_of(job.node()), *error));
  });
}

}  // namespace emmex::distributed
