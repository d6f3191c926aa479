#pragma once

// Integer division and rounding upwards.

#include <concepts>
#include <type_traits>

namespace emmex {

/// Ceiling division, for a count that isn't negative.
template <std::integral Count, std::integral Step>
constexpr std::common_type_t<Count, Step> divided_up(Count count, Step step) {
  return (count + step - 1) / step;
}

template <std::integral Count, std::integral Step>
constexpr std::common_type_t<Count, Step> rounded_up(Count count, Step step) {
  return divided_up(count, step) * step;
}

}  // namespace emmex
