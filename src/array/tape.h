#pragma once

// The tape is the graph of what was recorded; arrays keep their part of it alive.

#include <optional>

#include "array/invoke.h"

namespace emmex::autograd {

/// A forward pass that has run, as its backward pass needs it.
struct Recording {
  graph::Program program;
  std::shared_ptr<const graph::Executable> executable;
  RunOptions options;
  graph::Regions saved;
};

/// A variable, a recorded run, or a run that a backward pass has freed.
struct TapeNode {
  std::optional<Recording> recording;
  /// Handles of the tape's own, with the history that the inputs had then.
  std::vector<NDArray> inputs;

  /// A variable's.
  NDArray gradient;
  GradReq request = GradReq::kNull;

  TapeNode() = default;
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;
  ~TapeNode() { free(); }

  bool is_variable() const { return !gradient.is_none(); }
  void free();
};

/// Makes the run the history of its outputs.
void record(Recording recording, const std::vector<NDArray>& inputs,
            const std::vector<NDArray>& outputs);

}  // namespace emmex::autograd
