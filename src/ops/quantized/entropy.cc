// The merged distribution is flat within a level, so running sums give a candidate's divergence in
// one step for each level.

#include "ops/quantized/entropy.h"

#include <cmath>
#include <vector>

#include "base/error.h"

namespace emmex::ops::quantized {
namespace {

// What the merged distribution counts in a bin that only clipping has filled.
constexpr double kLeastCount = 1e-4;

double times_its_log(double count) { return count > 0 ? count * std::log(count) : 0; }

struct Totals {
  double count = 0;
  double filled_bins = 0;
  double count_times_log = 0;

  Totals operator-(const Totals& other) const {
    return {count - other.count, filled_bins - other.filled_bins,
            count_times_log - other.count_times_log};
  }
};

// For the bins from `first` up to `end`. As in MXNet, the first of them counts as clipped.
double divergence_of(const std::vector<Totals>& before, std::int64_t first, std::int64_t end,
                     std::int64_t levels) {
  const double all = before.back().count;
  const double below = before[first + 1].count;
  const double above = all - before[end].count;
  const double last = (before[end] - before[end - 1]).count;
  const std::int64_t width = (end - first) / levels;
  double sum = (before[end] - before[first + 1]).count_times_log + times_its_log(below) +
               times_its_log(last + above) - times_its_log(last);
  double merged_total = 0;
  for (std::int64_t level = 0; level < levels; ++level) {
    const bool is_top = level + 1 == levels;
    const Totals own = before[is_top ? end : first + ((level + 1) * width)] -
                       before[level == 0 ? first + 1 : first + (level * width)];
    const double height = own.filled_bins > 0 ? own.count / own.filled_bins : 0;
    const double clipped = (level == 0 ? below : 0) + (is_top ? above : 0);
    sum -= (own.count + clipped) * std::log(height > 0 ? height : kLeastCount);
    const int newly_filled =
        (level == 0 && below > 0 ? 1 : 0) + (is_top && above > 0 && last == 0 ? 1 : 0);
    merged_total += own.count + (newly_filled * height);
  }
  return merged_total > 0 ? (sum / all) + std::log(merged_total / all) : INFINITY;
}

}  // namespace

void check_histogram(std::int64_t bins, std::int64_t edges, std::int64_t levels) {
  if (edges != bins + 1) fail("{} bins need {} edges, not {}", bins, bins + 1, edges);
  if (bins % 2 == 0 || bins < levels)
    fail("the number of bins must be odd and at least that of the {} levels, not {}", levels, bins);
}

Threshold entropy_threshold(std::span<const double> counts, std::span<const double> edges,
                            std::int64_t levels) {
  check_histogram(std::ssize(counts), std::ssize(edges), levels);
  std::vector<Totals> before(1);
  for (const double count : counts) {
    if (!(count >= 0) || std::isinf(count)) fail("a histogram can't count {} in a bin", count);
    const Totals so_far = before.back();
    before.push_back({so_far.count + count, so_far.filled_bins + (count > 0 ? 1 : 0),
                      so_far.count_times_log + times_its_log(count)});
  }
  const std::int64_t middle = std::ssize(counts) / 2;
  Threshold best = {edges.back(), INFINITY};
  for (std::int64_t reach = levels / 2; reach <= middle; ++reach) {
    const double divergence = divergence_of(before, middle - reach, middle + reach + 1, levels);
    if (divergence < best.divergence) best = {edges[middle + reach + 1], divergence};
  }
  return best;
}

}  // namespace emmex::ops::quantized
