#include "emmex/runtime.h"

namespace emmex {

std::string_view version() { return EMMEX_VERSION; }

}  // namespace emmex
