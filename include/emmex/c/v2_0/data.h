#pragma once

// Data sets, and the functions that join their items into batches.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A parameter that stands for arrays, data sets or functions holds their handles as numbers.
int MXListDatasets(uint32_t* out_size, DatasetCreator** out_array);
int MXDatasetGetDatasetInfo(DatasetCreator creator, const char** name, const char** description,
                            uint32_t* num_args, const char*** arg_names,
                            const char*** arg_type_infos, const char*** arg_descriptions);
int MXDatasetCreateDataset(DatasetCreator handle, uint32_t num_param, const char** keys,
                           const char** vals, DatasetHandle* out);
int MXDatasetFree(DatasetHandle handle);
int MXDatasetGetLen(DatasetHandle handle, uint64_t* out);
/// The arrays of one item; outputs are as for MXImperativeInvoke.
int MXDatasetGetItems(DatasetHandle handle, uint64_t index, int* num_outputs,
                      NDArrayHandle** outputs);

int MXListBatchifyFunctions(uint32_t* out_size, BatchifyFunctionCreator** out_array);
int MXBatchifyFunctionGetFunctionInfo(BatchifyFunctionCreator creator, const char** name,
                                      const char** description, uint32_t* num_args,
                                      const char*** arg_names, const char*** arg_type_infos,
                                      const char*** arg_descriptions);
int MXBatchifyFunctionCreateFunction(BatchifyFunctionCreator handle, uint32_t num_param,
                                     const char** keys, const char** vals,
                                     BatchifyFunctionHandle* out);
/// Takes `batch_size` items of `num_output` arrays each, and outputs `num_output` arrays.
int MXBatchifyFunctionInvoke(BatchifyFunctionHandle handle, int batch_size, int num_output,
                             NDArrayHandle* inputs, NDArrayHandle** outputs);
int MXBatchifyFunctionFree(BatchifyFunctionHandle handle);

/// All arrays of the current batch.
int MXDataIterGetItems(DataIterHandle handle, int* num_outputs, NDArrayHandle** outputs);
/// The number of batches in a pass, or -1 if it isn't known.
int MXDataIterGetLenHint(DataIterHandle handle, int64_t* len);

#ifdef __cplusplus
}
#endif
