#pragma once

#include <cstdint>
#include <optional>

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

struct ExpandDims {
  std::int64_t axis = 0;
};
inline constexpr Function<ExpandDims> expand_dims{"expand_dims"};

struct Squeeze {
  std::optional<Shape> axis{};
};
inline constexpr Function<Squeeze> squeeze{"squeeze"};

struct Transpose {
  Shape axes{};
};
inline constexpr Function<Transpose> transpose{"transpose"};

struct SwapAxis {
  std::int64_t dim1 = 0;
  std::int64_t dim2 = 0;
};
inline constexpr Function<SwapAxis> swap_axes{"SwapAxis"};

struct Concat {
  std::int64_t num_args = 0;
  std::int64_t dim = 1;
};
inline constexpr Function<Concat> concat{"Concat"};

struct BroadcastTo {
  Shape shape{};
};
inline constexpr Function<BroadcastTo> broadcast_to{"broadcast_to"};

struct Tile {
  Shape reps{};
};
inline constexpr Function<Tile> tile{"tile"};

struct Repeat {
  std::int64_t repeats = 0;
  std::optional<std::int64_t> axis{};
};
inline constexpr Function<Repeat> repeat{"repeat"};

}  // namespace emmex::op
