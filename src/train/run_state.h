#pragma once

// All that a training run needs to resume, and the file that holds it.

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "emmex/io.h"
#include "io/data/splits.h"
#include "train/metrics.h"

namespace emmex::train {

/// With the graph, the data and the thread count, these decide every bit of a run.
struct Settings {
  std::int64_t epochs = 4;
  std::int64_t batch_size = 64;
  std::string optimizer = "adam";
  double learning_rate = 0.001;
  std::string schedule = "cosine";
  double weight_decay = 0;
  std::int64_t seed = 0;
  /// Each worker has a batch of `batch_size`.
  std::int64_t workers = 1;
};

struct RunState {
  Settings settings{};
  /// The built-in model's name; empty for a graph from a file.
  std::string model_name{};
  std::string data_folder{};
  data::SplitOptions data_options{};
  std::int64_t data_checksum = 0;
  std::int64_t thread_count = 0;

  /// The finished epochs.
  std::vector<EpochResult> history{};
  /// How far the next epoch has got.
  std::int64_t batches_done = 0;
  Metrics metrics{};

  /// Has no arrays before the run has begun.
  Checkpoint checkpoint{};
  ByName<NDArray> optimizer_state{};
  /// What a new run starts from, in place of fresh weights. It is not saved.
  ByName<NDArray> initial_arrays{};
  /// Where it computes. It is not saved, so a run may resume elsewhere.
  Context device{};
};

/// One params file holds all of it, so that no crash can leave parts that don't belong together.
void save_run_state(const Path& path, const RunState& state);
RunState load_run_state(const Path& path);
RunState run_state_from_bytes(ByteView bytes);

}  // namespace emmex::train
