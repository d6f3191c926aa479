#pragma once

// A library's constants, without reference cycles. An object among them points to its class, and so
// into the library; if that pointer owned the library, neither would ever be freed.

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Moves the constants into the library. Nothing else may refer to them.
void set_constants(Library& library, IValues constants);

/// A constant that holds objects or enums is returned as a copy, which keeps the library alive.
IValue constant_of(const Library& library, std::size_t number);

}  // namespace emmex::torchscript
