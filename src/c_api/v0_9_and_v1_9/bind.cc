// The C functions that bind and reshape executors.

#include "emmex/c/v1_9/bind.h"

#include "array/binding.h"
#include "array/sparse/parts.h"
#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "c_api/support/executor_handle.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

GradReq request_named(std::string_view name) {
  if (name == "null") return GradReq::kNull;
  if (name == "write") return GradReq::kWrite;
  if (name == "add") return GradReq::kAdd;
  fail("grad_req is 'null', 'write' or 'add', not '{}'", name);
}

// One request for all arguments if the count is 0; else by name, or by position without names.
ByName<GradReq> requests_of(const Symbol& symbol, uint32_t count, const char** names,
                            const char** kinds) {
  std::vector<GradReq> requests =
      map_to_vector(strings_of(kinds, count == 0 && kinds != nullptr ? 1 : count, "grad_req_types"),
                    request_named);
  if (count > 0 && names != nullptr) return by_name(names, std::move(requests));
  const std::vector<std::string> arguments = symbol.arguments();
  if (count > 0 && count != arguments.size())
    fail("the symbol has {} arguments, but grad_req lists {}", arguments.size(), count);
  ByName<GradReq> named;
  for (std::size_t i = 0; i < arguments.size() && !requests.empty(); ++i)
    named.emplace(arguments[i], requests[count == 0 ? 0 : i]);
  return named;
}

struct ArrayResults {
  uint32_t* argument_count;
  NDArrayHandle** arguments;
  NDArrayHandle** gradients;
  uint32_t* state_count;
  NDArrayHandle** states;
};

void return_executor(BoundGraph executor, const ArrayResults& results, ExecutorHandle* out) {
  const ArraysByRole arrays = arrays_by_role(executor);
  NDArrayHandle*& arguments = not_null(results.arguments, "in_args");
  NDArrayHandle*& gradients = not_null(results.gradients, "arg_grads");
  NDArrayHandle*& states = not_null(results.states, "aux_states");
  not_null(results.argument_count, "num_in_args") = arrays.arguments.size();
  not_null(results.state_count, "num_aux_states") = arrays.auxiliary_states.size();
  return_handle(out, std::move(executor));
  thread_local Handles argument_store;
  thread_local Handles gradient_store;
  thread_local Handles state_store;
  arguments = argument_store.lend(arrays.arguments);
  gradients = gradient_store.lend(arrays.gradients);
  states = state_store.lend(arrays.auxiliary_states);
}

void return_pool(const ByName<NDArray>& pool, int* count, const char*** names,
                 NDArrayHandle** arrays) {
  thread_local Strings name_store;
  thread_local Handles array_store;
  name_store.write(map_to_vector(std::views::keys(pool)), count, names);
  *arrays = array_store.lend(map_to_vector(std::views::values(pool)));
}

// Calls the 64-bit or newest form of a function, with the dimensions converted.
template <class Target, class Dimension, class Call>
int with_dimensions(uint32_t count, const uint32_t* offsets, const Dimension* dimensions,
                    const Call& call) {
  std::vector<Target> converted;
  const int status = guard([&] {
    check_length(count, "shapes");
    if (count > 0)
      converted =
          dimensions_of<Target>(shape_of(dimensions, (&not_null(offsets, "shape_idx"))[count]));
  });
  return status == 0 ? call(converted.data()) : status;
}

}  // namespace

int MXExecutorBind(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t len,
                   NDArrayHandle* in_args, NDArrayHandle* arg_grad_store, uint32_t* grad_req_type,
                   uint32_t aux_states_len, NDArrayHandle* aux_states, ExecutorHandle* out) {
  return MXExecutorBindX(symbol_handle, dev_type, dev_id, 0, nullptr, nullptr, nullptr, len,
                         in_args, arg_grad_store, grad_req_type, aux_states_len, aux_states, out);
}

