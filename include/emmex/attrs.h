#pragma once

// Attrs, the text form of operator parameters.

#include <functional>
#include <map>
#include <string>

namespace emmex {

/// Parameters and annotations as text, the way that symbol files and frontends give them.
using Attrs = std::map<std::string, std::string, std::less<>>;

}  // namespace emmex
