#pragma once

// The functions that MXNet changed after 0.9. Include mxnet_0_9.h, not this.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): C, with MXNet's names.

/// An instance of a Custom operator. Each callback gets its `p_` member last, and returns true for
/// success. The arguments are those of the callbacks in callbacks.h.
struct CustomOpInfo {
  bool (*forward)(int count, void** arrays, int* tags, const int* requests, bool is_train, void*);
  bool (*backward)(int count, void** arrays, int* tags, const int* requests, bool is_train, void*);
  bool (*del)(void*);
  void* p_forward;
  void* p_backward;
  void* p_del;
};

/// A Custom operator with certain parameters.
struct CustomOpPropInfo {
  bool (*list_arguments)(char*** names, void*);
  bool (*list_outputs)(char*** names, void*);
  bool (*infer_shape)(int count, int* ranks, unsigned** dimensions, void*);
  bool (*declare_backward_dependency)(const int* output_gradients, const int* inputs,
                                      const int* outputs, int* count, int** needed, void*);
  bool (*create_operator)(const char* device, int count, unsigned** dimensions, int* ranks,
                          int* dtypes, struct CustomOpInfo* instance, void*);
  bool (*list_auxiliary_states)(char*** names, void*);
  bool (*del)(void*);
  void* p_list_arguments;
  void* p_list_outputs;
  void* p_infer_shape;
  void* p_declare_backward_dependency;
  void* p_create_operator;
  void* p_list_auxiliary_states;
  void* p_del;
};

typedef bool (*CustomOpPropCreator)(const char* op_type, int count, const char** keys,
                                    const char** values, struct CustomOpPropInfo* property);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

/// Defines an `op_type` of the operator Custom.
int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator);
/// Waits for all work on a float32 array, and outputs the address of its elements.
int MXNDArrayGetData(NDArrayHandle handle, mx_float** out_pdata);
/// Mode 0 records the operators of graphs, and 1 all operators.
int MXSetProfilerConfig(int mode, const char* filename);
/// Writes the trace, and stops the profiler.
int MXDumpProfile(void);

#ifdef __cplusplus
}
#endif
