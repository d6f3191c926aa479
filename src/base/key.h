#pragma once

// Cache keys are strings of raw bytes.

#include <string>
#include <type_traits>

#include "emmex/shape.h"

namespace emmex {

template <class T>
  requires std::is_scalar_v<T>
void append_to_key(std::string& key, T value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));  // NOLINT(*-sizeof-expression)
}

inline void append_to_key(std::string& key, const Shape& shape) {
  append_to_key(key, shape.has_rank() ? shape.rank() : -1);
  for (const std::int64_t dimension : shape) append_to_key(key, dimension);
}

}  // namespace emmex
