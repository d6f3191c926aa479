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

struct Stack {
  std::int64_t axis = 0;
  std::int64_t num_args = 0;
};
inline constexpr Function<Stack> stack{"stack"};

/// Flattens and joins the parts of an RNN's parameters.
inline constexpr Function<Concat> rnn_param_concat{"_rnn_param_concat"};

/// Takes data, and the tensor whose dimensions replace some of its own.
struct ReshapeLike {
  std::optional<std::int64_t> lhs_begin{};
  std::optional<std::int64_t> lhs_end{};
  std::optional<std::int64_t> rhs_begin{};
  std::optional<std::int64_t> rhs_end{};
};
inline constexpr Function<ReshapeLike> reshape_like{"reshape_like"};

struct BroadcastAxis {
  Shape axis{};
  Shape size{};
};
inline constexpr Function<BroadcastAxis> broadcast_axis{"broadcast_axis"};

/// Takes data, and the tensor whose dimensions it gets.
struct BroadcastLike {
  std::optional<Shape> lhs_axes{};
  std::optional<Shape> rhs_axes{};
};
inline constexpr Function<BroadcastLike> broadcast_like{"broadcast_like"};

struct Reverse {
  Shape axis{};
};
inline constexpr Function<Reverse> reverse{"reverse"};

struct Blocks {
  std::int64_t block_size = 0;
};
inline constexpr Function<Blocks> depth_to_space{"depth_to_space"};
inline constexpr Function<Blocks> space_to_depth{"space_to_depth"};

struct Diag {
  std::int64_t k = 0;
  std::int64_t axis1 = 0;
  std::int64_t axis2 = 1;
};
inline constexpr Function<Diag> diag{"diag"};

}  // namespace emmex::op
