#pragma once

#include "script/syntax/tree.h"

namespace emmex::script {

/// A method that is a graph, in the TorchScript language and indented for a class. One error lists
/// the operators that have no form there.
std::string graph_source(const Function& method, const Object& module);

}  // namespace emmex::script
