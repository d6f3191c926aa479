#pragma once

// Name resolution for parsed code.

#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Assigns slots to variables, looks operators up, and checks the targets of assignments.
void resolve_names(Function& function);
/// Resolves an expression outside any function.
void resolve_names(Expression& expression, const Library& library, const SourceFile& source);

/// Whether the interpreter itself carries out a call of that global name.
bool is_special_form(std::string_view name);
/// Whether a global name is an operator's by its form, be the operator there or missing.
bool names_operator(std::string_view name);
/// The value of `CONSTANTS.cN`, or the library's function, class or enum member of that name.
std::optional<IValue> find_global(const Library& library, std::string_view name);

}  // namespace emmex::torchscript
