// The C functions of the KVStore.

#include "emmex/c/shared/kvstore.h"

#include "base/parse.h"
#include "c_api/support/arguments.h"
#include "c_api/support/profiling.h"
#include "c_api/support/results.h"
#include "distributed/membership.h"
#include "emmex/sparse.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

KVStore& store_of(KVStoreHandle handle) { return object_of<KVStore>(handle); }

KVStore::Key key_of(int key) { return key; }
KVStore::Key key_of(const char* key) { return std::string(string_of(key, "keys")); }

template <class Key>
KVStore::Entries entries_of(uint32_t count, Key* keys, NDArrayHandle* values) {
  const std::vector<NDArray> arrays = arrays_of(values, count, "vals");
  KVStore::Entries entries;
  for (const auto key : list_of(keys, count, "keys"))
    entries.emplace_back(key_of(key), arrays[entries.size()]);
  return entries;
}

void pull(KVStoreHandle handle, KVStore::Entries targets, int priority, bool skips_sparse) {
  if (skips_sparse)
    std::erase_if(targets,
                  [](const auto& target) { return storage_of(target.second) != Storage::kDense; });
  store_of(handle).pull(targets, priority);
}

int tell_role(KVStore::Role role, int* result) {
  return guard([&] { not_null(result, "ret") = KVStore::role() == role ? 1 : 0; });
}

Compression compression_from(const Attrs& settings) {
  Compression compression = {.bits = 0};
  for (const auto& [name, value] : settings) {
    if (name == "threshold") {
      compression.threshold = static_cast<float>(parse_real(value));
    } else if (name != "type") {
      fail("gradient compression has no setting '{}'", name);
    } else if (value == "1bit" || value == "2bit") {
      compression.bits = value[0] - '0';
    }
  }
  if (compression.bits == 0) fail("gradient compression needs the type '1bit' or '2bit'");
  return compression;
}

}  // namespace

int MXKVStoreCreate(const char* type, KVStoreHandle* out) {
  return guard([&] {
    KVStoreHandle& result = not_null(out, "out");
    result = new KVStore(string_of(type, "type"));
  });
}

int MXKVStoreFree(KVStoreHandle handle) {
  return guard([&] { delete static_cast<KVStore*>(handle); });
}

int MXKVStoreGetType(KVStoreHandle handle, const char** type) {
  return guard([&] { not_null(type, "type") = store_of(handle).type().c_str(); });
}

int MXKVStoreInit(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals) {
  return guard([&] { store_of(handle).init(entries_of(num, keys, vals)); });
}

int MXKVStoreInitEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals) {
  return guard([&] { store_of(handle).init(entries_of(num, keys, vals)); });
}

int MXKVStorePush(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                  int priority) {
  return guard([&] { store_of(handle).push(entries_of(num, keys, vals), priority); });
}

int MXKVStorePushEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int priority) {
  return guard([&] { store_of(handle).push(entries_of(num, keys, vals), priority); });
}

int MXKVStorePull(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                  int priority) {
  return MXKVStorePullWithSparse(handle, num, keys, vals, priority, true);
}

int MXKVStorePullWithSparse(KVStoreHandle handle, uint32_t num, const int* keys,
                            NDArrayHandle* vals, int priority, bool ignore_sparse) {
  return guard([&] { pull(handle, entries_of(num, keys, vals), priority, ignore_sparse); });
}

int MXKVStorePullRowSparse(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                           NDArrayHandle const* row_ids, int priority) {
  return guard([&] {
    store_of(handle).pull_rows(entries_of(num, keys, vals), arrays_of(row_ids, num, "row_ids"),
                               priority);
  });
}

int MXKVStorePullEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int priority) {
  return MXKVStorePullWithSparseEx(handle, num, keys, vals, priority, true);
}

int MXKVStorePullWithSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                              NDArrayHandle* vals, int priority, bool ignore_sparse) {
  return guard([&] { pull(handle, entries_of(num, keys, vals), priority, ignore_sparse); });
}

int MXKVStorePullRowSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                             NDArrayHandle* vals, NDArrayHandle const* row_ids, int priority) {
  return guard([&] {
    store_of(handle).pull_rows(entries_of(num, keys, vals), arrays_of(row_ids, num, "row_ids"),
                               priority);
  });
}

