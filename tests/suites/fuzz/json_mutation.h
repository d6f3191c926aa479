#pragma once

#include "suites/fuzz/target.h"

namespace emmex::fuzz {

/// Changes one value in one of the input's parts, so that this stays JSON if it was.
std::string mutated_json(std::string_view input, std::mt19937& draws);

}  // namespace emmex::fuzz
