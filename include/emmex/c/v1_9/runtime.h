#pragma once

// Errors, the library's features, and settings of the whole process.

#include "emmex/c/v1_9/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// This thread's last error, as "CLASS: message".
const char* MXGetLastError(void);
const char* NNGetLastError(void);
/// The version of the API: 10901.
int MXGetVersion(int* out);
/// MXNet's build options, and whether Emmex has each on this processor.
int MXLibInfoFeatures(const struct LibFeature** lib_feature, size_t* size);
/// Seeds every context, each with a stream of its own.
int MXRandomSeed(int seed);
/// Seeds one context.
int MXRandomSeedContext(int seed, int dev_type, int dev_id);
/// Waits for all work. No deleter of the caller's runs afterwards.
int MXNotifyShutdown(void);
/// Resizes the thread pool.
int MXSetNumOMPThreads(int thread_num);
/// Keeps this thread's bulk size, a hint that Emmex's engine has no use for.
int MXEngineSetBulkSize(int bulk_size, int* prev_bulk_size);
/// 0 for MXNet's shapes, 1 for NumPy's on this thread, 2 for NumPy's on all.
int MXIsNumpyShape(int* curr);
int MXSetIsNumpyShape(int is_np_shape, int* prev);
/// Returns the memory that the pool keeps to the system.
int MXStorageEmptyCache(int dev_type, int dev_id);
/// Gives 0: Emmex has no GPU back end.
int MXGetGPUCount(int* out);
/// Fails, as there is no GPU.
int MXGetGPUMemoryInformation(int dev, int* free_mem, int* total_mem);
int MXGetGPUMemoryInformation64(int dev, uint64_t* free_mem, uint64_t* total_mem);
/// A variable of the process's environment, or null.
int MXGetEnv(const char* name, const char** value);
/// A null value removes the variable.
int MXSetEnv(const char* name, const char* value);

// Not implemented: loading extension libraries.
int MXLoadLib(const char* path, unsigned verbose);

// Not implemented: running TVM operators.
int MXLoadTVMOp(const char* libpath);
int MXLoadTVMConfig(ConfigSpaces config);

// Not implemented: pushing functions to the engine.
int MXEnginePushAsync(EngineAsyncFunc async_func, void* func_param, EngineFuncParamDeleter deleter,
                      ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                      int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                      EngineFnPropertyHandle prop_handle, int priority, const char* opr_name,
                      bool wait);
int MXEnginePushSync(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                     ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                     int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                     EngineFnPropertyHandle prop_handle, int priority, const char* opr_name);
int MXEnginePushAsyncND(EngineAsyncFunc async_func, void* func_param,
                        EngineFuncParamDeleter deleter, ContextHandle ctx_handle,
                        NDArrayHandle* const_nds_handle, int num_const_nds,
                        NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                        EngineFnPropertyHandle prop_handle, int priority, const char* opr_name,
                        bool wait);
int MXEnginePushSyncND(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                       ContextHandle ctx_handle, NDArrayHandle* const_nds_handle, int num_const_nds,
                       NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                       EngineFnPropertyHandle prop_handle, int priority, const char* opr_name);

#ifdef __cplusplus
}
#endif
