#pragma once

// NumPy's operators that insert or overwrite elements.

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op::np {

/// Takes an array, the values unless `val` holds one, and for insert_tensor the positions.
struct Insert {
  std::optional<double> val{};
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::optional<std::int64_t> step{};
  std::optional<std::int64_t> int_ind{};
  std::optional<std::int64_t> axis{};
};
/// Inserts values in front of one position. Inputs: arr, values.
inline constexpr Function<Insert> insert_scalar{"_npi_insert_scalar"};
/// Inserts values in front of each position of a slice. Inputs: arr, values.
inline constexpr Function<Insert> insert_slice{"_npi_insert_slice"};
/// Inserts values in front of each position in obj. Inputs: arr, values, obj.
inline constexpr Function<Insert> insert_tensor{"_npi_insert_tensor"};

/// Takes data and a mask.
struct MaskedNumber {
  double value = 0;
  std::int64_t start_axis = 0;
};
/// The data, with one number wherever the mask is not zero. Inputs: data, mask.
inline constexpr Function<MaskedNumber> boolean_mask_assign_scalar{
    "_npi_boolean_mask_assign_scalar"};

/// Takes data, a mask and values.
struct MaskedValues {
  std::int64_t start_axis = 0;
};
/// The data, with the values in turn wherever the mask is not zero. Inputs: data, mask, value.
inline constexpr Function<MaskedValues> boolean_mask_assign_tensor{
    "_npi_boolean_mask_assign_tensor"};

struct Diff {
  std::int64_t n = 1;
  std::int64_t axis = -1;
};
/// Each element minus the one before it along an axis. Inputs: a.
inline constexpr Function<Diff> diff{"_npi_diff"};

/// Takes an array, then the arrays to put before and after the result, as far as they are given.
struct FlatDiff {
  bool to_begin_arr_given = false;
  bool to_end_arr_given = false;
  std::optional<double> to_begin_scalar{};
  std::optional<double> to_end_scalar{};
};
/// The differences of the flattened array, between other elements. Inputs: input1, input2, input3.
inline constexpr Function<FlatDiff> ediff1d{"_npi_ediff1d"};

}  // namespace emmex::op::np
