#pragma once

#include <set>

#include "script/value.h"

namespace emmex::script {

/// The names of the unsupported operators on any branch of the code that a method can call.
std::set<std::string> missing_operators(Object& module, std::string_view method);

}  // namespace emmex::script
