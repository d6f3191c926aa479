#include "distributed/membership.h"

#include "base/shared_memory.h"
#include "base/terminal.h"
#include "distributed/job/token.h"
#include "distributed/server.h"
#include "emmex/runtime.h"
#include "emmex/sparse.h"

namespace emmex::distributed {
namespace {

constexpr int kLastReservedCommand = 4;

std::atomic<Membership*> current = nullptr;

}  // namespace

Membership::Membership(JobSettings settings)
    : settings_(std::move(settings)), process_(process_id()) {
  settings_.token = job_token(job_variables());
  if (settings_.role == Role::kScheduler) return;
  job_ = &Job::join(settings_);
  if (settings_.role == Role::kWorker) {
    collectives_ = std::make_unique<Collectives>(*job_);
    if (settings_.servers > 0) client_ = std::make_unique<Client>(*job_);
  }
  at_exit([](int status) { current.load()->leave(status); });
}

Membership& Membership::of_process() {
  static Membership* const instance = current = new Membership(settings_from(job_variables()));
  return *instance;
}

void Membership::end() {
  if (Membership* const instance = current) instance->leave(0);
}

void Membership::configure(const Variables& variables) {
  if (current != nullptr) fail("KVStore: the job's variables can't change once it has begun");
  override_variables(variables);
}

int Membership::rank() const {
  if (job_ == nullptr) return 0;
  return job_->node() - (settings_.role == Role::kServer ? settings_.workers : 0);
}

Job& Membership::job() const {
  if (job_ == nullptr) fail("KVStore: this is not for the scheduler to do");
  if (process_ != process_id()) fail("KVStore: a forked child can't use a distributed store");
  return *job_;
}

void Membership::check_working() const {
  if (settings_.role != Role::kWorker) fail("KVStore: only a worker can do this");
  if (has_left_) fail("KVStore: this worker has left its job");
  job().check();
}

std::unique_ptr<StoredValue> Membership::new_value(const Key& key, const NDArray& first,
                                                   int number) {
  check_working();
  const std::scoped_lock lock(keys_mutex_);
  if (served_keys_.contains(key))
    fail("KVStore: another store has initialized {}, and the servers have one set", name_of(key));
  const std::string step = text("initializes {} as {} {} in {} storage", name_of(key),
                                first.dtype(), first.shape(), emmex::name_of(storage_of(first)));
  collectives_->agree(step);
  const Channel channel = {next_channel_++, name_of(key)};
  if (client_ == nullptr) return shared_value(key, first, *collectives_, channel);
  auto value = served_value(key, first, {*client_, channel, number, rank() == 0});
  // No worker may push before the server has the first value.
  collectives_->agree(text("has initialized {}", name_of(key)));
  served_keys_.insert(key);
  return value;
}

void Membership::barrier(bool flushes) {
  check_working();
  if (flushes) {
    wait_all();
    client_->ask_all({{.type = MessageType::kFlush}});
  }
  collectives_->agree("waits at a barrier");
}

void Membership::send_command(int command, const std::string& body) {
  check_working();
  if (client_ == nullptr && command == 0) {
    fail(
        "KVStore: this job has no servers to run an optimizer; set MXNET_UPDATE_ON_KVSTORE=0, so "
        "that the workers do");
  }
  if (client_ == nullptr) fail("KVStore: this job has no servers to take command {}", command);
  if (command > kMultiPrecisionCommand && command <= kLastReservedCommand) {
    fail(
        "KVStore: command {} is reserved; the servers learn of the mode, the compression and the "
        "end by themselves",
        command);
  }
  client_->ask_all({{.type = MessageType::kCommand, .subject = command}, body});
}

void Membership::leave(int exit_status) {
  if (job_ == nullptr || process_ != process_id() || has_left_.exchange(true)) return;
  const std::string& name = job_->name_of(job_->node());
  if (exit_status != 0) job_->fail(text("{} has exited with status {}", name, exit_status));
  if (settings_.role == Role::kServer) return;
  try {
    wait_all();
  } catch (const std::exception& error) {
    if (exit_status == 0) warn(text("at exit: {}", error.what()));
  }
  try {
    if (client_ != nullptr) client_->ask_all({{.type = MessageType::kGoodbye}});
  } catch (const std::exception& error) {
    job_->fail(text("{}: {}", name, error.what()));
  }
  job_->leave(waits_at_exit_);
}

}  // namespace emmex::distributed