int MXExecutorBindX(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_map_keys,
                    const char** map_keys, const int* map_dev_types, const int* map_dev_ids,
                    uint32_t len, NDArrayHandle* in_args, NDArrayHandle* arg_grad_store,
                    uint32_t* grad_req_type, uint32_t aux_states_len, NDArrayHandle* aux_states,
                    ExecutorHandle* out) {
  return MXExecutorBindEX(symbol_handle, dev_type, dev_id, num_map_keys, map_keys, map_dev_types,
                          map_dev_ids, len, in_args, arg_grad_store, grad_req_type, aux_states_len,
                          aux_states, nullptr, out);
}

int MXExecutorBindEX(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_map_keys,
                     const char** map_keys, const int* map_dev_types, const int* map_dev_ids,
                     uint32_t len, NDArrayHandle* in_args, NDArrayHandle* arg_grad_store,
                     uint32_t* grad_req_type, uint32_t aux_states_len, NDArrayHandle* aux_states,
                     ExecutorHandle shared_exec, ExecutorHandle* out) {
  return guard([&] {
    const ArraysByRole arrays = {arrays_of(in_args, len, "in_args"),
                                 optional_arrays_of(arg_grad_store, len),
                                 arrays_of(aux_states, aux_states_len, "aux_states")};
    const auto requests = map_to_vector(list_of(grad_req_type, len, "grad_req_type"), request_of);
    return_handle(out, bind_by_role(symbol_of(symbol_handle),
                                    placement_of(dev_type, dev_id, num_map_keys, map_keys,
                                                 map_dev_types, map_dev_ids),
                                    arrays, requests, static_cast<const BoundGraph*>(shared_exec)));
  });
}

int MXExecutorSimpleBindEx64(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const int64_t* shape_data,
    const uint32_t* shape_idx, uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
    uint32_t num_stypes, const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out) {
  return guard([&] {
    const Symbol& symbol = symbol_of(symbol_handle);
    auto storages = map_to_vector(list_of(stypes, num_stypes, "stypes"), sparse::storage_from_code);
    const std::vector<std::string> shared =
        strings_of(shared_arg_name_list, num_shared_arg_names, "shared_arg_name_list");
    Binding binding = {
        .shapes = partial_shapes_of(num_shapes, shape_names, shape_idx, shape_data),
        .types = by_name(dtype_names, dtypes_of(dtypes, num_dtypes)),
        .storages = by_name(stype_names, std::move(storages)),
        .requests = requests_of(symbol, grad_req_list_len, grad_req_names, grad_req_types),
        .donor = static_cast<const BoundGraph*>(shared_exec_handle),
        .shared_names = {shared.begin(), shared.end()}};
    ByName<NDArray> pool;
    if (not_null(shared_buffer_len, "shared_buffer_len") >= 0) {
      not_null(updated_shared_buffer_name_list, "updated_shared_buffer_name_list");
      not_null(updated_shared_buffer_handle_list, "updated_shared_buffer_handle_list");
      pool = by_name(
          shared_buffer_name_list,
          arrays_of(shared_buffer_handle_list, *shared_buffer_len, "shared_buffer_handle_list"));
      binding.pool = &pool;
    }
    return_executor(allocate_and_bind(symbol,
                                      placement_of(dev_type, dev_id, num_g2c_keys, g2c_keys,
                                                   g2c_dev_types, g2c_dev_ids),
                                      binding),
                    {num_in_args, in_args, arg_grads, num_aux_states, aux_states}, out);
    if (binding.pool != nullptr)
      return_pool(pool, shared_buffer_len, updated_shared_buffer_name_list,
                  updated_shared_buffer_handle_list);
  });
}

