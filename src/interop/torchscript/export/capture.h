#pragma once

#include "emmex/module.h"

namespace emmex::torchscript {

/// A variable that states its dtype.
Symbol input_variable(const std::string& name, DType dtype);
/// The tensors among a method's arguments, under the names that Module::to_checkpoint gives them.
std::vector<Named<NDArray>> inputs_of(const Module& module, std::string_view method,
                                      const std::vector<Dynamic>& examples);

}  // namespace emmex::torchscript
