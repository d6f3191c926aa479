#pragma once

// Writes a graph as MXNet's symbol JSON.

#include "emmex/symbol.h"
#include "ops/spelling.h"

namespace emmex::formats {

/// Symbol JSON, as MXNet 1.9 or 2.0 writes it.
std::string write_symbol(const Symbol& symbol, ops::Spelling spelling);

}  // namespace emmex::formats
