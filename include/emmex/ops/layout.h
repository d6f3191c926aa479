#pragma once

#include <cstdint>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

struct Reshape {
  Shape shape{};
  bool reverse = false;
  Shape target_shape{};
  bool keep_highest = false;
};
inline constexpr Function<Reshape> reshape{"Reshape"};

inline constexpr Function<> flatten{"Flatten"};

struct Transpose {
  Shape axes{};
};
inline constexpr Function<Transpose> transpose{"transpose"};

struct Concat {
  std::int64_t num_args = 0;
  std::int64_t dim = 1;
};
inline constexpr Function<Concat> concat{"Concat"};

}  // namespace emmex::op
