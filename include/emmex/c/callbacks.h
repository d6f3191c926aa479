#pragma once

// How a host language provides Custom operators and autograd functions, from MXNet 1.0 on. Each
// callback gets its entry of `contexts` last, and returns non-zero for success.

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): C, with MXNet's names.

#ifdef __cplusplus
extern "C" {
#endif

typedef int (*MXGenericCallback)(void);

/// Callbacks by slot, each cast from its own type.
struct MXCallbackList {
  int num_callbacks;
  MXGenericCallback* callbacks;
  void** contexts;
};

/// The slots that a CustomOpPropCreator fills; the last three may be left out.
enum CustomOpPropCallbacks {
  kCustomOpPropDelete,
  kCustomOpPropListArguments,
  kCustomOpPropListOutputs,
  kCustomOpPropListAuxiliaryStates,
  kCustomOpPropInferShape,
  kCustomOpPropDeclareBackwardDependency,
  kCustomOpPropCreateOperator,
  kCustomOpPropInferType,
  kCustomOpPropInferStorageType,
  kCustomOpPropBackwardInferStorageType
};
/// The slots that a CustomOpCreateFunc fills.
enum CustomOpCallbacks { kCustomOpDelete, kCustomOpForward, kCustomOpBackward };
/// The slots of MXCustomFunctionRecord.
enum CustomFunctionCallbacks { kCustomFunctionBackward, kCustomFunctionDelete };

#ifndef EMMEX_MXNET_0_9
/// Describes an operator with these parameters.
typedef int (*CustomOpPropCreator)(const char* op_type, int count, const char** keys,
                                   const char** values, struct MXCallbackList* property);
#endif
typedef int (*CustomOpDelFunc)(void* context);
/// Outputs names, with a null pointer after the last.
typedef int (*CustomOpListFunc)(char*** names, void* context);

// These complete a list of the inputs, then the outputs, then the auxiliary states.
typedef int (*CustomOpInferShapeFunc)(int count, int* ranks, int** dimensions, void* context);
typedef int (*CustomOpInferTypeFunc)(int count, int* dtypes, void* context);
typedef int (*CustomOpInferStorageTypeFunc)(int count, int* storage_types, void* context);

/// Completes the storage types of a backward pass's arrays, which are tagged as for CustomOpFBFunc.
typedef int (*CustomOpBackwardInferStorageTypeFunc)(int count, int* storage_types, int* tags,
                                                    void* context);
/// Tells which arrays a backward pass needs. It gets all of them anyway.
typedef int (*CustomOpBwdDepFunc)(const int* output_gradients, const int* inputs,
                                  const int* outputs, int* count, int** needed, void* context);

/// Makes an instance for inputs of these shapes and dtypes.
typedef int (*CustomOpCreateFunc)(const char* device, int count, unsigned** dimensions,
                                  const int* ranks, const int* dtypes,
                                  struct MXCallbackList* instance, void* context);
/// A forward or backward pass, which frees the handles. Tags: 0 input, 1 output, 2 input gradient,
/// 3 output gradient, 4 auxiliary state.
typedef int (*CustomOpFBFunc)(int count, void** arrays, int* tags, const int* requests,
                              int is_train, void* context);

/// Gets the outputs' gradients and then the inputs', and frees the handles.
typedef int (*CustomFunctionBwdFunc)(int output_count, int input_count, void** arrays,
                                     const int* requests, int is_train, void* context);
typedef int (*CustomFunctionDelFunc)(void* context);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-use-using, readability-identifier-naming)
