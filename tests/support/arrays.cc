#include "support/arrays.h"

#include <cmath>
#include <numeric>

#include "emmex/error.h"

namespace emmex::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

NDArray counting(const Shape& shape, float first) {
  std::vector<float> values(shape.size());
  std::iota(values.begin(), values.end(), first);
  return NDArray::from(shape, values);
}

AssertionResult holds(const NDArray& array, const Shape& shape, const std::vector<double>& values,
                      double tolerance) {
  if (array.shape() != shape || array.size() != std::ssize(values)) {
    return AssertionFailure() << "the shape is " << to_string(array.shape());
  }
  const std::vector<double> got = array.to_vector<double>();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double want = values[i];
    if (got[i] == want || (std::isnan(got[i]) && std::isnan(want))) continue;
    if (std::isfinite(want) && std::abs(got[i] - want) <= tolerance * (std::abs(want) + 1))
      continue;
    return AssertionFailure() << "element " << i << " should be " << want << " in "
                              << ::testing::PrintToString(got);
  }
  return AssertionSuccess();
}

AssertionResult matches(const NDArray& array, const NDArray& wanted, double tolerance) {
  return holds(array, wanted.shape(), wanted.to_vector<double>(), tolerance);
}

AssertionResult fails_with(std::string_view part, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos)
      return AssertionSuccess();
    return AssertionFailure() << "the message is: " << error.what();
  }
  return AssertionFailure() << "nothing was thrown";
}

}  // namespace emmex::testing
