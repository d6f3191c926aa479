// The pass that merges a sum of skinny matmuls into one, by concatenating their operands. Such a
// sum is the gradient of a weight that many time steps share, and each term would read and write
// all of it.

#include <algorithm>

#include "ir/build.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Value;
using ir::Values;

bool is_2d_matmul(Value x) { return x.node().as<ir::MatMul>() != nullptr && x.rank() == 2; }

// Whether copying the operands moves less than adding the result would. A sum's terms all do.
bool is_skinny(Value x) {
  while (x.node().as<ir::Transpose>()) x = x.node().inputs[0];
  const Values& in = x.node().inputs;
  return !is_2d_matmul(x) || in[0].shape().count() + in[1].shape().count() < x.shape().count();
}

class Merger {
 public:
  explicit Merger(const ir::Graph& graph)
      : uses_(ir::use_counts(graph)), is_sum_(graph), is_term_(graph), factors_(graph) {
    for (const ir::Node* node : ir::live_nodes(graph)) {
      const Value result = node->output();

      is_sum_[result] = is_2d_matmul(result);
      const auto* transpose = node->as<ir::Transpose>();
      const bool turns = transpose != nullptr && transpose->axes == ir::Axes{1, 0};
      if (!turns && !is_map(result, ir::Opcode::kAdd)) continue;
      is_sum_[result] =
          std::ranges::all_of(node->inputs, [&](Value x) { return is_sum_[x] && uses_[x] == 1; }) &&
          (turns || std::ranges::all_of(node->inputs, is_skinny));
      for (const Value input : node->inputs) is_term_[input] = is_sum_[result];
    }
  }

  Values rewrite(ir::Graph& target, const ir::Node& node, Values inputs) {
    if (is_sum_[node.output()]) {
      const Factors& own = factors_[node.output()] = factors_of(node, inputs);
      if (!is_term_[node.output()] && own.left.size() > 1) {
        return {ir::apply(ir::MatMul{.allows_tf32 = own.allows_tf32},
                          {ir::concatenate(own.left, 1), ir::concatenate(own.right, 0)})};
      }
    }
    return target.add_node(node.primitive, std::move(inputs));
  }

 private:
  struct Factors {
    Values left;
    Values right;
    bool allows_tf32 = false;
  };

  Factors factors_of(const ir::Node& node, const Values& inputs) {
    if (const auto* p = node.as<ir::MatMul>()) return {{inputs[0]}, {inputs[1]}, p->allows_tf32};
    Factors own = std::move(factors_[node.inputs[0]]);
    if (node.as<ir::Transpose>()) {
      std::swap(own.left, own.right);
      for (Value& factor : own.left) factor = ir::swap_last_axes(factor);
      for (Value& factor : own.right) factor = ir::swap_last_axes(factor);
      return own;
    }
    const Factors& more = factors_[node.inputs[1]];
    own.left.insert(own.left.end(), more.left.begin(), more.left.end());
    own.right.insert(own.right.end(), more.right.begin(), more.right.end());
    own.allows_tf32 = own.allows_tf32 && more.allows_tf32;
    return own;
  }

  ir::ValueMap<int> uses_;
  // Whether a value is a sum of skinny matmuls, and whether it is part of a longer one.
  ir::ValueMap<bool> is_sum_;
  ir::ValueMap<bool> is_term_;
  ir::ValueMap<Factors> factors_;
};

}  // namespace

GraphPointer merge_matmuls(const ir::Graph& graph) {
  Merger merger(graph);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, Values inputs) {
    return merger.rewrite(target, node, std::move(inputs));
  });
}

}  // namespace emmex::plan
