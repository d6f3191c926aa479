// The public KVStore: checks keys and shapes, and passes pushes and pulls to each key's
// StoredValue.

#include "emmex/kvstore.h"

#include <algorithm>
#include <cctype>

#include "array/sharing.h"
#include "array/state.h"
#include "distributed/across_gpus.h"
#include "distributed/compression.h"
#include "distributed/membership.h"
#include "distributed/server.h"
#include "emmex/sparse.h"
#include "engine/driver.h"

namespace emmex {
namespace {

using distributed::Key;
using distributed::Membership;

struct Slot {
  Shape shape;
  DType dtype = DType::kFloat32;
  Storage storage = Storage::kDense;
  std::shared_ptr<distributed::StoredValue> value;
};

void check_same_kind(const Key& key, const Key& other) {
  if (key.index() == other.index()) return;
  fail("KVStore: {} can't be used beside {}; use integers or strings, not both",
       distributed::name_of(key), distributed::name_of(other));
}

void check_compressible(const Key& key, const Slot& slot, const NDArray& pushed) {
  if (slot.dtype == DType::kFloat32 && pushed.dtype() == DType::kFloat32 &&
      storage_of(pushed) == Storage::kDense) {
    return;
  }
  fail("KVStore: {} can't be compressed, as that is for dense float32", distributed::name_of(key));
}

bool is_pushed_once(const NDArray& array, const KVStore::Entries& values) {
  const auto overlaps = [&](const auto& entry) {
    return entry.second.state().region.overlaps(array.state().region);
  };
  return std::ranges::count_if(values, overlaps) == 1;
}

}  // namespace

struct KVStore::State {
  std::string type;
  bool is_asynchronous = false;
  bool uses_gpus = false;
  /// Null for a store of one process.
  Membership* membership = nullptr;

  std::mutex mutex;
  std::map<Key, Slot> slots;
  std::map<Key, int> numbers;
  Updater updater;
  std::optional<Compression> compression;

  Membership& distributed(const char* action) const {
    if (membership == nullptr) fail("KVStore: a '{}' store can't {}", type, action);
    return *membership;
  }

  Slot slot_for(const Key& key, const NDArray& given) {
    if (membership != nullptr) membership->check_working();
    const std::scoped_lock lock(mutex);
    if (!slots.empty()) check_same_kind(key, slots.begin()->first);
    const auto found = slots.find(key);
    if (found == slots.end()) fail("KVStore: {} is not initialized", distributed::name_of(key));
    if (given.shape() != found->second.shape) {
      fail("KVStore: {} holds shape {}, but the array is {}", distributed::name_of(key),
           found->second.shape, given.shape());
    }
    return found->second;
  }

  /// `targets` are those of a pull that follows.
  void push(const Entries& values, const Entries& targets, int priority) {
    distributed::Push blank = {.is_asynchronous = is_asynchronous, .priority = priority};
    {
      const std::scoped_lock lock(mutex);
      blank.updater = updater;
      blank.compression = compression;
    }
    std::map<Key, std::pair<Slot, distributed::Push>> pushes;
    for (const auto& [key, value] : values) {
      const Slot slot = slot_for(key, value);
      if (blank.compression) check_compressible(key, slot, value);
      pushes.try_emplace(key, slot, blank).first->second.second.addends.push_back(value.detach());
    }
    for (const auto& [key, target] : targets) {
      slot_for(key, target);
      const auto found = pushes.find(key);
      if (found == pushes.end()) continue;
      distributed::Push& push = found->second.second;
      if (is_same_memory(push.addends[0], target) && is_pushed_once(target, values))
        push.may_overwrite = true;
    }
    for (auto& [key, entry] : pushes) {
      auto& [slot, push] = entry;
      if (uses_gpus && (membership != nullptr || !push.compression))
        push.addends = distributed::summed_across_gpus(std::move(push.addends));
      if (membership != nullptr) {
        push.may_overwrite = push.may_overwrite && !distributed::is_on_gpu(push.addends[0]);
        for (NDArray& addend : push.addends) addend = distributed::on_host(addend);
      }
      push.stays_on_gpu = uses_gpus && !push.compression;
      slot.value->push(push);
    }
  }

