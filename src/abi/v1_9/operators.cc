#include "emmex/c/v1_9/operators.h"

#include "abi/common/arguments.h"
#include "abi/common/calls.h"
#include "abi/common/host_operators.h"
#include "abi/common/operator_listing.h"
#include "emmex/function.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

int no_such_function() {
  return guard(
      [] { fail("there are no legacy functions; call the operator with MXImperativeInvoke"); });
}

}  // namespace

int MXListAllOpNames(uint32_t* out_size, const char*** out_array) {
  return guard([&] {
    not_null(out_size, "out_size") = operator_names().size();
    not_null(out_array, "out_array") = operator_names().data();
  });
}

int NNListAllOpNames(uint32_t* out_size, const char*** out_array) {
  return MXListAllOpNames(out_size, out_array);
}

int NNGetOpHandle(const char* op_name, OpHandle* out) {
  return guard([&] {
    not_null(out, "out") = handle_of(ops::operator_named(string_of(op_name, "op_name")));
  });
}

int MXSymbolListAtomicSymbolCreators(uint32_t* out_size, AtomicSymbolCreator** out_array) {
  return guard([&] {
    static auto* const handles = [] {
      auto* const all = new std::vector<void*>;
      for (const ops::Operator* op : ops::all_operators()) all->push_back(handle_of(*op));
      return all;
    }();
    not_null(out_size, "out_size") = handles->size();
    not_null(out_array, "out_array") = handles->data();
  });
}

int MXSymbolGetAtomicSymbolName(AtomicSymbolCreator creator, const char** name) {
  return guard([&] { not_null(name, "name") = operator_of(creator).name.c_str(); });
}

int MXSymbolGetAtomicSymbolInfo(AtomicSymbolCreator creator, const char** name,
                                const char** description, uint32_t* num_args,
                                const char*** arg_names, const char*** arg_type_infos,
                                const char*** arg_descriptions, const char** key_var_num_args,
                                const char** return_type) {
  return guard([&] {
    const ops::Operator& op = operator_of(creator);
    OperatorListing& listing = listing_of(op);
    not_null(name, "name") = op.name.c_str();
    not_null(description, "description") = op.doc.c_str();
    not_null(num_args, "num_args") = listing.names.size();
    not_null(arg_names, "arg_names") = listing.names.data();
    not_null(arg_type_infos, "arg_type_infos") = listing.types.data();
    not_null(arg_descriptions, "arg_descriptions") = listing.descriptions.data();
    not_null(key_var_num_args, "key_var_num_args") = op.count_param.c_str();
    if (return_type != nullptr) *return_type = nullptr;
  });
}

int NNGetOpInfo(OpHandle op, const char** name, const char** description, uint32_t* num_args,
                const char*** arg_names, const char*** arg_type_infos,
                const char*** arg_descriptions, const char** return_type) {
  const char* count_name = nullptr;
  return MXSymbolGetAtomicSymbolInfo(op, name, description, num_args, arg_names, arg_type_infos,
                                     arg_descriptions, &count_name, return_type);
}

int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals) {
  return guard([&] {
    const ops::Operator& op = operator_of(creator);
    const std::vector<NDArray> arrays = arrays_of(inputs, num_inputs, "inputs");
    const Attrs attrs = attrs_of(num_params, param_keys, param_vals);
    compute_outputs(num_outputs, outputs, [&](const std::vector<NDArray>& targets) {
      return emmex::invoke(op.name, arrays, attrs, targets);
    });
  });
}

int MXImperativeInvokeEx(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                         int* num_outputs, NDArrayHandle** outputs, int num_params,
                         const char** param_keys, const char** param_vals, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return MXImperativeInvoke(creator, num_inputs, inputs, num_outputs, outputs, num_params,
                              param_keys, param_vals);
  });
}

int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator) {
  return guard([&] { register_host_operator(op_type, creator); });
}

int MXListFunctions(uint32_t* out_size, FunctionHandle** out_array) {
  return guard([&] {
    not_null(out_size, "out_size") = 0;
    not_null(out_array, "out_array") = nullptr;
  });
}

int MXGetFunction(const char* name, FunctionHandle* out) {
  return guard([&] {
    string_of(name, "name");
    not_null(out, "out") = nullptr;
  });
}

int MXFuncGetInfo(FunctionHandle /*fun*/, const char** /*name*/, const char** /*description*/,
                  uint32_t* /*num_args*/, const char*** /*arg_names*/,
                  const char*** /*arg_type_infos*/, const char*** /*arg_descriptions*/,
                  const char** /*return_type*/) {
  return no_such_function();
}

int MXFuncDescribe(FunctionHandle /*fun*/, uint32_t* /*num_use_vars*/, uint32_t* /*num_scalars*/,
                   uint32_t* /*num_mutate_vars*/, int* /*type_mask*/) {
  return no_such_function();
}

int MXFuncInvoke(FunctionHandle /*fun*/, NDArrayHandle* /*use_vars*/, float* /*scalar_args*/,
                 NDArrayHandle* /*mutate_vars*/) {
  return no_such_function();
}

int MXFuncInvokeEx(FunctionHandle /*fun*/, NDArrayHandle* /*use_vars*/, float* /*scalar_args*/,
                   NDArrayHandle* /*mutate_vars*/, int /*num_params*/, char** /*param_keys*/,
                   char** /*param_vals*/) {
  return no_such_function();
}
