#pragma once

// The one way to run anything: a Program is compiled for a Signature into an Executable.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "emmex/ndarray.h"
#include "emmex/symbol.h"
#include "ops/lowering.h"

namespace emmex::graph {

class Executable;
class OwnKeys;

/// All that the Plans depend on, besides the Program and the thread count.
struct Signature {
  Context context;
  std::vector<ir::Type> inputs;
  bool training = false;
  /// One for each input; empty without a backward pass.
  std::vector<GradReq> gradients{};
  /// Whether MXNet's layers may use TF32 on a GPU, as they do there. PyTorch's matmuls don't.
  bool allows_tf32_matmul = true;
  /// Integers that shape the Program, and which may become symbolic as dimensions do.
  std::vector<Shape> tuples{};
};

/// A function of arrays, for inputs of any types that suit it.
class Program {
 public:
  /// One operator. Its launch scalars are arguments of each run, and not part of the Program.
  /// `expected` is the type of the caller's array for the first output.
  explicit Program(const ops::Call& call, const std::optional<ir::Type>& expected = {});
  /// A whole graph, whose inputs are its variables in NodeOrder's order. `weights` may flag those
  /// that count as weights whatever reads them.
  explicit Program(const Symbol& symbol, std::vector<bool> weights = {});

  using Lowering = std::function<ops::Lowered(ops::Environment&, const ir::Values&)>;
  /// Any function of primitives. `weights` flags the inputs that seldom change.
  Program(Lowering lowering, std::vector<bool> weights);

  /// The consecutive elements of one input from `first` on, in that shape.
  static Program view(std::int64_t first, const Shape& shape);

  /// The backward pass as a Program of its own, which can be differentiated in turn. It takes the
  /// inputs and then the outputs' gradients, and returns the gradients of the wanted inputs.
  Program gradient(const std::vector<bool>& wanted) const;

  /// Compiles, or finds the result in a cache; see executable_cache.h.
  std::shared_ptr<const Executable> compile(const Signature& signature) const;

  ops::Lowered lower(ops::Environment& environment, const ir::Values& inputs) const {
    return lower_(environment, inputs);
  }
  /// The inputs that serve only as weights or statistics, and so seldom change in inference.
  std::vector<bool> weights() const { return weights_ ? weights_() : std::vector<bool>(); }
  /// Whether equal Programs share their Executables, which must then take their scalars at launch.
  bool is_shared() const { return own_keys_ == nullptr; }
  /// Builds the Program as graph nodes on these inputs, and returns its outputs.
  std::vector<Entry> replay(std::vector<Entry> inputs) const;

 private:
  Program() = default;

  std::string key_;
  std::shared_ptr<OwnKeys> own_keys_;
  std::function<std::vector<Entry>(std::vector<Entry>)> replay_;
  Lowering lower_;
  std::function<std::vector<bool>()> weights_;
};

}  // namespace emmex::graph
