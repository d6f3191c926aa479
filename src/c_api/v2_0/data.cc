// The C functions for 2.0's data sets and batchify functions.

#include "emmex/c/v2_0/data.h"

#include "c_api/support/arguments.h"
#include "c_api/support/calls.h"
#include "c_api/support/datasets.h"
#include "c_api/support/iterators.h"
#include "io/data/batcher.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

using data::Dataset;

template <class Object>
void return_creators(const std::deque<Creator<Object>>& creators, uint32_t* count, void*** out) {
  thread_local std::vector<void*> handles;
  handles.clear();
  for (const Creator<Object>& creator : creators)
    handles.push_back(const_cast<Creator<Object>*>(&creator));
  return_items(handles, count, out);
}

void return_arrays(const data::Item& arrays, int* count, NDArrayHandle** outputs) {
  compute_outputs(count, outputs,
                  [&](const std::vector<NDArray>& targets) { return delivered(arrays, targets); });
}

}  // namespace

int MXListDatasets(uint32_t* out_size, DatasetCreator** out_array) {
  return guard([&] { return_creators(dataset_creators(), out_size, out_array); });
}

int MXDatasetGetDatasetInfo(DatasetCreator creator, const char** name, const char** description,
                            uint32_t* num_args, const char*** arg_names,
                            const char*** arg_type_infos, const char*** arg_descriptions) {
  return guard([&] {
    object_of<Creator<Dataset>>(creator).listing.write(
        {name, description, num_args, arg_names, arg_type_infos, arg_descriptions});
  });
}

int MXDatasetCreateDataset(DatasetCreator handle, uint32_t num_param, const char** keys,
                           const char** vals, DatasetHandle* out) {
  return guard([&] {
    return_handle(out, object_of<Creator<Dataset>>(handle).make(attrs_of(num_param, keys, vals)));
  });
}

int MXDatasetFree(DatasetHandle handle) {
  return guard([&] { delete static_cast<Dataset*>(handle); });
}

int MXDatasetGetLen(DatasetHandle handle, uint64_t* out) {
  return guard([&] { not_null(out, "out") = object_of<Dataset>(handle).size(); });
}

int MXDatasetGetItems(DatasetHandle handle, uint64_t index, int* num_outputs,
                      NDArrayHandle** outputs) {
  return guard([&] {
    return_arrays(object_of<Dataset>(handle)[static_cast<std::int64_t>(index)], num_outputs,
                  outputs);
  });
}

int MXListBatchifyFunctions(uint32_t* out_size, BatchifyFunctionCreator** out_array) {
  return guard([&] { return_creators(batchify_creators(), out_size, out_array); });
}

int MXBatchifyFunctionGetFunctionInfo(BatchifyFunctionCreator creator, const char** name,
                                      const char** description, uint32_t* num_args,
                                      const char*** arg_names, const char*** arg_type_infos,
                                      const char*** arg_descriptions) {
  return guard([&] {
    object_of<Creator<Batcher>>(creator).listing.write(
        {name, description, num_args, arg_names, arg_type_infos, arg_descriptions});
  });
}

int MXBatchifyFunctionCreateFunction(BatchifyFunctionCreator handle, uint32_t num_param,
                                     const char** keys, const char** vals,
                                     BatchifyFunctionHandle* out) {
  return guard([&] {
    return_handle(out, object_of<Creator<Batcher>>(handle).make(attrs_of(num_param, keys, vals)));
  });
}

int MXBatchifyFunctionInvoke(BatchifyFunctionHandle handle, int batch_size, int num_output,
                             NDArrayHandle* inputs, NDArrayHandle** outputs) {
  return guard([&] {
    if (batch_size < 1 || num_output < 1)
      fail("a batch needs items and fields, but has {} of {}", batch_size, num_output);
    const std::vector<NDArray> arrays =
        arrays_of(inputs, std::int64_t{batch_size} * num_output, "inputs");
    std::vector<data::Item> items;
    for (auto first = arrays.begin(); first != arrays.end(); first += num_output)
      items.emplace_back(first, first + num_output);
    return_arrays(data::batchified(items, object_of<Batcher>(handle).functions), &num_output,
                  outputs);
  });
}

int MXBatchifyFunctionFree(BatchifyFunctionHandle handle) {
  return guard([&] { delete static_cast<Batcher*>(handle); });
}

int MXDataIterGetItems(DataIterHandle handle, int* num_outputs, NDArrayHandle** outputs) {
  return guard([&] {
    const data::Batch& batch = object_of<IteratorHandle>(handle).batch();
    data::Item arrays = batch.data;
    arrays.insert(arrays.end(), batch.labels.begin(), batch.labels.end());
    return_arrays(arrays, num_outputs, outputs);
  });
}

int MXDataIterGetLenHint(DataIterHandle handle, int64_t* len) {
  return guard([&] { not_null(len, "len") = object_of<IteratorHandle>(handle).batch_count(); });
}
