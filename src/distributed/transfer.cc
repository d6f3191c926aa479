#include "distributed/transfer.h"

#include "base/error.h"

namespace emmex::distributed {

CompletionToken::~CompletionToken() {
  if (task_ != nullptr) task_->fail(job_->failure().value_or("KVStore: a transfer was broken off"));
}

void CompletionToken::fail(const std::string& reason) {
  std::exchange(task_, nullptr)->fail(reason);
}

engine::Region new_sequence() { return engine::Region::allocate(1, cpu()); }

void wait_for(const engine::Region& sequence) {
  engine::run_now({{sequence}, {}}, [](const engine::Access&) {});
}

void submit_transfer(Job& job, engine::Access access, engine::AsyncStart start) {
  job.check();
  engine::submit_async(std::move(access), [&job, start = std::move(start)](const auto& task) {
    const std::optional<std::string> error = task->error();
    if (!error) return start(task);
    job.fail(text("{} failed to compute what it sends: {}", job.name_of(job.node()), *error));
  });
}

}  // namespace emmex::distributed
