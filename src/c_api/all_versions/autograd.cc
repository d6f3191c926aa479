// The C functions of autograd: recording and backward passes.

#include "emmex/c/shared/autograd.h"

#include "array/deferred.h"
#include "array/tape.h"
#include "c_api/support/arguments.h"
#include "c_api/support/host_operators.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"
#include "c_api/support/version.h"
#include "emmex/autograd.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

autograd::TapeNode* tape_node_of(NDArrayHandle handle) {
  return array_of(handle).state().history.node.get();
}

}  // namespace

int MXAutogradSetIsRecording(int is_recording, int* prev) {
  return guard([&] {
    int& previous = not_null(prev, "prev");
    previous = autograd::set_recording(is_recording != 0) ? 1 : 0;
  });
}

int MXAutogradSetIsTraining(int is_training, int* prev) {
  return guard([&] {
    int& previous = not_null(prev, "prev");
    previous = autograd::set_training(is_training != 0) ? 1 : 0;
  });
}

int MXAutogradIsRecording(bool* curr) {
  return guard([&] { not_null(curr, "curr") = autograd::is_recording(); });
}

int MXAutogradIsTraining(bool* curr) {
  return guard([&] { not_null(curr, "curr") = autograd::is_training(); });
}

int MXAutogradMarkVariables(uint32_t num_var, NDArrayHandle* var_handles, uint32_t* reqs_array,
                            NDArrayHandle* grad_handles) {
  return guard([&] {
    const std::vector<NDArray> variables = arrays_of(var_handles, num_var, "var_handles");
    const std::vector<NDArray> gradients = arrays_of(grad_handles, num_var, "grad_handles");
    const auto mark = is_api_2() ? autograd::retain_gradient : autograd::mark_variable;
    const auto requests = list_of(reqs_array, num_var, "reqs_array");
    for (uint32_t i = 0; i < num_var; ++i)
      mark(variables[i], gradients[i], request_of(requests[i]));
  });
}

int MXAutogradComputeGradient(uint32_t num_output, NDArrayHandle* output_handles) {
  return MXAutogradBackward(num_output, output_handles, nullptr, 0);
}

int MXAutogradBackward(uint32_t num_output, NDArrayHandle* output_handles,
                       NDArrayHandle* ograd_handles, int retain_graph) {
  return MXAutogradBackwardEx(num_output, output_handles, ograd_handles, 0, nullptr, retain_graph,
                              0, 1, nullptr, nullptr);
}

int MXAutogradBackwardEx(uint32_t num_output, NDArrayHandle* output_handles,
                         NDArrayHandle* ograd_handles, uint32_t num_variables,
                         NDArrayHandle* var_handles, int retain_graph, int create_graph,
                         int is_train, NDArrayHandle** grad_handles, int** grad_stypes) {
  return guard([&] {
    const std::vector<NDArray> heads = arrays_of(output_handles, num_output, "output_handles");
    const autograd::BackwardOptions options = {optional_arrays_of(ograd_handles, num_output),
                                               retain_graph != 0, create_graph != 0};
    const autograd::Scope mode(autograd::is_recording(), is_train != 0);
    if (num_variables == 0) {
      autograd::backward(heads, options);
      return;
    }
    NDArrayHandle*& handles = not_null(grad_handles, "grad_handles");
    int*& storage_types = not_null(grad_stypes, "grad_stypes");
    const std::vector<NDArray> gradients =
        autograd::gradients(heads, arrays_of(var_handles, num_variables, "var_handles"), options);
    thread_local Handles store;
    handles = store.assign(gradients);
    storage_types = storage_types_of(handles, gradients.size());
  });
}

int MXAutogradGetSymbol(NDArrayHandle handle, SymbolHandle* out) {
  return guard([&] { return_symbol(out, autograd::recorded_symbol(array_of(handle))); });
}

int MXCustomFunctionRecord(int num_inputs, NDArrayHandle* inputs, int num_outputs,
                           NDArrayHandle* outputs, struct MXCallbackList* callbacks) {
  return guard([&] {
    record_host_function(arrays_of(inputs, num_inputs, "inputs"),
                         arrays_of(outputs, num_outputs, "outputs"),
                         not_null(callbacks, "callbacks"));
  });
}

int MXNDArrayGetGrad(NDArrayHandle handle, NDArrayHandle* out) {
  return guard([&] {
    NDArrayHandle& result = not_null(out, "out");
    const NDArray gradient = array_of(handle).grad();
    result = gradient.is_none() || autograd::variable_of(array_of(handle))->was_passed_over
                 ? nullptr
                 : lent_handle(gradient);
  });
}

int MXNDArrayDetach(NDArrayHandle handle, NDArrayHandle* out) {
  return guard([&] {
    return_handle(out, deferred::is_on() ? deferred::detached(array_as_is(handle))
                                         : array_of(handle).detach());
  });
}

int MXNDArraySetGradState(NDArrayHandle handle, int state) {
  return guard([&] {
    autograd::TapeNode* const node = tape_node_of(handle);
    if (node == nullptr) fail("the array is no variable of autograd, so it has no gradient state");
    node->has_fresh_gradient = state != 0;
  });
}

int MXNDArrayGetGradState(NDArrayHandle handle, int* out) {
  return guard([&] {
    const autograd::TapeNode* const node = tape_node_of(handle);
    not_null(out, "out") = node != nullptr && node->has_fresh_gradient ? 1 : 0;
  });
}
