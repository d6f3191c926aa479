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

  /// Moves an earlier run's files away, so that none of its epochs passes for the new run's latest.
  /// Returns their new folder, if any. Throws for read-only files, and for weights that `emmex
  /// train` didn't save.
  std::optional<Path> clear() const;

  /// Saves the checkpoint of the last finished epoch, the history and the state.
  void save_epoch(const RunState& state) const;

 private:
  Path with(std::string_view suffix) const { return Path(prefix_) += suffix; }

  Path prefix_;
};

}  // namespace emmex::train
