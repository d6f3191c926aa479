#pragma once

// Lowering: expands an operator into primitives.

#include <utility>
#include <vector>

#include "engine/buffer.h"
#include "ir/graph.h"
#include "ops/operator.h"

namespace emmex::ops {

/// An input of the graph that no argument fills: the random key, a parameter fed at launch, or a
/// constant.
struct LaunchArgument {
  static constexpr int kRandomKey = -1;
  /// A position in launch_scalars(), or kRandomKey.
  int scalar = kRandomKey;
  DType dtype = DType::kUint64;
  /// In the place of either, an array that never changes.
  engine::Region constant{};
};

/// What the operators that are lowered into one graph share.
class Environment {
 public:
  /// Without `feeds_scalars`, launch parameters become constants.
  Environment(ir::Graph& graph, bool training, bool feeds_scalars, std::vector<Shape> tuples = {})
      : graph_(graph),
        training_(training),
        feeds_scalars_(feeds_scalars),
        tuples_(std::move(tuples)) {}

  ir::Graph& graph() const { return graph_; }
  bool training() const { return training_; }
  /// The integers that the Program takes besides its arrays. They may be symbolic.
  const std::vector<Shape>& tuples() const { return tuples_; }
  /// One for each input that lowering has added to the graph.
  const std::vector<LaunchArgument>& arguments() const { return arguments_; }

  ir::Value scalar(int position, double value, DType dtype);
  ir::Value constant(engine::Region region, ir::Type type);
  /// For the body of a loop, whose key is no argument of a launch.
  void use_random_key(ir::Value key) { random_key_ = key; }
  /// Random bits, from a stream that no other call gets.
  ir::Value random_bits(ir::Type type);

 private:
  ir::Graph& graph_;
  bool training_;
  bool feeds_scalars_;
  std::vector<Shape> tuples_;
  std::vector<LaunchArgument> arguments_;
  ir::Value random_key_;
  std::uint32_t streams_ = 0;
};

/// The new value of an input that an operator changes in place.
struct Update {
  int input;
  ir::Value value;
};

/// What a lowering function gets. Its shapes and types have passed the operator's rules.
class Inputs {
 public:
  Inputs(const Call& call, Environment& environment, ir::Values values, ir::Type output)
      : call_(call),
        environment_(environment),
        values_(std::move(values)),
        output_(std::move(output)) {}

  ir::Value operator[](int index) const { return values_.at(index); }
  int size() const { return static_cast<int>(values_.size()); }
  const ir::Values& values() const { return values_; }
  ir::Graph& graph() const { return environment_.graph(); }
  bool training() const { return environment_.training(); }
  /// For an operator that lowers others.
  Environment& environment() const { return environment_; }
  /// As far as the operator's rule and the rest of the graph have inferred it.
  const Shape& output_shape() const { return output_.shape; }
  DType output_dtype() const { return output_.dtype; }

  /// A parameter declared `at_launch`, or that item of it, as a value of rank 0.
  template <class Options, class T>
  ir::Value scalar(T Options::* member, DType dtype, int item = 0) {
    return scalar_at(offset_of(member), dtype, item);
  }
  /// A parameter declared `at_launch`, by name, for a lowering that serves several options structs.
  ir::Value scalar(std::string_view name, DType dtype, int item = 0);
  /// All `at_launch` parameters that aren't None, in the order of their declaration.
  ir::Values scalars(DType dtype);
  /// Uniform on [0, 1), in float64 for that dtype and else in float32.
  ir::Value uniform(const Shape& shape, DType dtype);
  /// Standard normal, in float64 for that dtype and else in float32.
  ir::Value normal(const Shape& shape, DType dtype);
  /// A uint64 for each element, from which a host kernel can start a generator.
  ir::Value seeds(const Shape& shape) { return environment_.random_bits({DType::kUint64, shape}); }

  /// Changes an input in place, keeping its dtype.
  void update(int input, ir::Value value);
  const std::vector<Update>& updates() const { return updates_; }

 private:
  ir::Value scalar_at(std::ptrdiff_t offset_bytes, DType dtype, int item);

  const Call& call_;
  Environment& environment_;
  ir::Values values_;
  ir::Type output_;
  std::vector<Update> updates_;
};

struct Lowered {
  /// Hidden outputs may be left off.
  ir::Values outputs;
  std::vector<Update> updates;
};

inline ir::Type unknown_type() { return {DType::kUnknown, Shape::unknown()}; }

/// Checks the inputs by the operator's rules, and returns the output types that those infer.
/// `expected` is what the rest of the graph, or the caller's array, says of the first output.
std::vector<ir::Type> output_types(const Call& call, const std::vector<ir::Type>& inputs,
                                   const ir::Type& expected = unknown_type());

/// Checks the inputs by the operator's rules, and lowers it. Errors start with `place`.
Lowered lower(const Call& call, const std::string& place, Environment& environment,
              const ir::Values& inputs, const ir::Type& expected = unknown_type());

/// Throws unless the operator takes that many inputs.
void check_input_count(const Call& call, std::size_t count);

}  // namespace emmex::ops
