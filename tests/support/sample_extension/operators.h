#pragma once

// A library for the tests of MXLoadLib. It has the entry points of MXNet's extension interface
// itself, where a user's library gets them from MXNet's lib_api.cc. Stock MXNet loads it too.

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>

#include "extension/entry_points.h"

namespace sample {

using namespace emmex::extension;
using Attributes = std::map<std::string, std::string>;

inline Attributes attributes_of(Words keys, Words values, int count) {
  Attributes attributes;
  for (int i = 0; i < count; ++i) attributes[keys[i]] = values[i];
  return attributes;
}

/// For the caller to free.
template <class T>
T* handed_over(std::size_t count) {
  return static_cast<T*>(std::calloc(count + 1, sizeof(T)));
}

/// Notes the message, and gives the status of a failure.
int failure(const std::string& message);

}  // namespace sample