int MXKVStorePushPull(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                      const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs, int priority) {
  return guard([&] {
    store_of(handle).push_pull(entries_of(vnum, vkeys, vals), entries_of(onum, okeys, outs),
                               priority);
  });
}

int MXKVStorePushPullEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                        const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                        int priority) {
  return guard([&] {
    store_of(handle).push_pull(entries_of(vnum, vkeys, vals), entries_of(onum, okeys, outs),
                               priority);
  });
}

int MXKVStoreBroadcast(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                       const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs, int priority) {
  return guard([&] {
    store_of(handle).broadcast(entries_of(vnum, vkeys, vals), entries_of(onum, okeys, outs),
                               priority);
  });
}

int MXKVStoreBroadcastEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                         const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                         int priority) {
  return guard([&] {
    store_of(handle).broadcast(entries_of(vnum, vkeys, vals), entries_of(onum, okeys, outs),
                               priority);
  });
}

int MXKVStoreSetUpdater(KVStoreHandle handle, MXKVStoreUpdater updater, void* updater_handle) {
  return MXKVStoreSetUpdaterEx(handle, updater, nullptr, updater_handle);
}

int MXKVStoreSetUpdaterEx(KVStoreHandle handle, MXKVStoreUpdater updater,
                          MXKVStoreStrUpdater str_updater, void* updater_handle) {
  return guard([&] {
    KVStore& store = store_of(handle);
    store.set_updater(
        [=, &store](const KVStore::Key& key, const NDArray& pushed, const NDArray& stored) {
          const auto* const name = std::get_if<std::string>(&key);
          if (name != nullptr && str_updater != nullptr) {
            str_updater(name->c_str(), lent_handle(pushed), lent_handle(stored), updater_handle);
          } else {
            not_null(updater, "updater")(store.number_of(key), lent_handle(pushed),
                                         lent_handle(stored), updater_handle);
          }
        });
  });
}

int MXKVStoreGetRank(KVStoreHandle handle, int* ret) {
  return guard([&] { not_null(ret, "ret") = store_of(handle).rank(); });
}

int MXKVStoreGetGroupSize(KVStoreHandle handle, int* ret) {
  return guard([&] { not_null(ret, "ret") = store_of(handle).worker_count(); });
}

int MXKVStoreGetNumDeadNode(KVStoreHandle handle, int node_id, int* number, int timeout_sec) {
  return guard(
      [&] { not_null(number, "number") = store_of(handle).dead_node_count(node_id, timeout_sec); });
}

int MXKVStoreBarrier(KVStoreHandle handle) {
  return guard([&] { store_of(handle).barrier(); });
}

int MXKVStoreSetBarrierBeforeExit(KVStoreHandle handle, int barrier_before_exit) {
  return guard([&] { store_of(handle).set_barrier_before_exit(barrier_before_exit != 0); });
}

int MXKVStoreIsWorkerNode(int* ret) { return tell_role(KVStore::Role::kWorker, ret); }

int MXKVStoreIsServerNode(int* ret) { return tell_role(KVStore::Role::kServer, ret); }

int MXKVStoreIsSchedulerNode(int* ret) { return tell_role(KVStore::Role::kScheduler, ret); }

int MXKVStoreSetGradientCompression(KVStoreHandle handle, uint32_t num_params, const char** keys,
                                    const char** vals) {
  return guard([&] {
    store_of(handle).set_compression(compression_from(attrs_of(num_params, keys, vals)));
  });
}

int MXInitPSEnv(uint32_t num_vars, const char** keys, const char** vals) {
  return guard([&] {
    const Attrs variables = attrs_of(num_vars, keys, vals);
    distributed::Membership::configure({variables.begin(), variables.end()});
  });
}

int MXKVStoreRunServer(KVStoreHandle handle, MXKVStoreServerController controller,
                       void* controller_handle) {
  return guard([&] {
    const KVStore& store = store_of(handle);
    store.serve([&](int command, const std::string& body) {
      if (command == profiling::kServerCommand) return profiling::obey(body, store.rank());
      not_null(controller, "controller")(command, body.c_str(), controller_handle);
    });
  });
}

int MXKVStoreSendCommmandToServers(KVStoreHandle handle, int cmd_id, const char* cmd_body) {
  return guard([&] { store_of(handle).send_command(cmd_id, string_of(cmd_body, "cmd_body")); });
}
