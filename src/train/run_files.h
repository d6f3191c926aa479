#pragma once

// The checkpoints, history and state files of a training run.

#include <optional>

#include "base/file.h"
#include "train/run_state.h"

namespace emmex::train {

/// The files of one training run, which share a prefix.
class RunFiles {
 public:
  explicit RunFiles(Path prefix);

  const Path& prefix() const { return prefix_; }
  Path state() const { return with("-resume.params"); }
  Path class_names() const { return with("-classes.txt"); }
  Path csv() const { return with("-history.csv"); }
  Path plot() const { return with("-history.svg"); }

  /// The files of this prefix that are there now.
  std::vector<Path> existing() const;

  /// Moves an earlier run's files away, so that no epoch of an earlier one passes for its latest.
  /// Returns the new folder to which they moved, if any. Read-only files, and weights that no run
  /// of ours saved, are never touched: they are an error.
  std::optional<Path> clear() const;

  /// Saves the checkpoint of the last finished epoch, the history and the state.
  void save_epoch(const RunState& state) const;

 private:
  Path with(std::string_view suffix) const { return Path(prefix_) += suffix; }

  Path prefix_;
};

}  // namespace emmex::train
