#pragma once

#include <vector>

#include "cli/command.h"
#include "cli/model.h"

namespace emmex::cli {

/// --mean and --std.
std::vector<Option> scaling_options();

/// Subtracts the mean from a batch and divides it by the deviation, channel by channel.
class Scaling {
 public:
  explicit Scaling(const Arguments& arguments);

  bool is_given() const { return !mean_.empty() || !deviation_.empty(); }

  /// For uint8 pixels, fractional --mean and --std apply after dividing by 255, and the model may
  /// state a divisor. For any other dtype the numbers apply as given.
  NDArray apply(const NDArray& batch, int channel_axis, const Model& model) const;

 private:
  std::vector<double> mean_;
  std::vector<double> deviation_;
};

}  // namespace emmex::cli
