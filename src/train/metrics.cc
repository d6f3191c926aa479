#include "train/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace emmex::train {
namespace {

// A probability that underflowed to 0 has a large but finite loss. NaN stays NaN.
double negative_log(double probability) {
  return -std::log(std::max<double>(probability, std::numeric_limits<float>::min()));
}

double loss_of(Loss loss, std::span<const float> scores, int label) {
  if (loss == Loss::kCrossEntropy) return negative_log(scores[label]);
  double sum = 0;
  for (int index = 0; index < std::ssize(scores); ++index) {
    const double miss = std::abs(scores[index] - (index == label ? 1.0 : 0.0));
    if (loss == Loss::kSquared) sum += miss * miss / 2;
    if (loss == Loss::kAbsolute) sum += miss;
    if (loss == Loss::kLogistic) sum += negative_log(1 - miss);
  }
  return sum / static_cast<double>(scores.size());
}

}  // namespace

void Metrics::add(Loss loss, std::span<const float> scores, int label) {
  ++samples;
  if (std::ranges::max_element(scores) - scores.begin() == label) ++correct;
  loss_sum += loss_of(loss, scores, label);
}

}  // namespace emmex::train
