#pragma once

// Kernels that a program provides as CUDA source.

#include <memory>
#include <string>
#include <vector>

#include "emmex/ndarray.h"
#include "engine/driver.h"

namespace emmex {

class UserKernel {
 public:
  struct Parameter {
    DType dtype = DType::kFloat32;
    bool is_array = true;
    bool is_written = false;
  };

  /// An array, or else the address of a number of the parameter's dtype.
  struct Argument {
    NDArray array{};
    const void* number = nullptr;
  };

  UserKernel(std::shared_ptr<engine::UserModule> module, std::string name,
             std::vector<Parameter> parameters)
      : module_(std::move(module)), name_(std::move(name)), parameters_(std::move(parameters)) {}

  struct NamedArray {
    std::string name;
    NDArray example;
  };
  /// MXNet's first form: the body of a kernel on float32 arrays. It sees each array `x` beside the
  /// constants `x_ndim` and `x_dims`, which are those of its example.
  static UserKernel from_body(const std::string& name, const std::vector<NamedArray>& inputs,
                              const std::vector<NamedArray>& outputs, const std::string& body);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  /// Submits it, in order with all other work on its arrays.
  void launch(Context context, const std::vector<Argument>& arguments,
              const engine::LaunchShape& shape) const;

 private:
  std::shared_ptr<engine::UserModule> module_;
  std::string name_;
  std::vector<Parameter> parameters_;
};

}  // namespace emmex
