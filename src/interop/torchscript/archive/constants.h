#pragma once

// An object among a library's constants points to its class, and so into the library itself. If
// that pointer owned the library, neither would ever be freed.

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Gives the library its constants, to which nothing else may refer.
void set_constants(Library& library, IValues constants);

/// One that holds objects or enums comes as a copy, which keeps the library alive.
IValue constant_of(const Library& library, std::size_t number);

}  // namespace emmex::torchscript