int MXExecutorSimpleBind(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const uint32_t* shape_data,
    const uint32_t* shape_idx, uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
    uint32_t num_stypes, const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out) {
  return with_dimensions<int64_t>(
      num_shapes, shape_idx, shape_data, [&](const int64_t* dimensions) {
        return MXExecutorSimpleBindEx64(
            symbol_handle, dev_type, dev_id, num_g2c_keys, g2c_keys, g2c_dev_types, g2c_dev_ids,
            grad_req_list_len, grad_req_names, grad_req_types, num_shapes, shape_names, dimensions,
            shape_idx, num_dtypes, dtype_names, dtypes, num_stypes, stype_names, stypes,
            num_shared_arg_names, shared_arg_name_list, shared_buffer_len, shared_buffer_name_list,
            shared_buffer_handle_list, updated_shared_buffer_name_list,
            updated_shared_buffer_handle_list, num_in_args, in_args, arg_grads, num_aux_states,
            aux_states, shared_exec_handle, out);
      });
}

int MXExecutorSimpleBindEx(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const int* shape_data, const uint32_t* shape_idx,
    uint32_t num_dtypes, const char** dtype_names, const int* dtypes, uint32_t num_stypes,
    const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out) {
  return with_dimensions<int64_t>(
      num_shapes, shape_idx, shape_data, [&](const int64_t* dimensions) {
        return MXExecutorSimpleBindEx64(
            symbol_handle, dev_type, dev_id, num_g2c_keys, g2c_keys, g2c_dev_types, g2c_dev_ids,
            grad_req_list_len, grad_req_names, grad_req_types, num_shapes, shape_names, dimensions,
            shape_idx, num_dtypes, dtype_names, dtypes, num_stypes, stype_names, stypes,
            num_shared_arg_names, shared_arg_name_list, shared_buffer_len, shared_buffer_name_list,
            shared_buffer_handle_list, updated_shared_buffer_name_list,
            updated_shared_buffer_handle_list, num_in_args, in_args, arg_grads, num_aux_states,
            aux_states, shared_exec_handle, out);
      });
}

int MXExecutorReshapeEx(int partial_shaping, int allow_up_sizing, int dev_type, int dev_id,
                        uint32_t num_map_keys, const char** map_keys, const int* map_dev_types,
                        const int* map_dev_ids, uint32_t num_shapes, const char** shape_names,
                        const int* shape_data, const uint32_t* shape_idx, uint32_t* num_in_args,
                        NDArrayHandle** in_args, NDArrayHandle** arg_grads,
                        uint32_t* num_aux_states, NDArrayHandle** aux_states,
                        ExecutorHandle shared_exec, ExecutorHandle* out) {
  return guard([&] {
    const Reshaping reshaping = {partial_shapes_of(num_shapes, shape_names, shape_idx, shape_data),
                                 partial_shaping != 0, allow_up_sizing != 0};
    return_executor(
        reshaped(executor_of(shared_exec),
                 placement_of(dev_type, dev_id, num_map_keys, map_keys, map_dev_types, map_dev_ids),
                 reshaping),
        {num_in_args, in_args, arg_grads, num_aux_states, aux_states}, out);
  });
}

int MXExecutorReshape(int partial_shaping, int allow_up_sizing, int dev_type, int dev_id,
                      uint32_t num_map_keys, const char** map_keys, const int* map_dev_types,
                      const int* map_dev_ids, uint32_t num_shapes, const char** shape_names,
                      const uint32_t* shape_data, const uint32_t* shape_idx, uint32_t* num_in_args,
                      NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
                      NDArrayHandle** aux_states, ExecutorHandle shared_exec, ExecutorHandle* out) {
  return with_dimensions<int>(num_shapes, shape_idx, shape_data, [&](const int* dimensions) {
    return MXExecutorReshapeEx(partial_shaping, allow_up_sizing, dev_type, dev_id, num_map_keys,
                               map_keys, map_dev_types, map_dev_ids, num_shapes, shape_names,
                               dimensions, shape_idx, num_in_args, in_args, arg_grads,
                               num_aux_states, aux_states, shared_exec, out);
  });
}
