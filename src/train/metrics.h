#pragma once

// Loss and accuracy, and their history as a CSV table and an SVG plot.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace emmex::train {

/// The loss that an output layer's gradient belongs to. The last three take one-hot targets.
enum class Loss { kCrossEntropy, kSquared, kAbsolute, kLogistic };

/// Loss and accuracy, summed over samples.
struct Metrics {
  std::int64_t samples = 0;
  std::int64_t correct = 0;
  double loss_sum = 0;

  /// Counts one sample from its score for each class. The first of equal scores wins.
  void add(Loss loss, std::span<const float> scores, int label);

  double loss() const { return loss_sum / static_cast<double>(samples); }
  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(samples); }
};

struct EpochResult {
  /// Accumulated during the epoch, while the weights changed.
  Metrics train;
  Metrics test;
};

std::string history_csv(std::span<const EpochResult> history);
std::string history_svg(std::span<const EpochResult> history, std::string_view title);

}  // namespace emmex::train
