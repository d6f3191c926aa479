#pragma once

// Values for any parameter, from its declaration.

#include <string>

#include "ops/param.h"
#include "support/draws.h"

namespace emmex::odd {

/// What the parts of a valid call tend to have in common.
struct Theme {
  int rank;
  std::int64_t dimension;
};

Theme any_theme(testing::Draws& draws);
Shape plausible_shape(const Theme& theme, testing::Draws& draws);
/// At or past the end of 32 bits, or near that of 64.
std::int64_t huge_number(testing::Draws& draws);

std::string plausible_value(const ops::Param& param, const Theme& theme, testing::Draws& draws);
/// Of a tuple, it mostly changes one item of `current`. The text is always of the right kind.
std::string odd_value(const ops::Param& param, const std::string& current, testing::Draws& draws);

}  // namespace emmex::odd
