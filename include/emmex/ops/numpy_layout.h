#pragma once

// NumPy's operators that reshape, reorder, join and split arrays.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/function.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/shape.h"

namespace emmex::op::np {

/// A copy of the input. Inputs: a.
inline constexpr Function<> copy{"_np_copy"};

struct Reshape {
  Shape newshape{};
  std::string order = "C";
};
/// The same elements under another shape. Inputs: a.
inline constexpr Function<Reshape> reshape{"_np_reshape"};

/// Besides -1, the shape may hold codes: see docs/operators.md.
struct CodedReshape {
  Shape newshape{};
  bool reverse = false;
  std::string order = "C";
};
/// The same elements under a shape that may refer to the input's. Inputs: a.
inline constexpr Function<CodedReshape> coded_reshape{"_npx_reshape"};

/// Removes axes of size 1. Inputs: a.
inline constexpr Function<Squeeze> squeeze{"_np_squeeze"};
/// Each input with at least one axis. Inputs: arys (a list).
inline constexpr Function<InputCount> atleast_1d{"_np_atleast_1d"};
/// Each input with at least two axes. Inputs: arys (a list).
inline constexpr Function<InputCount> atleast_2d{"_np_atleast_2d"};
/// Each input with at least three axes. Inputs: arys (a list).
inline constexpr Function<InputCount> atleast_3d{"_np_atleast_3d"};
/// Adds leading axes and repeats those of size 1. Inputs: array.
inline constexpr Function<BroadcastTo> broadcast_to{"_npi_broadcast_to"};

struct Transpose {
  Shape axes = Shape::unknown();
};
/// Reorders the axes. Inputs: a.
inline constexpr Function<Transpose> transpose{"_np_transpose"};

struct MoveAxis {
  Shape source{};
  Shape destination{};
};
/// Moves some axes, and keeps the order of the others. Inputs: a.
inline constexpr Function<MoveAxis> moveaxis{"_np_moveaxis"};

struct RollAxis {
  std::int64_t axis = 0;
  std::int64_t start = 0;
};
/// Moves an axis in front of another.
inline constexpr Function<RollAxis> rollaxis{"_npi_rollaxis"};

struct Repeats {
  Shape repeats{};
  std::optional<std::int64_t> axis{};
};
/// Repeats each slice along an axis as often as its own count says.
inline constexpr Function<Repeats> repeats{"_npi_repeats"};

struct Roll {
  std::optional<Shape> shift{};
  std::optional<Shape> axis{};
};
/// Shifts elements along axes; those that leave at the end come in at the start.
inline constexpr Function<Roll> roll{"_np_roll"};

/// None stands for all axes.
struct Flip {
  Shape axis = Shape::unknown();
};
/// Reverses the elements along some axes.
inline constexpr Function<Flip> flip{"_npi_flip"};

struct Rot90 {
  std::int64_t k = 1;
  std::optional<Shape> axes{};
};
/// Turns the array in the plane of two axes.
inline constexpr Function<Rot90> rot90{"_npi_rot90"};

/// Without an axis, the inputs are flattened.
struct Concatenate {
  std::int64_t num_args = 0;
  std::optional<std::int64_t> axis = 0;
};
/// Joins the inputs along an axis. Inputs: data (a list).
inline constexpr Function<Concatenate> concatenate{"_npi_concatenate"};
/// Joins inputs of one shape along a new axis. Inputs: data (a list).
inline constexpr Function<Stack> stack{"_npi_stack"};
/// Joins the inputs as rows. Inputs: data (a list).
inline constexpr Function<InputCount> vstack{"_npi_vstack"};
/// Joins the inputs as columns. Inputs: data (a list).
inline constexpr Function<InputCount> column_stack{"_npi_column_stack"};
/// Joins the inputs along their second axis, or vectors end to end. Inputs: data (a list).
inline constexpr Function<Concat> hstack{"_npi_hstack"};
/// Joins the inputs along their third axis. Inputs: data (a list).
inline constexpr Function<Concat> dstack{"_npi_dstack"};

struct Offset {
  std::int64_t k = 0;
};
/// The matrix with a vector as its diagonal, or a matrix's diagonal.
inline constexpr Function<Offset> diag{"_np_diag"};
/// The matrix with the flattened input as its diagonal.
inline constexpr Function<Offset> diagflat{"_np_diagflat"};
/// Zeroes the elements above a diagonal.
inline constexpr Function<Offset> tril{"_npi_tril"};
/// Zeroes the elements below a diagonal.
inline constexpr Function<Offset> triu{"_npi_triu"};

struct TriangleIndices {
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t m = 0;
};
/// The rows and the columns of a matrix's elements up to a diagonal. Inputs: none.
inline constexpr Function<TriangleIndices> tril_indices{"_npi_tril_indices"};

struct FillDiagonal {
  std::vector<double> val{};
  bool wrap = false;
};
/// The input with other numbers on its main diagonal. Inputs: a.
inline constexpr Function<FillDiagonal> fill_diagonal{"_npi_fill_diagonal"};

struct Diagonal {
  std::int64_t offset = 0;
  std::int64_t axis1 = 0;
  std::int64_t axis2 = 1;
};
/// The diagonal across two axes, as the last axis.
inline constexpr Function<Diagonal> diagonal{"_np_diagonal"};
/// The sum of the diagonal across two axes.
inline constexpr Function<Diagonal> trace{"_np_trace"};

}  // namespace emmex::op::np
