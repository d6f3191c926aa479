#pragma once

// The KVStore, which emmex/kvstore.h describes. The Ex forms take string keys.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The type is "local", "device", "dist_sync", "dist_device_sync" or "dist_async".
int MXKVStoreCreate(const char* type, KVStoreHandle* out);
int MXKVStoreFree(KVStoreHandle handle);
int MXKVStoreGetType(KVStoreHandle handle, const char** type);
/// Stores a copy under each key, once.
int MXKVStoreInit(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals);
int MXKVStoreInitEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals);
/// Sums each key's arrays, and passes the sum to the updater or else stores it.
int MXKVStorePush(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                  int priority);
int MXKVStorePushEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int priority);
/// Copies the stored values into the dense arrays, and skips sparse ones.
int MXKVStorePull(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                  int priority);
int MXKVStorePullEx(KVStoreHandle handle, uint32_t num, const char** keys, NDArrayHandle* vals,
                    int priority);
/// Without `ignore_sparse`, into the sparse ones too.
int MXKVStorePullWithSparse(KVStoreHandle handle, uint32_t num, const int* keys,
                            NDArrayHandle* vals, int priority, bool ignore_sparse);
int MXKVStorePullWithSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                              NDArrayHandle* vals, int priority, bool ignore_sparse);
/// A push and then a pull.
int MXKVStorePushPull(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                      const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs, int priority);
int MXKVStorePushPullEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                        const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs, int priority);
/// An init and then a pull.
int MXKVStoreBroadcast(KVStoreHandle handle, uint32_t vnum, const int* vkeys, uint32_t onum,
                       const int* okeys, NDArrayHandle* vals, NDArrayHandle* outs, int priority);
int MXKVStoreBroadcastEx(KVStoreHandle handle, uint32_t vnum, const char** vkeys, uint32_t onum,
                         const char** okeys, NDArrayHandle* vals, NDArrayHandle* outs,
                         int priority);
/// The updater runs on the thread that pushes or serves. Without `str_updater`, it gets a string
/// key as its position in the order of initialization.
int MXKVStoreSetUpdater(KVStoreHandle handle, MXKVStoreUpdater updater, void* updater_handle);
int MXKVStoreSetUpdaterEx(KVStoreHandle handle, MXKVStoreUpdater updater,
                          MXKVStoreStrUpdater str_updater, void* updater_handle);
/// A local store is rank 0 in a group of 1, with no dead nodes and no others to wait for.
int MXKVStoreGetRank(KVStoreHandle handle, int* ret);
int MXKVStoreGetGroupSize(KVStoreHandle handle, int* ret);
int MXKVStoreGetNumDeadNode(KVStoreHandle handle, int node_id, int* number, int timeout_sec);
int MXKVStoreBarrier(KVStoreHandle handle);
int MXKVStoreSetBarrierBeforeExit(KVStoreHandle handle, int barrier_before_exit);
/// These three go by DMLC_ROLE; without it, the process is a worker.
int MXKVStoreIsWorkerNode(int* ret);
int MXKVStoreIsServerNode(int* ret);
int MXKVStoreIsSchedulerNode(int* ret);

/// Gives each row_sparse array the rows that its array of `row_ids` lists.
int MXKVStorePullRowSparse(KVStoreHandle handle, uint32_t num, const int* keys, NDArrayHandle* vals,
                           NDArrayHandle const* row_ids, int priority);
int MXKVStorePullRowSparseEx(KVStoreHandle handle, uint32_t num, const char** keys,
                             NDArrayHandle* vals, NDArrayHandle const* row_ids, int priority);

/// Takes "type", which is "1bit" or "2bit", and "threshold".
int MXKVStoreSetGradientCompression(KVStoreHandle handle, uint32_t num_params, const char** keys,
                                    const char** vals);

/// Sets the job's variables in place of the environment's, before the first distributed store.
int MXInitPSEnv(uint32_t num_vars, const char** keys, const char** vals);
/// Works as a server or the scheduler until the job ends. The controller runs on this thread.
int MXKVStoreRunServer(KVStoreHandle handle, MXKVStoreServerController controller,
                       void* controller_handle);
int MXKVStoreSendCommmandToServers(KVStoreHandle handle, int cmd_id, const char* cmd_body);

#ifdef __cplusplus
}
#endif
