// What several passes ask about a graph: fixed values, views and activation patterns.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Opcode;
using ir::Value;
using Kind = ir::Activation::Kind;

std::optional<double> number_in(Value x) {
  const auto* constant = x.node().as<ir::Constant>();
  return constant != nullptr && !std::isnan(constant->value) ? std::optional(constant->value)
                                                             : std::nullopt;
}

struct WithNumber {
  Value value;
  double number = 0;
};

// The operands of a map that commutes, if one is a number.
WithNumber with_number(Value x, Opcode op) {
  for (int i = 0; i < 2 && is_map(x, op); ++i) {
    if (const auto number = number_in(x.node().inputs[i])) return {x.node().inputs[1 - i], *number};
  }
  return {};
}

WithNumber scaled(Value x) {
  if (!is_map(x, Opcode::kDivide)) return with_number(x, Opcode::kMultiply);
  const auto divisor = number_in(x.node().inputs[1]);
  return divisor ? WithNumber{x.node().inputs[0], 1 / *divisor} : WithNumber();
}

class Finder {
 public:
  explicit Finder(const ir::ValueMap<int>& uses) : uses_(uses) {}

  std::optional<FoundActivation> clamp(Value y) const {
    FoundActivation found = {{Kind::kClamp}};
    if (is_map(y, Opcode::kRelu)) {
      found.source = y.node().inputs[0];
    } else if (const WithNumber low = with_number(y, Opcode::kMaximum); low.value) {
      found = {{Kind::kClamp, static_cast<float>(low.number)}, low.value};
    } else if (const WithNumber high = with_number(y, Opcode::kMinimum); high.value) {
      found = {{Kind::kClamp, -INFINITY, static_cast<float>(high.number)}, high.value};
    }
    return found.source && uses_[found.source] == 1 ? std::optional(found) : std::nullopt;
  }

  // where(0 < x, x, x * slope)
  std::optional<FoundActivation> leaky(Value y) const {
    if (!is_map(y, Opcode::kSelect)) return {};
    const ir::Values& in = y.node().inputs;
    const WithNumber sloped = with_number(in[2], Opcode::kMultiply);
    if (!is_map(in[0], Opcode::kLess) || number_in(in[0].node().inputs[0]) != 0 ||
        in[0].node().inputs[1] != in[1] || sloped.value != in[1] || uses_[in[0]] != 1 ||
        uses_[in[2]] != 1 || uses_[in[1]] != 3)
      return {};
    return {{{.kind = Kind::kLeaky, .slope = static_cast<float>(sloped.number)}, in[1]}};
  }

  // The product of 0.5, x and 1 + erf(x / sqrt(2)), in any order.
  std::optional<FoundActivation> gelu(Value y) const {
    if (!is_map(y, Opcode::kMultiply)) return {};
    for (int i = 0; i < 2; ++i) {
      const Value inner = y.node().inputs[i];
      if (!is_map(inner, Opcode::kMultiply) || uses_[inner] != 1) continue;
      const std::array factors = {inner.node().inputs[0], inner.node().inputs[1],
                                  y.node().inputs[1 - i]};
      for (const Value factor : factors) {
        const Value x = source_of_twice_normal(factor);
        if (x && uses_[x] == 2 && std::ranges::count(factors, x) == 1 &&
            std::ranges::count(factors, std::optional(0.5), number_in) == 1)
          return {{{Kind::kGelu}, x}};
      }
    }
    return {};
  }

 private:
  Value source_of_twice_normal(Value factor) const {
    const WithNumber sum = with_number(factor, Opcode::kAdd);
    if (!sum.value || sum.number != 1 || !is_map(sum.value, Opcode::kErf)) return {};
    const Value argument = sum.value.node().inputs[0];
    const WithNumber x = scaled(argument);
    const bool is_private = uses_[factor] == 1 && uses_[sum.value] == 1 && uses_[argument] == 1;
    return is_private && std::abs((x.number * std::numbers::sqrt2) - 1) < 1e-7 ? x.value : Value();
  }

  const ir::ValueMap<int>& uses_;
};

}  // namespace

ir::ValueMap<bool> fixed_values(const ir::Graph& graph, const std::vector<bool>& fixed_inputs) {
  ir::ValueMap<bool> is_fixed(graph);
  for (std::size_t i = 0; i < fixed_inputs.size(); ++i)
    is_fixed[graph.inputs()[i]] = fixed_inputs[i] && !graph.inputs()[i].shape().is_symbolic();
  for (const ir::Node* node : ir::live_nodes(graph)) {
    if (!std::ranges::all_of(node->inputs, [&](ir::Value x) { return is_fixed[x]; }) ||
        node->is_symbolic())
      continue;
    for (const ir::Value output : node->outputs()) is_fixed[output] = true;
  }
  return is_fixed;
}

ir::Origin joined(const ir::Origin& first, const ir::Origin& second) {
  constexpr std::size_t kLongEnough = 400;
  if (first == nullptr || second == nullptr) return first == nullptr ? second : first;
  if (first == second || first->size() > kLongEnough || first->find(*second) != std::string::npos)
    return first;
  return std::make_shared<const std::string>(*first + " + " + *second);
}

bool is_view(const ir::Node& node) {
  return node.as<ir::Broadcast>() || node.as<ir::Reshape>() || node.as<ir::Transpose>() ||
         node.as<ir::Slice>() || node.as<ir::StopGradient>() || node.as<ir::CustomGradient>();
}

std::optional<FoundActivation> activation_ending_in(const ir::Node& node,
                                                    const ir::ValueMap<int>& uses) {
  const Finder finder(uses);
  for (const auto find : {&Finder::clamp, &Finder::leaky, &Finder::gelu}) {
    if (auto found = (finder.*find)(node.output())) return found;
  }
  return std::nullopt;
}

}  // namespace emmex::plan
