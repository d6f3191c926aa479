#pragma once

// The C functions that a library gets from MXNet's lib_api.cc, in version 11: that of MXNet 1.9
// and 2.0. Those with an int result give 0 for a failure.

#include <cstddef>
#include <cstdint>

namespace emmex::extension {

inline constexpr int kInterfaceVersion = 11;

/// A function of the library's own, which only its entry points call.
using Callback = void*;
using Words = const char* const*;

using Allocate = void* (*)(void* context, int size_bytes);
using AllocateSparse = void (*)(void* context, int output, int index_count, int row_start_count,
                                void** values, std::int64_t** indices, std::int64_t** row_starts);
using AllocateArray = void (*)(const void* context, const std::int64_t* shape, int rank,
                               const char* device, int device_id, int dtype, const char* name,
                               int is_argument, void** data);

/// The arguments that say which function is to compute come first.
template <class... Which>
using Compute = int (*)(Which..., const std::int64_t** in_shapes, int* in_ranks, void** in_data,
                        int* in_dtypes, std::size_t* in_versions, const char** in_devices,
                        int* in_device_ids, int in_count, const std::int64_t** out_shapes,
                        int* out_ranks, void** out_data, int* out_dtypes, std::size_t* out_versions,
                        const char** out_devices, int* out_device_ids, int out_count,
                        Allocate on_cpu, void* cpu_context, Allocate on_gpu, void* gpu_context,
                        void* stream, AllocateSparse sparse, void* sparse_context, int* in_storages,
                        int* out_storages, void** in_indices, void** out_indices,
                        void** in_row_starts, void** out_row_starts, std::int64_t* in_index_counts,
                        std::int64_t* out_index_counts, std::int64_t* in_row_start_counts,
                        std::int64_t* out_row_start_counts, void* cpu_generators,
                        void* gpu_generators);

/// For dtypes and for storage types.
using InferCodes = int (*)(Callback, Words keys, Words values, int count, int* inputs, int in_count,
                           int* outputs, int out_count);

struct EntryPoints {
  int (*interface_version)();
  int (*initialize)(int mxnet_version);
  int (*message_count)();
  void (*message)(int index, const char** text);
  void (*free)(void*);

  int (*operator_count)();
  void (*get_operator)(int index, const char** name, int* holds_subgraph,
                       const char*** forward_devices, Callback** forward, int* forward_count,
                       const char*** backward_devices, Callback** backward, int* backward_count,
                       const char*** state_devices, Callback** create_state, int* state_count,
                       Callback* parse, Callback* infer_types, Callback* infer_storages,
                       Callback* infer_shapes, Callback* list_changed_inputs);
  int (*parse)(Callback, Words keys, Words values, int count, int* in_count, int* out_count);
  int (*infer_shapes)(Callback, Words keys, Words values, int count, unsigned** in_shapes,
                      int* in_ranks, int in_count, unsigned*** new_in_shapes, int** new_in_ranks,
                      unsigned*** out_shapes, int** out_ranks, int out_count);
  InferCodes infer_types;
  InferCodes infer_storages;
  int (*list_changed_inputs)(Callback, Words keys, Words values, int count, int** inputs,
                             int* in_count);
  Compute<Callback, Words, Words, int> compute;
  int (*create_state)(Callback, Words keys, Words values, int count, const char* device,
                      int device_id, unsigned** in_shapes, int* in_ranks, int in_count,
                      const int* in_dtypes, void** state);
  void (*destroy_state)(void* state);
  /// Takes whether it is the forward pass, and the state.
  Compute<int, void*> compute_with_state;

  int (*partitioner_count)();
  int (*strategy_count)(int partitioner, const char** name);
  void (*get_strategy)(int partitioner, int strategy, const char** name, Callback* mark_nodes,
                       Callback* create_selector, Callback* review, const char** op);
  int (*mark_nodes)(Callback, const char* json, int node_count, int* marks, Words keys,
                    Words values, int count);
  int (*create_selector)(Callback, const char* json, void** selector, Words keys, Words values,
                         int count);
  void (*select)(void* selector, int node, int* is_selected);
  void (*select_input)(void* selector, int node, int input, int* is_selected);
  void (*select_reader)(void* selector, int node, int reader, int* is_selected);
  void (*filter)(void* selector, int* nodes, int count, int** kept, int* kept_count);
  void (*reset)(void* selector);
  /// Ends in two lists of arrays: the arguments, and the auxiliary states.
  int (*review)(Callback, const char* json, int number, int* accepts, Words keys, Words values,
                int count, char*** new_keys, char*** new_values, int* new_count, Words, int,
                void* const*, const std::int64_t* const*, const int*, const int*,
                const std::size_t*, Words, const int*, Words, int, void* const*,
                const std::int64_t* const*, const int*, const int*, const std::size_t*, Words,
                const int*);

  int (*pass_count)();
  void (*get_pass)(int index, Callback* pass, const char** name);
  /// Has the same two lists after its name.
  int (*run_pass)(Callback, const char* json, char** new_json, Words keys, Words values, int count,
                  const char* name, Words, int, void* const*, const std::int64_t* const*,
                  const int*, const int*, const std::size_t*, Words, const int*, Words, int,
                  void* const*, const std::int64_t* const*, const int*, const int*,
                  const std::size_t*, Words, const int*, AllocateArray allocate,
                  const void* context);
};

}  // namespace emmex::extension
