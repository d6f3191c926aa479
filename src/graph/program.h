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

/// All that the Plans depend on, besides the Program and the thread count.
struct Signature {
  Context context;
  std::vector<ir::Type> inputs;
  bool training = false;
  /// One for each input; empty without a backward pass.
  std::vector<GradReq> gradients{};
};

/// A function of arrays, for inputs of any types that suit it.
class Program {
 public:
  /// One operator. Its launch scalars are arguments of each run, and not part of the Program.
  explicit Program(const ops::Call& call);
  /// The inputs are the variables, in NodeOrder's order.
  explicit Program(const Symbol& symbol);

  /// The consecutive elements of one input from `first` on, in that shape.
  static Program view(std::int64_t first, const Shape& shape);

  /// The backward pass as a Program of its own, which can be differentiated in turn. It takes the
  /// inputs and then the outputs' gradients, and gives the gradients of the wanted inputs.
  Program gradient(const std::vector<bool>& wanted) const;

  /// An operator's Executables come from a bounded cache; a symbol's belong to the caller.
  std::shared_ptr<const Executable> compile(const Signature& signature) const;

  ops::Lowered lower(ops::Environment& environment, const ir::Values& inputs) const {
    return lower_(environment, inputs);
  }
  /// The inputs that serve only as weights or statistics, and so seldom change in inference.
  std::vector<bool> weights() const { return weights_ ? weights_() : std::vector<bool>(); }
  /// Whether its Executables are cached, and so must take their scalars at launch.
  bool is_cached() const { return !key_.empty(); }

 private:
  Program() = default;

  std::string key_;
  std::function<ops::Lowered(ops::Environment&, const ir::Values&)> lower_;
  std::function<std::vector<bool>()> weights_;
};

}  // namespace emmex::graph
