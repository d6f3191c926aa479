#pragma once

// Names the inputs of a method that is traced for export.

#include "emmex/module.h"

namespace emmex::torchscript {

/// The tensors among a method's arguments, named as Module::to_checkpoint names them.
std::vector<Named<NDArray>> inputs_of(const Module& module, std::string_view method,
                                      const std::vector<Dynamic>& examples);

}  // namespace emmex::torchscript
