#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <ostream>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex {
// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Shape& shape, std::ostream* out) { *out << to_string(shape); }
}  // namespace emmex

namespace emmex::testing {

/// first, first + 1 and so on, as float32.
NDArray counting(const Shape& shape, float first = 0);

/// Whether the array has that shape, and each element is within tolerance * (|wanted| + 1).
::testing::AssertionResult holds(const NDArray& array, const Shape& shape,
                                 const std::vector<double>& values, double tolerance = 1e-6);
::testing::AssertionResult matches(const NDArray& array, const NDArray& wanted,
                                   double tolerance = 0);

/// Whether the call throws an Error whose message has that part.
::testing::AssertionResult fails_with(std::string_view part, const std::function<void()>& call);

}  // namespace emmex::testing
