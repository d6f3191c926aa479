#pragma once

// What `emmex predict` makes of a model's outputs.

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.h"
#include "emmex/io.h"

namespace emmex::cli {

/// The result for one input file.
struct Prediction {
  std::string input;
  /// One for each of the graph's outputs.
  std::vector<NDArray> outputs;
};

/// The arrays along their first axis, if they agree in the other axes; else a handle to none.
NDArray concatenated(const std::vector<NDArray>& parts);

/// Each output of all predictions as one array under its name. Where the shapes don't allow that,
/// it is `NAME.0`, `NAME.1` and so on, by input.
ArrayList gathered(const std::vector<Prediction>& predictions,
                   const std::vector<std::string>& output_names);

/// The number of classes if the shape is that of a score for each sample and class, else 0.
std::int64_t class_count_of(const Shape& shape);

struct Ranking {
  std::int64_t top = 5;
  /// They apply to the outputs that have as many classes.
  std::vector<std::string> labels{};
};

/// The best classes of each sample, and the range of the outputs that are no scores.
Report describe(const std::vector<Prediction>& predictions,
                const std::vector<std::string>& output_names, const Ranking& ranking);

}  // namespace emmex::cli
