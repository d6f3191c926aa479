#pragma once

#include "emmex/module.h"

namespace emmex::torchscript {

/// The tensors among a method's arguments, under the names that Module::to_checkpoint gives them.
std::vector<Named<NDArray>> inputs_of(const Module& module, std::string_view method,
                                      const std::vector<Dynamic>& examples);

}  // namespace emmex::torchscript
