// The C functions for CUDA kernels that are compiled at run time.

#include "emmex/c/shared/rtc.h"

#include "array/user_kernel.h"
#include "c_api/support/arguments.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// Kernels keep their module alive.
using Module = std::shared_ptr<engine::UserModule>;

const UserKernel& kernel_of(void* handle) { return object_of<UserKernel>(handle); }

std::vector<UserKernel::NamedArray> named_arrays(uint32_t count, char** names,
                                                 NDArrayHandle* handles) {
  const std::vector<NDArray> arrays = arrays_of(handles, count, "arrays");
  std::vector<UserKernel::NamedArray> named;
  for (std::string& name : strings_of(names, count, "names"))
    named.push_back({std::move(name), arrays[named.size()]});
  return named;
}

}  // namespace

int MXRtcCreate(char* name, uint32_t num_input, uint32_t num_output, char** input_names,
                char** output_names, NDArrayHandle* inputs, NDArrayHandle* outputs, char* kernel,
                RtcHandle* out) {
  return guard([&] {
    RtcHandle& result = not_null(out, "out");
    result = new UserKernel(UserKernel::from_body(
        string_of(name, "name"), named_arrays(num_input, input_names, inputs),
        named_arrays(num_output, output_names, outputs), string_of(kernel, "kernel")));
  });
}

int MXRtcPush(RtcHandle handle, uint32_t num_input, uint32_t num_output, NDArrayHandle* inputs,
              NDArrayHandle* outputs, uint32_t grid_dim_x, uint32_t grid_dim_y, uint32_t grid_dim_z,
              uint32_t block_dim_x, uint32_t block_dim_y, uint32_t block_dim_z) {
  return guard([&] {
    const UserKernel& kernel = kernel_of(handle);
    if (num_output == 0) fail("a kernel runs where its outputs are, so it needs one");
    std::vector<UserKernel::Argument> arguments;
    for (const NDArray& array : arrays_of(inputs, num_input, "inputs"))
      arguments.push_back({array});
    for (const NDArray& array : arrays_of(outputs, num_output, "outputs"))
      arguments.push_back({array});
    kernel.launch(arguments[num_input].array.context(), arguments,
                  {{grid_dim_x, grid_dim_y, grid_dim_z}, {block_dim_x, block_dim_y, block_dim_z}});
  });
}

int MXRtcFree(RtcHandle handle) {
  return guard([&] { delete static_cast<UserKernel*>(handle); });
}

int MXRtcCudaModuleCreate(const char* source, int num_options, const char** options,
                          int num_exports, const char** exports, CudaModuleHandle* out) {
  return guard([&] {
    CudaModuleHandle& result = not_null(out, "out");
    result = new Module(engine::driver().compile(string_of(source, "source"),
                                                 strings_of(options, num_options, "options"),
                                                 strings_of(exports, num_exports, "exports")));
  });
}

int MXRtcCudaModuleFree(CudaModuleHandle handle) {
  return guard([&] { delete static_cast<Module*>(handle); });
}

int MXRtcCudaKernelCreate(CudaModuleHandle handle, const char* name, int num_args, int* is_ndarray,
                          int* is_const, int* arg_types, CudaKernelHandle* out) {
  return guard([&] {
    CudaKernelHandle& result = not_null(out, "out");
    const Module& module = object_of<Module>(handle);
    const auto are_arrays = list_of(is_ndarray, num_args, "is_ndarray");
    const auto are_const = list_of(is_const, num_args, "is_const");
    std::vector<UserKernel::Parameter> parameters;
    for (const int code : list_of(arg_types, num_args, "arg_types")) {
      const std::size_t i = parameters.size();
      parameters.push_back({dtype_from_code(code), are_arrays[i] != 0, are_const[i] == 0});
    }
    result = new UserKernel(module, string_of(name, "name"), std::move(parameters));
  });
}

int MXRtcCudaKernelFree(CudaKernelHandle handle) { return MXRtcFree(handle); }

int MXRtcCudaKernelCall(CudaKernelHandle handle, int dev_id, void** args, uint32_t grid_dim_x,
                        uint32_t grid_dim_y, uint32_t grid_dim_z, uint32_t block_dim_x,
                        uint32_t block_dim_y, uint32_t block_dim_z, uint32_t shared_mem) {
  return guard([&] {
    const UserKernel& kernel = kernel_of(handle);
    std::vector<UserKernel::Argument> arguments;
    for (void* const given : list_of(args, kernel.parameters().size(), "args")) {
      if (given == nullptr) fail("argument {} is a null pointer", arguments.size());
      const bool is_array = kernel.parameters()[arguments.size()].is_array;
      arguments.push_back({is_array ? array_of(given) : NDArray(), given});
    }
    kernel.launch(gpu(dev_id), arguments,
                  {{grid_dim_x, grid_dim_y, grid_dim_z},
                   {block_dim_x, block_dim_y, block_dim_z},
                   shared_mem});
  });
}
