#pragma once

// Writes a Symbol as TorchScript source.

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// A method that is a graph, in the TorchScript language and indented for a class. One error lists
/// the operators that have no form there.
std::string graph_source(const Function& method, const Object& module);

}  // namespace emmex::torchscript
