#pragma once

// The progress bar.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "train/run_state.h"

namespace emmex::cli {

/// Shows a long job on stderr: as a bar on a terminal, else as a plain line now and then.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase_bar(); }

  void show_batch(const train::RunState& state, std::int64_t batch_count);
  void show_epoch(const train::RunState& state);
  /// Shows a job of `total` similar items.
  void show_count(const std::string& job, std::int64_t done, std::int64_t total);
  /// Prints a line that stays.
  void show_note(std::string_view message);

  /// Training throughput, without testing and saving; 0 before the second batch.
  double samples_per_second() const;

 private:
  using Clock = std::chrono::steady_clock;

  void erase_bar();

  bool has_bar_ = false;
  Clock::time_point shown_at_{};
  Clock::time_point epoch_started_at_ = Clock::now();
  /// None at the start of an epoch.
  std::optional<Clock::time_point> last_batch_at_;
  std::int64_t last_samples_ = 0;
  std::int64_t timed_batches_ = 0;
  std::int64_t timed_samples_ = 0;
  double timed_seconds_ = 0;
  /// What the last epoch's testing and saving took.
  double closing_seconds_ = 0;
};

}  // namespace emmex::cli
