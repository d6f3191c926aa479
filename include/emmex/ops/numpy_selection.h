#pragma once

// NumPy's operators that find, count and select elements.

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op::np {

// The shapes of these results depend on the data, so the call waits for its inputs.

/// A row of indices for each element that is not zero. Inputs: x.
inline constexpr Function<> nonzero{"_npx_nonzero"};

/// Returns the sorted values, then the other results that are asked for.
struct Unique {
  bool return_index = false;
  bool return_inverse = false;
  bool return_counts = false;
  std::optional<std::int64_t> axis{};
};
/// The distinct elements or slices, in ascending order.
inline constexpr Function<Unique> unique{"_npi_unique"};

/// Takes data, and weights if `has_weights`.
struct Bincount {
  std::int64_t minlength = 0;
  bool has_weights = false;
};
/// How often each integer from 0 up comes, or the sum of its weights. Inputs: data, weights.
inline constexpr Function<Bincount> bincount{"_npi_bincount"};

/// Takes an array, and a tensor of positions unless the options hold a slice or one position.
struct Delete {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::optional<std::int64_t> step{};
  std::optional<std::int64_t> int_ind{};
  std::optional<std::int64_t> axis{};
};
/// The array without some positions along an axis. Inputs: arr, obj.
inline constexpr Function<Delete> erase{"_npi_delete"};

/// Whether two arrays have elements in the same memory. Inputs: a, b.
inline constexpr Function<> share_memory{"_npi_share_memory"};

// Takes data, indices as for gather_nd, and values that broadcast to the slices that they name.
/// a, with values added to the slices that ind names. Inputs: a, ind, val.
inline constexpr Function<> index_add{"_npx_index_add"};
/// a, with values in the place of the slices that ind names. Inputs: a, ind, val.
inline constexpr Function<> index_update{"_npx_index_update"};
// Takes slices of the first axis; a negative index counts from the end.
/// A slice of the first axis for each index. Inputs: data, indices.
inline constexpr Function<> advanced_indexing{"_npi_advanced_indexing"};
// Takes data, and an array with the codes of the Reshape operator.
/// Reshape, with the shape or its codes as an input. Inputs: data, shape.
inline constexpr Function<> dynamic_reshape{"_contrib_dynamic_reshape"};

}  // namespace emmex::op::np
