#include "emmex/c/v1_9/kvstore.h"

#include <cstdlib>

#include "abi/common/arguments.h"
#include "abi/common/results.h"
#include "emmex/sparse.h"
#include "kvstore/local_store.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

using kvstore::LocalStore;

LocalStore& store_of(KVStoreHandle handle) {
  return not_null(static_cast<LocalStore*>(handle), "handle");
}

kvstore::Key key_of(int key) { return key; }
kvstore::Key key_of(const char* key) { return std::string(string_of(key, "keys")); }

template <class Key>
kvstore::Entries entries_of(uint32_t count, Key* keys, NDArrayHandle* values) {
  const std::vector<NDArray> arrays = arrays_of(values, count, "vals");
  kvstore::Entries entries;
  for (const auto key : list_of(keys, count, "keys"))
    entries.emplace_back(key_of(key), arrays[entries.size()]);
  return entries;
}

void pull(KVStoreHandle handle, kvstore::Entries targets, bool skips_sparse) {
  if (skips_sparse)
    std::erase_if(targets,
                  [](const auto& target) { return storage_of(target.second) != Storage::kDense; });
  store_of(handle).pull(targets);
}

int tell_role(std::string_view role, int* result) {
  return guard([&] {
    const char* const setting = std::getenv("DMLC_ROLE");
    not_null(result, "ret") = role == (setting == nullptr ? "worker" : setting) ? 1 : 0;
  });
}

}  // namespace

int MXKVStoreCreate(const char* type, KVStoreHandle* out) {
  return guard([&] {
    KVStoreHandle& result = not_null(out, "out");
    result = new LocalStore(string_of(type, "type"));
  });
}

int MXKVStoreFree(KVStoreHandle handle) {
  return guard([&] { delete static_cast<LocalStore*>(handle); });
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
                  int /*priority*/) {
  return guard([&] { store_of(handle).push(entries_of(num, keys, vals)); });
}

int MXKVStorePushEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int /*priority*/) {
  return guard([&] { store_of(handle).push(entries_of(num, keys, vals)); });
}

int MXKVStorePull(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                  int priority) {
  return MXKVStorePullWithSparse(handle, num, keys, vals, priority, true);
}

int MXKVStorePullWithSparse(KVStoreHandle handle, uint32_t num, const int* keys,
                            NDArrayHandle* vals, int /*priority*/, bool ignore_sparse) {
  return guard([&] { pull(handle, entries_of(num, keys, vals), ignore_sparse); });
}

int MXKVStorePullRowSparse(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                           NDArrayHandle const* row_ids, int /*priority*/) {
  return guard([&] {
    store_of(handle).pull_rows(entries_of(num, keys, vals), arrays_of(row_ids, num, "row_ids"));
  });
}

int MXKVStorePullEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int priority) {
  return MXKVStorePullWithSparseEx(handle, num, keys, vals, priority, true);
}

int MXKVStorePullWithSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                              NDArrayHandle* vals, int /*priority*/, bool ignore_sparse) {
  return guard([&] { pull(handle, entries_of(num, keys, vals), ignore_sparse); });
}

int MXKVStorePullRowSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                             NDArrayHandle* vals, NDArrayHandle const* row_ids, int /*priority*/) {
  return guard([&] {
    store_of(handle).pull_rows(entries_of(num, keys, vals), arrays_of(row_ids, num, "row_ids"));
  });
}

int MXKVStorePushPull(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                      const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                      int /*priority*/) {
  return guard([&] {
    const kvstore::Entries targets = entries_of(onum, okeys, outs);
    store_of(handle).push(entries_of(vnum, vkeys, vals));
    store_of(handle).pull(targets);
  });
}

int MXKVStorePushPullEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                        const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                        int /*priority*/) {
  return guard([&] {
    const kvstore::Entries targets = entries_of(onum, okeys, outs);
    store_of(handle).push(entries_of(vnum, vkeys, vals));
    store_of(handle).pull(targets);
  });
}

int MXKVStoreBroadcast(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                       const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                       int /*priority*/) {
  return guard([&] {
    const kvstore::Entries targets = entries_of(onum, okeys, outs);
    store_of(handle).init(entries_of(vnum, vkeys, vals));
    store_of(handle).pull(targets);
  });
}

int MXKVStoreBroadcastEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                         const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                         int /*priority*/) {
  return guard([&] {
    const kvstore::Entries targets = entries_of(onum, okeys, outs);
    store_of(handle).init(entries_of(vnum, vkeys, vals));
    store_of(handle).pull(targets);
  });
}

int MXKVStoreSetUpdater(KVStoreHandle handle, MXKVStoreUpdater updater, void* updater_handle) {
  return MXKVStoreSetUpdaterEx(handle, updater, nullptr, updater_handle);
}

int MXKVStoreSetUpdaterEx(KVStoreHandle handle, MXKVStoreUpdater updater,
                          MXKVStoreStrUpdater str_updater, void* updater_handle) {
  return guard([&] {
    LocalStore& store = store_of(handle);
    store.set_updater(
        [=, &store](const kvstore::Key& key, const NDArray& pushed, const NDArray& stored) {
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
  return guard([&] {
    store_of(handle);
    not_null(ret, "ret") = 0;
  });
}

int MXKVStoreGetGroupSize(KVStoreHandle handle, int* ret) {
  return guard([&] {
    store_of(handle);
    not_null(ret, "ret") = 1;
  });
}

int MXKVStoreGetNumDeadNode(KVStoreHandle handle, int /*node_id*/, int* number,
                            int /*timeout_sec*/) {
  return guard([&] {
    store_of(handle);
    not_null(number, "number") = 0;
  });
}

int MXKVStoreBarrier(KVStoreHandle handle) {
  return guard([&] { store_of(handle); });
}

int MXKVStoreSetBarrierBeforeExit(KVStoreHandle handle, int /*barrier_before_exit*/) {
  return guard([&] { store_of(handle); });
}

int MXKVStoreIsWorkerNode(int* ret) { return tell_role("worker", ret); }

int MXKVStoreIsServerNode(int* ret) { return tell_role("server", ret); }

int MXKVStoreIsSchedulerNode(int* ret) { return tell_role("scheduler", ret); }

int MXKVStoreSetGradientCompression(KVStoreHandle, uint32_t, const char**, const char**) {
  return unimplemented(__func__, "gradient compression");
}

int MXInitPSEnv(uint32_t, const char**, const char**) {
  return unimplemented(__func__, "the distributed KVStore");
}

int MXKVStoreRunServer(KVStoreHandle, MXKVStoreServerController, void*) {
  return unimplemented(__func__, "the distributed KVStore");
}

int MXKVStoreSendCommmandToServers(KVStoreHandle, int, const char*) {
  return unimplemented(__func__, "the distributed KVStore");
}
