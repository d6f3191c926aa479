// The pass that folds constants, eliminates common subexpressions and merges chains of views.

#include <cmath>
#include <unordered_map>

#include "backend/reference/table.h"
#include "base/collections.h"
#include "base/element.h"
#include "base/key.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/numerics.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Opcode;
using ir::Value;
using ir::Values;

bool is_constant(Value x, double number) {
  const auto* constant = x.node().as<ir::Constant>();
  return constant != nullptr && constant->value == number;
}

// The operand that an elementwise op returns unchanged, as in x + 0; or none.
Value unchanged_operand(Opcode op, const Values& in) {
  const bool is_sum = op == Opcode::kAdd || op == Opcode::kSubtract;
  const bool is_product = op == Opcode::kMultiply || op == Opcode::kDivide;
  if (op == Opcode::kSelect && (is_constant(in[0], 0) || is_constant(in[0], 1)))
    return in[is_constant(in[0], 0) ? 2 : 1];
  if (!is_sum && !is_product) return op == Opcode::kCopy ? in[0] : Value();
  const double neutral = is_sum ? 0 : 1;
  if (is_constant(in[1], neutral)) return in[0];
  const bool commutes = op == Opcode::kAdd || op == Opcode::kMultiply;
  return commutes && is_constant(in[0], neutral) ? in[1] : Value();
}

// Folds only ops that every back end rounds alike. That makes a calibrated layer's scales one
// number.
std::optional<double> constant_result(Opcode op, const Values& in) {
  namespace reference = backend::reference;
  const DType dtype = in.back().dtype();
  if (dtype != DType::kFloat32 || ir::is_transcendental(op)) return std::nullopt;
  std::array<reference::Number, 3> operands{};
  for (std::size_t i = 0; i < in.size(); ++i) {
    const auto* constant = in[i].node().as<ir::Constant>();
    if (constant == nullptr) return std::nullopt;
    operands[i] = reference::number_of(in[i].dtype(), constant->value);
  }
  const auto result = reference::compute(op, dtype, operands[0], operands[1], operands[2]);
  return ir::is_comparison(op) ? static_cast<double>(result.integer)
                               : rounded_to(dtype, result.real);
}

class Simplifier {
 public:
  explicit Simplifier(const ir::Graph& graph) : uses_(ir::use_counts(graph)) {}

  Values rewrite(ir::Graph& target, const ir::Node& node, Values inputs) {
    target_ = &target;
    if (const auto* loop = node.as<ir::Loop>())
      return pruned_loop(*loop, inputs,
                         map_to_vector(node.outputs(), [&](Value y) { return uses_[y] > 0; }));
    if (node.types.size() == 1) {
      if (const Value simpler = simpler_form(node, inputs)) return {simpler};
    }
    return shared(node.primitive, std::move(inputs));
  }

 private:
  Values shared(const ir::Primitive& primitive, Values inputs) {
    std::string key = ir::describe(primitive);
    for (const Value input : inputs) append_to_key(key, input.id());
    Values& outputs = made_[std::move(key)];
    if (outputs.empty()) outputs = target_->add_node(primitive, std::move(inputs));
    return outputs;
  }

  Value simpler_form(const ir::Node& node, const Values& in) {
    const ir::Type& type = node.types[0];
    if (type.shape.is_empty()) return shared(ir::Constant{type, 0}, {})[0];
    // A later guard may have pinned what was symbolic.
    if (node.as<ir::Size>() && !node.is_symbolic())
      return shared(ir::with_sizes(node.primitive, {}), {})[0];
    if ((node.as<ir::Reshape>() || node.as<ir::Broadcast>()) &&
        surely_equal(in[0].shape(), type.shape))
      return in[0];
    if (node.as<ir::StopGradient>() || node.as<ir::CustomGradient>()) return in[0];
    if (const auto* map = node.as<ir::Map>()) {
      const std::optional<double> number = constant_result(map->op, in);
      return number ? shared(ir::Constant{type, *number}, {})[0] : unchanged_operand(map->op, in);
    }
    if (!is_view(node) && !node.as<ir::Cast>()) return {};

    const ir::Node& source = in[0].node();
    if (const auto* constant = source.as<ir::Constant>()) {
      // A negative integer wraps in an unsigned type, to a number that a double may not hold.
      const double value = rounded_to(in[0].dtype(), constant->value);
      if (is_view(node)) return shared(ir::Constant{type, constant->value}, {})[0];
      if (std::abs(value) < 0x1p53) return shared(ir::Constant{type, value}, {})[0];
    }
    if (node.as<ir::Cast>() && source.as<ir::Cast>() && in[0].dtype() == DType::kFloat32 &&
        ir::is_16_bit_float(type.dtype) && source.inputs[0].dtype() == type.dtype)
      return source.inputs[0];
    if (node.as<ir::Reshape>() && source.as<ir::Reshape>()) {
      const Value first = source.inputs[0];
      return surely_equal(first.shape(), type.shape) ? first : shared(node.primitive, {first})[0];
    }
    if (node.as<ir::Broadcast>() && source.as<ir::Broadcast>()) {
      return shared(node.primitive, source.inputs)[0];
    }
    if (node.as<ir::Transpose>() && source.as<ir::Transpose>()) {
      ir::Axes axes = node.as<ir::Transpose>()->axes;
      for (int& axis : axes) axis = source.as<ir::Transpose>()->axes[axis];
      return axes == ir::all_axes(type.shape.rank())
                 ? source.inputs[0]
                 : shared(ir::Transpose{axes}, source.inputs)[0];
    }
    return {};
  }

  ir::ValueMap<int> uses_;
  ir::Graph* target_ = nullptr;
  std::unordered_map<std::string, Values> made_;
};

}  // namespace

GraphPointer simplify(const ir::Graph& graph) {
  Simplifier simplifier(graph);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, Values inputs) {
    return simplifier.rewrite(target, node, std::move(inputs));
  });
}

}  // namespace emmex::plan
