#pragma once

// A compiled Program: its forward and backward Plans.

#include <memory>
#include <optional>
#include <vector>

#include "engine/random_keys.h"
#include "engine/snapshot.h"
#include "graph/program.h"

namespace emmex::plan {
class Plan;
}

namespace emmex::graph {

using Regions = std::vector<engine::Region>;

/// What a run depends on besides its arrays.
struct LaunchValues {
  std::vector<double> scalars{};
  /// A run with random operators takes its context's next key, unless it replays an earlier run.
  std::optional<engine::RandomKey> random_key{};
};

/// A Program's Plans for one Signature. It is immutable, so many threads may run it.
class Executable {
 public:
  /// Where an input of the backward Plan comes from.
  struct BackwardInput {
    enum class Kind { kInput, kOutput, kOutputGradient, kTarget };
    Kind kind;
    int index;
  };

  /// How arrays reach the Plans, which is the same for all sizes.
  struct Wiring {
    Context context;
    std::vector<int> updated_inputs{};
    std::vector<ops::LaunchArgument> launch_arguments{};
    std::vector<BackwardInput> backward_sources{};
    std::vector<bool> reads_gradient{};
    std::vector<bool> gradients_depend_on{};
  };

  Executable(std::shared_ptr<const Wiring> wiring, std::vector<ir::Type> output_types,
             std::shared_ptr<const plan::Plan> forward, std::shared_ptr<const plan::Plan> backward);

  const std::vector<ir::Type>& output_types() const { return output_types_; }

  /// Submits the forward pass, which also writes the inputs that the Program updates. Returns the
  /// arrays saved for backward().
  engine::Snapshot forward(Regions inputs, Regions outputs, LaunchValues& values) const;
  /// Saves arrays for backward() without running: a view's output holds its result already.
  engine::Snapshot saved_for_backward(const Regions& inputs, const Regions& outputs) const;

  /// Whether backward() reads that output's gradient; a loss layer ignores it.
  bool reads_gradient_of(int output) const { return wiring_->reads_gradient[output]; }
  /// Whether the gradients depend on that input's values, be it through a saved result.
  bool gradients_depend_on(std::size_t input) const { return wiring_->gradients_depend_on[input]; }
  /// Submits the backward pass. `targets` has a region for each request that is not kNull.
  void backward(const engine::Snapshot& saved, const Regions& output_gradients,
                Regions targets) const;

  /// The memory for both passes' intermediate results, and for those saved between them.
  std::size_t arena_bytes() const;
  /// About how much memory the Plans themselves hold.
  std::size_t own_bytes() const;
  /// The steps of the Plans, as text.
  std::string describe() const;

 private:
  void append_launch_arguments(Regions& inputs, LaunchValues& values) const;

  void save(BackwardInput::Kind kind, const Regions& regions, engine::Snapshot& saved) const;

  std::shared_ptr<const Wiring> wiring_;
  std::vector<ir::Type> output_types_;
  std::shared_ptr<const plan::Plan> forward_;
  std::shared_ptr<const plan::Plan> backward_;
};

}  // namespace emmex::graph
