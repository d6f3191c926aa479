#pragma once

// A Plan's kernel launches and memory slots, and their replay as CUDA graphs.

#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/function_ref.h"
#include "engine/device.h"

namespace emmex::plan {

/// The CUDA graphs of one schedule. A capture holds addresses, so it serves only runs with the same
/// ones. A training loop soon repeats them, as the pool hands out the same memory again.
class CaptureCache {
 public:
  /// Launches on the device's compute queue, by a capture if these addresses have come before.
  void run(engine::Device& device, std::vector<std::byte*> addresses,
           FunctionRef<void(engine::Stream&)> launch);

 private:
  struct Entry {
    std::vector<std::byte*> addresses;
    std::unique_ptr<engine::Capture> capture;
  };

  std::mutex mutex_;
  // The last to be used comes first.
  std::list<Entry> entries_;
  // How many more captures may be tried; replays earn more.
  double credit_ = 8;
};

/// A piece of memory that at most one step writes.
struct Slot {
  enum class Kind { kInput, kOutput, kDerived, kArena };
  Kind kind = Kind::kArena;
  std::size_t size_bytes = 0;
  /// The number of the input, output or derivation, or the offset in the arena.
  std::size_t place = 0;
};

struct Operand {
  int slot = 0;
  std::int64_t offset_bytes = 0;
  /// Its place in OpenParts if the offset is symbolic, or -1.
  int open_offset = -1;
};

/// What a step reads and writes.
struct Wiring {
  std::vector<Operand> inputs{};
  std::vector<int> outputs{};
  /// The primitive and its layouts: all that the results depend on, besides the inputs' values.
  std::string description{};
  ir::Origin origin{};
  /// Its place in OpenParts if each size needs a kernel of its own, or -1.
  int open_kernel = -1;

  /// Whether it depends on a symbolic dimension.
  bool is_open() const;
};

/// One kernel launch.
struct KernelStep {
  std::shared_ptr<const backend::Kernel> kernel;
  /// The Plans of all sizes share it.
  std::shared_ptr<const Wiring> wiring;
  std::size_t scratch_offset_bytes = 0;

  const std::vector<Operand>& inputs() const { return wiring->inputs; }
  const std::vector<int>& outputs() const { return wiring->outputs; }
  /// Gives it a copy of its wiring, to be changed.
  Wiring& rewire();
  /// Whether that output may take the place of a slot that the step reads.
  bool may_overwrite(int output, int slot) const;
};

/// Wraps each launch, and must call it.
using StepWrapper = FunctionRef<void(const KernelStep& step, FunctionRef<void()> launch)>;

struct Schedule {
  std::vector<Slot> slots;
  std::vector<KernelStep> steps;
  std::size_t arena_bytes = 0;
  /// Null unless its runs are worth capturing as CUDA graphs.
  std::shared_ptr<CaptureCache> captures{};

  /// The addresses of the kInput, kOutput and kDerived slots, by Slot::place.
  struct Addresses {
    std::span<std::byte* const> inputs;
    std::span<std::byte* const> outputs;
    std::span<std::byte* const> derived;
  };
  /// Launches the steps on the back end's stream, in an arena of this run's own.
  void run(const backend::Backend& backend, const Addresses& addresses,
           const StepWrapper* around_steps = nullptr) const;

  /// The same on any stream, in the caller's arena.
  void launch(backend::Stream& stream, const Addresses& addresses, std::byte* arena,
              const StepWrapper* around_steps = nullptr) const;

  /// About how much memory the steps hold.
  std::size_t own_bytes() const;
  /// A line for each step.
  std::string describe() const;
};

/// How to compute one value from fixed inputs alone.
struct Derivation {
  /// Has one output.
  Schedule schedule;
  /// For each of the schedule's inputs, its number among the Plan's inputs.
  std::vector<int> sources;
  std::size_t size_bytes = 0;
  /// The cache key: equal for two derivations, in any Plans, only if they compute the same.
  std::string recipe;
};

}  // namespace emmex::plan
