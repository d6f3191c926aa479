#pragma once

// Joins names into a list for an error message.

#include <cstddef>
#include <iterator>
#include <string>

#include "base/error.h"

namespace emmex::formats {

/// Names for a message, as "a, b, c"; those past `most` are only counted.
template <class Names>
std::string listing(const Names& names, std::size_t most = 8) {
  std::string out;
  std::size_t count = 0;
  for (const auto& name : names) {
    if (count == most) return text("{} and {} more", out, std::size(names) - most);
    if (count++ > 0) out += ", ";
    out += name;
  }
  return out;
}

}  // namespace emmex::formats
