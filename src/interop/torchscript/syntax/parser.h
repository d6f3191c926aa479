#pragma once

// Parses TorchScript statements, functions and classes.

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Adds an archive's file of classes and functions, whose names get `prefix` and a dot in front.
/// Operators may be missing: a call of one fails when it runs.
void parse_file(Library& library, SourceFile source, const std::string& prefix);
/// Reads methods into a new library. An operator that is missing is an error.
std::vector<FunctionPointer> parse_methods(std::string_view source);
Type parse_type(std::string_view source);

}  // namespace emmex::torchscript
