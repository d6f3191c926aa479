#pragma once

// The Executor's work, with arrays by position: variables need not have distinct names.

#include <array>
#include <optional>

#include "array/cached_op.h"
#include "emmex/executor.h"

namespace emmex {

/// Where a graph's arrays go.
struct Placement {
  Context context = cpu();
  /// For the nodes whose `__ctx_group__` is listed.
  ByName<Context> groups{};

  Context context_of(const graph::Node& node) const;
};

/// An array in the memory of `donor`, if that has the dtype and is large enough; else none.
NDArray borrowed(const NDArray& donor, const Shape& shape, DType dtype);

class BoundGraph {
 public:
  /// Takes an array and a gradient for each of NodeOrder::variables. The outputs take the memory of
  /// `donors` where they fit.
  BoundGraph(const Symbol& symbol, Placement placement, std::vector<NDArray> arrays,
             std::vector<Gradient> gradients, const std::vector<NDArray>& donors = {});

  void forward(bool training);
  /// The head gradients that are none, or left off the end, are ones. Without a forward pass before
  /// it, it makes one.
  void backward(std::vector<NDArray> head_gradients, bool training);
  void set_monitor(Monitor monitor);
  /// So that a shape which `other` has met isn't compiled again. It must bind the same Symbol.
  void share_plans_with(const BoundGraph& other);

  const CachedOp& function() const { return *function_; }
  const Placement& placement() const { return placement_; }
  const std::vector<NDArray>& arrays() const { return arrays_; }
  const std::vector<Gradient>& gradients() const { return gradients_; }
  /// One whose shape depends on the data is empty at first, and a pass may replace it.
  const std::vector<NDArray>& outputs() const { return outputs_; }
  bool has_gradients() const { return has_gradients_; }
  /// The bytes of the outputs, and of the intermediate results of a training step, or else of
  /// inference.
  std::size_t working_bytes();

 private:
  struct Pass {
    bool training;
    graph::LaunchValues values{};
    /// What the backward pass needs: of a whole Program, or else on the tape.
    std::optional<engine::Snapshot> saved{};
    std::vector<NDArray> recorded_outputs{};
  };

  void allocate_outputs(const std::vector<NDArray>& donors);
  bool runs_whole() const { return !needs_steps_ && function_->whole_program() != nullptr; }
  const graph::Executable& executable(bool training, bool with_backward);
  void run_whole(Pass& pass, bool with_backward);
  void run_in_steps(Pass& pass);

  std::shared_ptr<const CachedOp> function_;
  bool has_monitor_ = false;
  Placement placement_;
  std::vector<NDArray> arrays_;
  std::vector<Gradient> gradients_;
  std::vector<NDArray> outputs_;
  graph::Signature signature_;
  graph::Regions targets_;
  bool has_gradients_ = false;
  // For sparse arrays, gradients of another dtype, and for outputs that no rule gives a shape.
  bool needs_steps_ = false;
  // By training mode, then by whether there is a backward pass; compiled on first use.
  std::array<std::array<std::shared_ptr<const graph::Executable>, 2>, 2> executables_;
  CachedOp::States states_;
  std::optional<Pass> last_pass_;
};

}  // namespace emmex
