#pragma once

// Recording operators and computing gradients.

#include <vector>

#include "emmex/ndarray.h"

namespace emmex::autograd {

/// Whether this thread's operators are recorded for a backward pass.
bool is_recording();
/// Whether this thread's Dropout and BatchNorm behave as in training.
bool is_training();

/// Sets this thread's two modes until the end of a scope.
class Scope {
 public:
  Scope(bool recording, bool training);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  bool was_recording_;
  bool was_training_;
};

/// Records operators while the result lives: `const auto recording = autograd::record();`.
[[nodiscard]] inline Scope record(bool training = true) { return {true, training}; }
/// Stops recording while the result lives.
[[nodiscard]] inline Scope pause(bool training = false) { return {false, training}; }

struct BackwardOptions {
  /// One for each head; ones where the list is empty or a handle is none.
  std::vector<NDArray> head_gradients{};
  /// Keeps the recorded operators for another backward pass.
  bool retain_graph = false;
  /// For gradients(): records the pass, so that its results can be differentiated in turn.
  /// Implies retain_graph.
  bool create_graph = false;
};

/// Writes or adds to the gradient of every variable that the heads were computed from.
void backward(const std::vector<NDArray>& heads, const BackwardOptions& options = {});
/// Returns the gradients of `variables` as new arrays, and leaves their attached ones alone.
std::vector<NDArray> gradients(const std::vector<NDArray>& heads,
                               const std::vector<NDArray>& variables,
                               const BackwardOptions& options = {});

}  // namespace emmex::autograd
