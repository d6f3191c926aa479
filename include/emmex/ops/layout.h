#pragma once

// Operators that reshape, reorder, repeat and join arrays.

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
/// The same elements under another shape.
inline constexpr Function<Reshape> reshape{"Reshape"};

/// Merges all axes but the first into one.
inline constexpr Function<> flatten{"Flatten"};

struct ExpandDims {
  std::int64_t axis = 0;
};
/// Inserts an axis of size 1.
inline constexpr Function<ExpandDims> expand_dims{"expand_dims"};

struct Squeeze {
  std::optional<Shape> axis{};
};
/// Removes axes of size 1.
inline constexpr Function<Squeeze> squeeze{"squeeze"};

struct Transpose {
  Shape axes{};
};
/// Reorders the axes.
inline constexpr Function<Transpose> transpose{"transpose"};

struct SwapAxis {
  std::int64_t dim1 = 0;
  std::int64_t dim2 = 0;
};
/// Exchanges two axes.
inline constexpr Function<SwapAxis> swap_axes{"SwapAxis"};

struct Concat {
  std::int64_t num_args = 0;
  std::int64_t dim = 1;
};
/// Joins the inputs along an axis. Inputs: data (a list).
inline constexpr Function<Concat> concat{"Concat"};

struct BroadcastTo {
  Shape shape{};
};
/// Repeats axes of size 1.
inline constexpr Function<BroadcastTo> broadcast_to{"broadcast_to"};

struct Tile {
  Shape reps{};
};
/// Repeats the whole array.
inline constexpr Function<Tile> tile{"tile"};

struct Repeat {
  std::int64_t repeats = 0;
  std::optional<std::int64_t> axis{};
};
/// Repeats each element.
inline constexpr Function<Repeat> repeat{"repeat"};

struct Stack {
  std::int64_t axis = 0;
  std::int64_t num_args = 0;
};
/// Joins inputs of one shape along a new axis. Inputs: data (a list).
inline constexpr Function<Stack> stack{"stack"};

// Flattens and joins the parts of an RNN's parameters.
/// Joins the parts of an RNN's parameters. Inputs: data (a list).
inline constexpr Function<Concat> rnn_param_concat{"_rnn_param_concat"};

/// Takes data, and the tensor whose dimensions replace some of its own.
struct ReshapeLike {
  std::optional<std::int64_t> lhs_begin{};
  std::optional<std::int64_t> lhs_end{};
  std::optional<std::int64_t> rhs_begin{};
  std::optional<std::int64_t> rhs_end{};
};
/// Reshapes lhs, or a range of its axes, like rhs or a range of its axes. Inputs: lhs, rhs.
inline constexpr Function<ReshapeLike> reshape_like{"reshape_like"};

struct BroadcastAxis {
  Shape axis{};
  Shape size{};
};
/// Repeats the given axes, which have size 1.
inline constexpr Function<BroadcastAxis> broadcast_axis{"broadcast_axis"};

/// Takes data, and the tensor whose dimensions it gets.
struct BroadcastLike {
  std::optional<Shape> lhs_axes{};
  std::optional<Shape> rhs_axes{};
};
/// Repeats axes of size 1, up to another array's dimensions. Inputs: lhs, rhs.
inline constexpr Function<BroadcastLike> broadcast_like{"broadcast_like"};

struct Reverse {
  Shape axis{};
};
/// Reverses the elements along some axes.
inline constexpr Function<Reverse> reverse{"reverse"};

struct Blocks {
  std::int64_t block_size = 0;
};
/// Spreads the channels of each pixel over a block of pixels.
inline constexpr Function<Blocks> depth_to_space{"depth_to_space"};
/// Gathers each block of pixels into the channels of one.
inline constexpr Function<Blocks> space_to_depth{"space_to_depth"};

struct Diag {
  std::int64_t k = 0;
  std::int64_t axis1 = 0;
  std::int64_t axis2 = 1;
};
/// The matrix with a vector as its diagonal, or the diagonal across two axes.
inline constexpr Function<Diag> diag{"diag"};

}  // namespace emmex::op
