#pragma once

// What the lowering of one ONNX node gets. An input or attribute that it doesn't read is an error,
// so that nothing a later opset adds is passed over.

#include <functional>
#include <set>

#include "array/tracer/layer_scope.h"
#include "interop/onnx/import/interpreter.h"
#include "ir/build.h"
#include "ir/math.h"
#include "nn/indexing.h"
#include "nn/matmul.h"
#include "ops/inference.h"

namespace emmex::onnx {

using ir::Value;
using ir::Values;
using ops::checked_axis;

class NodeCall : public tracer::LayerScope {
 public:
  NodeCall(Interpreter& interpreter, const Node& node, Proxies inputs, Attributes attributes);

  std::int64_t opset() const { return interpreter_.opset(); }
  /// For its limits.
  Interpreter& interpreter() const { return interpreter_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const {
    return index < output_count() && !node_.outputs[index].empty();
  }

  /// Throws if the input is left out.
  Value operator[](int index);
  /// The same, and throws unless it has that many axes.
  Value with_rank(int index, int rank);
  /// No value if the input is left out.
  Value optional(int index);
  /// With the primitives of up to `depth` nodes before it, to match a pattern.
  Value with_producers(int index, int depth);
  /// Those from `first` on; the first input is required.
  Values inputs(int first = 0);

  bool has(std::string_view name) const { return attributes_.contains(name); }
  // Without a fallback, the attribute is required.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string word(std::string_view name, const std::optional<std::string>& fallback = {});
  /// The position of the attribute among the words, of which the first is the default.
  int choice(std::string_view name, const std::vector<std::string_view>& words);
  Shape integers(std::string_view name, const std::optional<Shape>& fallback = {});
  const Attribute& attribute(std::string_view name, Attribute::Kind kind);
  /// The attribute "axis", counted from 0.
  int axis(Value x, std::optional<std::int64_t> fallback = {});
  /// An attribute in early opsets and an input in later ones; none if it is neither.
  std::optional<Shape> integers_or_input(std::string_view name, int index);
  /// For an attribute that can't change the result.
  void pass_over(std::string_view name) { read_.emplace(name); }

  // The elements of a value, computed now.
  std::vector<NDArray> evaluate(const Values& values) {
    return interpreter_.evaluate(proxies_of(values));
  }
  /// They may be symbolic.
  Shape known_integers(Value x);
  Dim known_integer(Value x);
  std::vector<double> known_reals(Value x);

  /// nn::checked_indices, folded if the indices are constants.
  Value checked_indices(Value indices, const Dim& size);

  Value constant(const NDArray& array);
  /// Like constant(), for an array that differs from call to call.
  Value result(const NDArray& array);
  /// As a vector of int64.
  Value sizes(const Shape& items);
  Value scalar(double number, DType dtype) { return ir::constant(graph(), {dtype, {}}, number); }
  Values inline_graph(const Graph& body, const Values& inputs);

  void require_all_read() const;

 private:
  Interpreter& interpreter_;
  const Node& node_;
  Proxies inputs_;
  Attributes attributes_;
  std::vector<bool> is_read_;
  std::set<std::string, std::less<>> read_;
};

/// A function that returns one value or several.
class Rule {
 public:
  template <class Function>
    requires std::invocable<Function, NodeCall&>
  Rule(Function function) : function_([=](NodeCall& step) { return Values{function(step)}; }) {}

  Values operator()(NodeCall& step) const { return function_(step); }

 private:
  std::function<Values(NodeCall&)> function_;
};

using Lowerings = ByName<Rule>;

void add_attention(Lowerings& table);
void add_control_flow(Lowerings& table);
void add_creation(Lowerings& table);
void add_elementwise(Lowerings& table);
void add_indexing(Lowerings& table);
void add_layout(Lowerings& table);
void add_normalization(Lowerings& table);
void add_matmul(Lowerings& table);
void add_quantization(Lowerings& table);
void add_recurrent(Lowerings& table);
void add_reductions(Lowerings& table);
void add_resizing(Lowerings& table);
void add_selection(Lowerings& table);
void add_windows(Lowerings& table);

[[noreturn]] void unsupported(std::string_view what);
/// Throws unless the dimensions can be an array's.
Shape checked_shape(const Shape& shape);
/// One number, as a value of rank 0.
Value as_scalar(Value x);
/// With the node's window. `bias` may be no value.
Value convolved(NodeCall& s, Value x, Value weight, Value bias);

}  // namespace emmex::onnx
