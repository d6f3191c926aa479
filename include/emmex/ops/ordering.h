#pragma once

// Sorting, top-k, percentiles and histograms.

#include <cstdint>
#include <optional>
#include <vector>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

// NaN counts as the largest number, and equal elements keep their order.
// Without an axis, the array is flattened.

struct Sort {
  std::optional<std::int64_t> axis = -1;
  bool is_ascend = true;
};
/// Sorts along an axis.
inline constexpr Function<Sort> sort{"sort"};

struct ArgSort {
  std::optional<std::int64_t> axis = -1;
  bool is_ascend = true;
  DType dtype = DType::kFloat32;
};
/// The positions that sort an axis.
inline constexpr Function<ArgSort> argsort{"argsort"};

enum class TopKResult { kBoth, kIndices, kMask, kValue };

struct TopK {
  std::optional<std::int64_t> axis = -1;
  std::int64_t k = 1;
  TopKResult ret_typ = TopKResult::kIndices;
  bool is_ascend = false;
  DType dtype = DType::kFloat32;
};
/// The largest or smallest elements along an axis, in order.
inline constexpr Function<TopK> topk{"topk"};

/// Takes data, and the bins' edges unless `bin_cnt` is given. Returns the counts and the edges.
struct Histogram {
  std::optional<std::int64_t> bin_cnt{};
  std::optional<std::vector<double>> range{};
};
/// Counts the elements in each bin, and returns the bins' edges too. Inputs: data, bins.
inline constexpr Function<Histogram> histogram{"_histogram"};

enum class Interpolation { kHigher, kLinear, kLower, kMidpoint, kNearest };

/// Takes data, and the percentages unless `q_scalar` is given.
struct Percentile {
  std::optional<Shape> axis{};
  Interpolation interpolation = Interpolation::kLinear;
  bool keepdims = false;
  std::optional<double> q_scalar{};
};
/// The values below which given percentages of the elements lie. Inputs: a, q.
inline constexpr Function<Percentile> percentile{"_npi_percentile"};

}  // namespace emmex::op
