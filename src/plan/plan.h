#pragma once

// Plan: a graph of primitives compiled to a list of kernel launches.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "plan/plan_template.h"

namespace emmex::plan {

/// A graph compiled for one back end and for certain sizes. It is immutable, so many threads may
/// run it.
class Plan {
 public:
  /// Both stages, for a graph without symbolic dimensions.
  Plan(const ir::Graph& graph, const backend::Backend& backend, PlanOptions options = {});
  explicit Plan(PlanTemplate&& closed);
  Plan(const PlanTemplate& open, const Sizes& sizes);

  const std::vector<backend::Layout>& output_layouts() const { return output_layouts_; }
  std::size_t arena_bytes() const { return schedule_.arena_bytes; }
  /// About how much memory the Plan itself holds.
  std::size_t own_bytes() const;
  /// Whether a run looks at that input's elements.
  bool reads(int input) const { return last_reader_[input] >= 0; }
  std::string describe() const { return schedule_.describe(); }

  /// Runs on this thread, with the inputs as reads and the outputs as writes. They may overlap,
  /// and lie on any device.
  void run(const engine::Access& access, const StepWrapper* around_steps = nullptr) const;
  /// Submits a run to the engine.
  static void submit(std::shared_ptr<const Plan> plan, engine::Access access);

 private:
  Plan(const PlanTemplate& from, Hoisted steps, const Sizes& sizes);

  void run_in_place(const engine::Access& access, const StepWrapper* around_steps) const;
  bool only_transfers(const engine::Access& access) const;
  void prepare_for_device();
  void run_profiled(const engine::Access& access, const std::string& custom_operator) const;
  void run_releasing_early(const engine::Access& access) const;
  bool run_lazily(const engine::Access& access) const;
  void note_readers_and_writers();
  engine::Cost cost_on_host(bool is_in_place) const;
  bool may_share(std::size_t output, std::size_t input, const engine::Access& access) const;
  std::vector<std::size_t> regions_to_stage(const engine::Access& access) const;

  const backend::Backend& backend_;
  Role role_;
  using Shortcut = PlanTemplate::Shortcut;
  Shortcut shortcut_;
  Schedule schedule_;
  std::shared_ptr<const std::vector<Derivation>> derivations_;
  std::vector<backend::Layout> output_layouts_;
  engine::Cost cost_ = engine::Cost::kLarge;
  engine::Cost in_place_cost_ = engine::Cost::kLarge;
  // Step numbers, or -1: the last to read each input, and the one that writes each output.
  std::vector<int> last_reader_;
  std::vector<int> writer_;
  // Pairs of a step and an output that no later step reads.
  std::vector<std::pair<int, std::size_t>> outputs_by_last_step_;
};

}  // namespace emmex::plan
