#pragma once

// A whole _foreach or _while_loop as one Program, by the Loop primitive.

#include <atomic>

#include "array/control_flow/body.h"

namespace emmex::control_flow {

class CompiledLoop {
 public:
  struct Parts {
    std::shared_ptr<const Body> body;
    /// The input that each state starts from.
    std::vector<int> state_places;
    /// For _foreach: this many of the first inputs are gone along.
    int sequence_count = 0;
    /// For _while_loop.
    std::shared_ptr<const Body> condition{};
    std::int64_t max_iterations = 0;
  };

  explicit CompiledLoop(Parts parts);

  /// The stacked outputs and then the last states. None for a loop that has to go step by step: its
  /// body holds an opaque operator, changes an input, or changes a state's shape.
  std::optional<std::vector<NDArray>> run(const ops::OpaqueInputs& in) const;

 private:
  Parts parts_;
  std::optional<graph::Program> program_;
  mutable std::atomic<bool> is_irregular_ = false;
};

}  // namespace emmex::control_flow
