#pragma once

// Which dtype to compute in: type promotion, and when a dtype is too short.

#include "ir/graph.h"

namespace emmex::nn {

/// The dtype of arithmetic on both. Any floating-point type wins over any integer, and integers of
/// either sign meet in the next signed type.
DType promoted(DType a, DType b);

/// Whether the graph computes with a number that it has already rounded to a 16-bit float: an
/// earlier result, a constant, or an input past the first `exact_inputs`. Such a formula must be
/// given float32. One with a 16-bit matmul or convolution never counts, since kernels sum those in
/// float32 and are faster on 16-bit operands.
bool rounds_early(const ir::Graph& graph, std::size_t exact_inputs);

/// The size of the longest axis of which the dtype holds every position.
std::int64_t position_capacity(DType dtype);

/// `dtype` if it holds every position along an axis of that size, else the shortest of float32 and
/// float64 that does.
DType dtype_for_positions(DType dtype, const Dim& size);

}  // namespace emmex::nn