  Updater current_updater() {
    const std::scoped_lock lock(mutex);
    return updater;
  }
};

KVStore::Role KVStore::role() { return distributed::role_from(distributed::job_variables()); }

KVStore::KVStore(std::string type) : state_(std::make_shared<State>()) {
  std::ranges::transform(type, type.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](std::string_view word) { return type.find(word) != std::string::npos; };
  state_->type = type;
  state_->uses_gpus = mentions("device") || mentions("nccl");
  if (type == "nccl") {
    try {
      engine::driver();
    } catch (const Error& error) {
      rethrow_at("KVStore type 'nccl'", error);
    }
    return;
  }
  if (!mentions("dist") && (mentions("local") || mentions("device"))) return;
  if (type != "dist" && !(type.starts_with("dist_") && (mentions("sync") || mentions("device")))) {
    fail(
        "there is no KVStore type '{}'; use 'local', 'device', 'nccl', 'dist_sync', "
        "'dist_device_sync' or 'dist_async'",
        type);
  }
  state_->is_asynchronous = mentions("async");
  state_->membership = &Membership::of_process();
  if (state_->is_asynchronous && server_count() == 0)
    fail("KVStore: '{}' needs servers, and this job has none", type);
}

const std::string& KVStore::type() const { return state_->type; }
int KVStore::rank() const { return state_->membership ? state_->membership->rank() : 0; }

int KVStore::worker_count() const {
  return state_->membership ? state_->membership->settings().workers : 1;
}

int KVStore::server_count() const {
  return state_->membership ? state_->membership->settings().servers : 0;
}

void KVStore::init(const Entries& values) const {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  std::set<Key> given;
  for (const auto& [key, value] : values) {
    check_same_kind(key, state.slots.empty() ? values[0].first : state.slots.begin()->first);
    if (!given.insert(key).second) fail("KVStore: {} is given twice", distributed::name_of(key));
    if (state.slots.contains(key))
      fail("KVStore: {} is initialized already", distributed::name_of(key));
    value.state();
  }
  for (const auto& [key, value] : values) {
    const int number = static_cast<int>(state.slots.size());
    state.slots[key] = {value.shape(), value.dtype(), storage_of(value),
                        state.membership ? state.membership->new_value(
                                               key, distributed::on_host(value.detach()), number)
                                         : distributed::local_value(key, value.detach())};
    state.numbers[key] = number;
  }
}

void KVStore::push(const Entries& values, int priority) const {
  state_->push(values, {}, priority);
}

void KVStore::pull(const Entries& targets, int priority) const {
  for (const auto& [key, target] : targets) state_->slot_for(key, target);
  std::map<Key, std::vector<NDArray>> copies;
  for (const auto& [key, target] : targets) copies[key].push_back(target.detach());
  for (const auto& [key, target] : targets) {
    const auto wanted = copies.extract(key);
    if (wanted.empty()) continue;
    const NDArray value = state_->slot_for(key, target).value->pull(priority);
    if (state_->uses_gpus && distributed::broadcast_across_gpus(value, wanted.mapped())) continue;
    for (const NDArray& copy : wanted.mapped()) value.copy_to(copy);
  }
}

void KVStore::push_pull(const Entries& values, const Entries& targets, int priority) const {
  state_->push(values, targets, priority);
  pull(targets, priority);
}

void KVStore::broadcast(const Entries& values, const Entries& targets, int priority) const {
  init(values);
  pull(targets, priority);
}

void KVStore::pull_rows(const Entries& targets, const std::vector<NDArray>& rows,
                        int priority) const {
  if (rows.size() != targets.size())
    fail("KVStore: {} arrays need as many lists of rows, not {}", targets.size(), rows.size());
  for (const auto& [key, target] : targets) {
    const Storage stored = state_->slot_for(key, target).storage;
    if (stored == Storage::kRowSparse && storage_of(target) == Storage::kRowSparse) continue;
    fail("KVStore: to pull rows of {}, it and the array must both be row_sparse",
         distributed::name_of(key));
  }
  for (std::size_t i = 0; const auto& [key, target] : targets) {
    const NDArray wanted = rows[i++].detach();
    const Slot slot = state_->slot_for(key, target);
    slot.value->pull_rows(wanted.view({wanted.size()}), priority).copy_to(target.detach());
  }
}

void KVStore::set_updater(Updater updater) const {
  if (updater && server_count() > 0 && state_->membership->settings().role == Role::kWorker)
    fail("KVStore: the servers of this job update the values, so a worker takes no updater");
  const std::scoped_lock lock(state_->mutex);
  state_->updater = std::move(updater);
}

void KVStore::set_compression(const Compression& compression) const {
  distributed::check(compression);
  const std::scoped_lock lock(state_->mutex);
  state_->compression = compression;
}

int KVStore::number_of(const Key& key) const {
  if (std::holds_alternative<int>(key)) return std::get<int>(key);
  const std::scoped_lock lock(state_->mutex);
  const auto found = state_->numbers.find(key);
  if (found == state_->numbers.end())
    fail("KVStore: {} is not initialized", distributed::name_of(key));
  return found->second;
}

void KVStore::barrier() const {
  if (state_->membership) state_->membership->barrier(state_->is_asynchronous);
}

void KVStore::set_barrier_before_exit(bool waits) const {
  if (state_->membership) state_->membership->set_barrier_before_exit(waits);
}

int KVStore::dead_node_count(int nodes, double silence_seconds) const {
  if (state_->membership == nullptr) return 0;
  if (nodes < 1 || !(silence_seconds >= 0))
    fail("KVStore: nodes count from 1 and seconds from 0, not {} and {}", nodes, silence_seconds);
  return state_->membership->job().dead_node_count(nodes, Seconds(silence_seconds));
}

void KVStore::send_command(int command, const std::string& body) const {
  state_->distributed("send commands, as it has no servers").send_command(command, body);
}

void KVStore::serve(const Controller& controller) const {
  const Membership& membership = state_->distributed("serve");
  if (membership.settings().role == Role::kScheduler)
    return distributed::Scheduler(membership.settings()).run();
  if (membership.settings().role == Role::kWorker)
    fail("KVStore: only a server or the scheduler serves, and DMLC_ROLE makes this a worker");
  const auto note_key = [&](const Key& key, int number) {
    const std::scoped_lock lock(state_->mutex);
    state_->numbers[key] = number;
  };
  distributed::serve(membership.job(),
                     {controller, [&] { return state_->current_updater(); }, note_key});
}

}  // namespace emmex
