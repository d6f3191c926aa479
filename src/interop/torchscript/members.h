#pragma once

// Traversal of a module's members and submodules.

#include "base/function_ref.h"
#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

/// Visits the members of a module that are no modules, and then if `recursive` those of its
/// children in the same way. The path leads from `module`.
void for_each_member(Object& module, bool recursive,
                     FunctionRef<void(const std::string& path, Member& member)> visit);
/// Visits the module, under an empty path, and all its descendants, parents first.
void for_each_module(const ObjectPointer& module,
                     FunctionRef<void(const std::string& path, const ObjectPointer& found)> visit);

}  // namespace emmex::torchscript
