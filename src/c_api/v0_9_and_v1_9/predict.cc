// The C predict API.

#include "emmex/c/v1_9/predict.h"

#include "c_api/support/arguments.h"
#include "c_api/support/executor_handle.h"
#include "c_api/support/predictor.h"
#include "c_api/support/results.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

struct ListedArray {
  std::string name;
  std::vector<uint32_t> dimensions;
  std::vector<float> values;
};
using NDList = std::vector<ListedArray>;

Predictor& predictor_of(PredictorHandle handle) { return object_of<Predictor>(handle); }

}  // namespace

int MXPredCreate(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                 int dev_id, uint32_t num_input_nodes, const char** input_keys,
                 const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                 PredictorHandle* out) {
  return MXPredCreatePartialOut(symbol_json_str, param_bytes, param_size, dev_type, dev_id,
                                num_input_nodes, input_keys, input_shape_indptr, input_shape_data,
                                0, nullptr, out);
}

int MXPredCreateEx(const char* symbol_json_str, const void* param_bytes, int param_size,
                   int dev_type, int dev_id, uint32_t num_input_nodes, const char** input_keys,
                   const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                   uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
                   PredictorHandle* out) {
  return guard([&] {
    return_handle(
        out,
        Predictor(
            read_model(symbol_json_str, bytes_at(param_bytes, param_size, "param_bytes")),
            context_of(dev_type, dev_id),
            partial_shapes_of(num_input_nodes, input_keys, input_shape_indptr, input_shape_data),
            by_name(dtype_names, dtypes_of(dtypes, num_dtypes))));
  });
}

int MXPredCreatePartialOut(const char* symbol_json_str, const void* param_bytes, int param_size,
                           int dev_type, int dev_id, uint32_t num_input_nodes,
                           const char** input_keys, const uint32_t* input_shape_indptr,
                           const uint32_t* input_shape_data, uint32_t num_output_nodes,
                           const char** output_keys, PredictorHandle* out) {
  return guard([&] {
    return_handle(
        out, Predictor(read_model(symbol_json_str, bytes_at(param_bytes, param_size, "param_bytes"),
                                  strings_of(output_keys, num_output_nodes, "output_keys")),
                       context_of(dev_type, dev_id),
                       partial_shapes_of(num_input_nodes, input_keys, input_shape_indptr,
                                         input_shape_data),
                       {}));
  });
}

int MXPredCreateMultiThread(const char* symbol_json_str, const void* param_bytes, int param_size,
                            int dev_type, int dev_id, uint32_t num_input_nodes,
                            const char** input_keys, const uint32_t* input_shape_indptr,
                            const uint32_t* input_shape_data, int num_threads,
                            PredictorHandle* out) {
  return guard([&] {
    if (num_threads < 1) fail("num_threads must be positive, but is {}", num_threads);
    const auto handles = list_of(out, num_threads, "out");
    const Checkpoint model =
        read_model(symbol_json_str, bytes_at(param_bytes, param_size, "param_bytes"));
    const ByName<Shape> inputs =
        partial_shapes_of(num_input_nodes, input_keys, input_shape_indptr, input_shape_data);
    std::vector<Predictor> predictors;
    while (predictors.size() < handles.size())
      predictors.emplace_back(model, context_of(dev_type, dev_id), inputs, ByName<DType>());
    for (std::size_t i = 0; i < handles.size(); ++i)
      return_handle(&handles[i], std::move(predictors[i]));
  });
}

int MXPredReshape(uint32_t num_input_nodes, const char** input_keys,
                  const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                  PredictorHandle handle, PredictorHandle* out) {
  return guard([&] {
    return_handle(out, predictor_of(handle).reshaped(partial_shapes_of(
                           num_input_nodes, input_keys, input_shape_indptr, input_shape_data)));
  });
}

int MXPredSetInput(PredictorHandle handle, const char* key, const float* data, uint32_t size) {
  return guard([&] {
    const NDArray& input = predictor_of(handle).input(string_of(key, "key"));
    try {
      write_elements(input, data, size);
    } catch (const Error& error) {
      rethrow_at(text("input '{}'", key), error);
    }
  });
}

int MXPredForward(PredictorHandle handle) {
  return guard([&] { predictor_of(handle).graph().forward(false); });
}

int MXPredPartialForward(PredictorHandle handle, int step, int* step_left) {
  return guard([&] {
    if (step < 0) fail("the step can't be negative, but is {}", step);
    BoundGraph& graph = predictor_of(handle).graph();
    not_null(step_left, "step_left") = 0;
    if (step == 0) graph.forward(false);
  });
}

int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape_data,
                         uint32_t* shape_ndim) {
  return guard([&] {
    thread_local std::vector<uint32_t> store;
    store = dimensions_of<uint32_t>(predictor_of(handle).output(index).shape());
    not_null(shape_data, "shape_data") = store.data();
    not_null(shape_ndim, "shape_ndim") = store.size();
  });
}

int MXPredGetOutputType(PredictorHandle handle, uint32_t out_index, int* out_dtype) {
  return guard([&] {
    not_null(out_dtype, "out_dtype") =
        static_cast<int>(predictor_of(handle).output(out_index).dtype());
  });
}

int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size) {
  return guard([&] { read_elements(predictor_of(handle).output(index), data, size); });
}

int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback,
                             void* callback_handle, bool monitor_all) {
  return guard([&] {
    predictor_of(handle).graph().set_monitor(monitor_for(callback, callback_handle, monitor_all));
  });
}

int MXPredFree(PredictorHandle handle) {
  return guard([&] { delete static_cast<Predictor*>(handle); });
}

int MXNDListCreate(const char* nd_file_bytes, int nd_file_size, NDListHandle* out,
                   uint32_t* out_length) {
  return guard([&] {
    const ArrayList file =
        arrays_from_bytes(bytes_at(nd_file_bytes, nd_file_size, "nd_file_bytes"));
    NDList list;
    for (const NDArray& array : file.arrays) {
      list.push_back({file.names.empty() ? "" : file.names[list.size()],
                      dimensions_of<uint32_t>(array.shape()), array.to_vector<float>()});
    }
    not_null(out_length, "out_length") = list.size();
    return_handle(out, std::move(list));
  });
}

int MXNDListGet(NDListHandle handle, uint32_t index, const char** out_key, const float** out_data,
                const uint32_t** out_shape, uint32_t* out_ndim) {
  return guard([&] {
    const NDList& list = object_of<NDList>(handle);
    if (index >= list.size())
      fail("index {} is out of range for a list of {} arrays", index, list.size());
    not_null(out_key, "out_key") = list[index].name.c_str();
    not_null(out_data, "out_data") = list[index].values.data();
    not_null(out_shape, "out_shape") = list[index].dimensions.data();
    not_null(out_ndim, "out_ndim") = list[index].dimensions.size();
  });
}

int MXNDListFree(NDListHandle handle) {
  return guard([&] { delete static_cast<NDList*>(handle); });
}
