#pragma once

// The training loop.

#include <functional>
#include <optional>
#include <string>

#include "io/data/labeled_images.h"
#include "train/process_group.h"
#include "train/run_files.h"
#include "train/run_state.h"

namespace emmex::train {

struct FitCallbacks {
  /// After each update. `batch_count` is that of an epoch.
  std::function<void(const RunState&, std::int64_t batch_count)> on_batch = [](auto&, auto) {};
  /// After each epoch has been tested and saved.
  std::function<void(const RunState&)> on_epoch = [](auto&) {};
  std::function<void(const std::string&)> on_note = [](auto&) {};
  /// Asked between batches. If one worker should stop, all do.
  std::function<bool()> should_stop = [] { return false; };
};

/// Trains up to `state.settings.epochs` and saves each epoch. A state without arrays begins a run.
/// Returns the final result on the test set; or none if it was stopped, after saving the state.
std::optional<Metrics> fit(RunState& state, const data::Splits& dataset, const RunFiles& files,
                           const FitCallbacks& callbacks = {}, ProcessGroup group = {});

}  // namespace emmex::train
