#include "ops/registry.h"

#include <algorithm>

namespace emmex::ops {
namespace {

const Registry& registry() {
  static const Registry* const instance = [] {
    auto* const ops = new Registry;
    for (const auto add_family :
         {add_activation_ops, add_convolution_ops, add_creation_ops, add_elementwise_ops,
          add_indexing_ops, add_layout_ops, add_loss_ops, add_matrix_ops, add_normalization_ops,
          add_optimizer_ops, add_pooling_ops, add_reduction_ops, add_reshape_ops, add_slicing_ops,
          add_softmax_ops, add_custom_ops}) {
      add_family(*ops);
    }
    return ops;
  }();
  return *instance;
}

std::vector<Input> numbered_inputs(const Param& count, const void* options) {
  std::vector<Input> inputs(*static_cast<const std::int64_t*>(count.value_in(options)));
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].name = text("arg{}", i);
  return inputs;
}

std::vector<Input> present_inputs(const std::vector<InputRule>& rules, const void* options) {
  std::vector<Input> inputs;
  for (const InputRule& rule : rules) {
    if (!rule.is_present || rule.is_present(options)) inputs.push_back(rule.input);
  }
  return inputs;
}

}  // namespace

void Registry::enter(Operator declared, std::vector<InputRule> inputs) {
  Operator& op = operators_.emplace_back(std::move(declared));
  if (!op.outputs) op.outputs = [](const void*) { return std::vector<Output>(1); };
  op.is_variadic = op.inputs || !op.count_param.empty();
  for (const InputRule& rule : inputs) op.input_names.push_back(rule.input.name);
  if (!op.is_variadic) {
    op.inputs = [rules = std::move(inputs)](const void* p) { return present_inputs(rules, p); };
  } else if (!op.inputs) {
    const Param* const count = &*std::ranges::find(op.params, op.count_param, &Param::name);
    op.inputs = [count](const void* p) { return numbered_inputs(*count, p); };
  }
  bool is_new = by_name_.emplace(op.name, &op).second;
  for (const std::string& alias : op.aliases)
    is_new = by_name_.emplace(alias, &op).second && is_new;
  expect(is_new, "each operator has names of its own");
}

const Operator* Registry::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const Operator* find_operator(std::string_view name) { return registry().find(name); }

const Operator& operator_named(std::string_view name) {
  const Operator* const op = find_operator(name);
  if (op == nullptr) fail("Emmex has no operator '{}'", name);
  return *op;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const Operator& op : registry().operators()) operators.push_back(&op);
  std::ranges::sort(operators, {}, &Operator::name);
  return operators;
}

}  // namespace emmex::ops
