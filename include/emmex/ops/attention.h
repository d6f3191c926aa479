#pragma once

// Masked softmax and sliding-window attention.

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op {

/// Takes data, and a mask that broadcasts to it.
struct MaskedSoftmax {
  std::int64_t axis = -1;
  std::optional<double> temperature{};
  std::optional<bool> normalize = true;
};
/// The softmax of the elements whose mask is not zero; the others become 0. Inputs: data, mask.
inline constexpr Function<MaskedSoftmax> masked_softmax{"masked_softmax"};
/// The logarithm of masked_softmax. Inputs: data, mask.
inline constexpr Function<MaskedSoftmax> masked_log_softmax{"masked_log_softmax"};

/// Attention to `w` positions before each one, and if symmetric after it, at each head's dilation.
/// Queries, keys and values are (batch, position, head, unit).
struct SlidingWindow {
  std::int64_t w = 0;
  bool symmetric = false;
};
/// Each query's dot products with the keys in its window. Inputs: query, key, dilation.
inline constexpr Function<SlidingWindow> sliding_window_score{"_contrib_sldwin_atten_score"};
/// The values in each window, weighted by the scores. Inputs: score, value, dilation.
inline constexpr Function<SlidingWindow> sliding_window_context{"_contrib_sldwin_atten_context"};
/// 1 for each score whose query and key are within the valid length. Inputs: score, dilation,
/// valid_length.
inline constexpr Function<SlidingWindow> sliding_window_mask_like{
    "_contrib_sldwin_atten_mask_like"};

}  // namespace emmex::op
