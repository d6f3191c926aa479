// The C functions that run executors.

#include "emmex/c/v1_9/executor.h"

#include "c_api/support/arguments.h"
#include "c_api/support/executor_handle.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"
#include "graph/editing.h"

using namespace emmex;
using namespace emmex::c_api;

int MXExecutorForward(ExecutorHandle handle, int is_train) {
  return guard([&] { executor_of(handle).forward(is_train != 0); });
}

int MXExecutorBackward(ExecutorHandle handle, uint32_t len, NDArrayHandle* head_grads) {
  return MXExecutorBackwardEx(handle, len, head_grads, 1);
}

int MXExecutorBackwardEx(ExecutorHandle handle, uint32_t len, NDArrayHandle* head_grads,
                         int is_train) {
  return guard([&] {
    BoundGraph& executor = executor_of(handle);
    check_length(len, "head_grads");
    executor.backward(
        optional_arrays_of(head_grads, std::min<std::size_t>(len, executor.outputs().size())),
        is_train != 0);
  });
}

int MXExecutorOutputs(ExecutorHandle handle, uint32_t* out_size, NDArrayHandle** out) {
  return guard([&] {
    thread_local Handles store;
    const std::vector<NDArray>& outputs = executor_of(handle).outputs();
    NDArrayHandle*& result = not_null(out, "out");
    not_null(out_size, "out_size") = outputs.size();
    result = store.lend(outputs);
  });
}

int MXExecutorPrint(ExecutorHandle handle, const char** out_str) {
  return guard([&] {
    thread_local std::string store;
    BoundGraph& executor = executor_of(handle);
    // Module.bind parses the last two lines.
    return_string(
        store,
        text("{}Total {} MB allocated\nTotal 0 TempSpace resource requested\n",
             graph::debug_text(executor.function().symbol()), executor.working_bytes() >> 20),
        out_str);
  });
}

int MXExecutorGetOptimizedSymbol(ExecutorHandle handle, SymbolHandle* out) {
  return guard(
      [&] { return_symbol(out, graph::deep_copy(executor_of(handle).function().symbol())); });
}

int MXExecutorSetMonitorCallback(ExecutorHandle handle, ExecutorMonitorCallback callback,
                                 void* callback_handle) {
  return MXExecutorSetMonitorCallbackEX(handle, callback, callback_handle, false);
}

int MXExecutorSetMonitorCallbackEX(ExecutorHandle handle, ExecutorMonitorCallback callback,
                                   void* callback_handle, bool monitor_all) {
  return guard([&] {
    executor_of(handle).set_monitor(monitor_for(callback, callback_handle, monitor_all));
  });
}

int MXExecutorFree(ExecutorHandle handle) {
  return guard([&] { delete static_cast<BoundGraph*>(handle); });
}
