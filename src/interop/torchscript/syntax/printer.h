#pragma once

// Parsed code as text again, in the dialect that PyTorch's loader reads.

#include <set>

#include "base/function_ref.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// What to write for the name of a library's class, function or constant.
using Renamer = FunctionRef<std::string(const std::string& name)>;

/// `def NAME(...):` and the body, with `indent` spaces before each line. The calls among
/// `module_calls` get their `.forward` spelled out.
std::string source_of(const Function& function, int indent, Renamer rename,
                      const std::set<const Expression*>& module_calls = {});
std::string source_of(const Expression& expression, Renamer rename);
Type renamed(Type type, Renamer rename);

}  // namespace emmex::torchscript
