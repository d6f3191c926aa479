#include "ops/registry.h"

#include <algorithm>
#include <atomic>

namespace emmex::ops {

namespace {

void (*add_builtins)(Registry&) = nullptr;

const Registry& registry() {
  static const Registry* const instance = [] {
    auto* const ops = new Registry;
    add_builtins(*ops);
    return ops;
  }();
  return *instance;
}

// An operator that was added later. The list only grows, so readers need no lock.
struct Added {
  const Operator* op;
  const Added* earlier;
};

std::atomic<const Added*> last_added = nullptr;

// Keeps a count that came as text from exhausting memory.
void check_port_count(std::int64_t count) {
  constexpr std::int64_t kMaxPorts = 1 << 20;
  if (count < 0 || count > kMaxPorts) fail("{} inputs or outputs are out of range", count);
}

std::vector<Input> present_inputs(const std::vector<InputRule>& rules, const void* options) {
  std::vector<Input> inputs;
  for (const InputRule& rule : rules) {
    if (!rule.is_present || rule.is_present(options)) inputs.push_back(rule.input);
  }
  return inputs;
}

}  // namespace

InputRule when_flag_is(bool wanted, std::ptrdiff_t offset_bytes, InputRule rule) {
  rule.is_present = [=](const void* p) {
    return *reinterpret_cast<const bool*>(static_cast<const char*>(p) + offset_bytes) == wanted;
  };
  return rule;
}

std::vector<Input> numbered_inputs(std::string_view prefix, std::int64_t count, InputRole role) {
  check_port_count(count);
  std::vector<Input> inputs(count);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = {text("{}{}", prefix, i), role};
  return inputs;
}

std::vector<Output> numbered_outputs(std::int64_t count) {
  check_port_count(count);
  std::vector<Output> outputs(count);
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].name = text("output{}", i);
  return outputs;
}

std::vector<Output> first_of_outputs(std::int64_t count) {
  std::vector<Output> outputs = count == 1 ? Outputs(1) : numbered_outputs(count);
  for (Output& output : outputs) output.hidden = &output != outputs.data();
  return outputs;
}

Params operator+(Params first, const Params& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::shared_ptr<void> Registry::owner_of(void* options, void (*destroy)(void*)) {
  return {options, destroy};
}

void Registry::enter(Operator& op, std::string_view name, std::string_view doc,
                     std::string_view count_param, const std::vector<InputRule>& inputs) {
  op.name = name;
  op.doc = doc;
  op.count_param = count_param;
  if (!op.outputs) op.outputs = [](const void*) { return std::vector<Output>(1); };
  op.is_variadic = op.inputs || !op.count_param.empty();
  for (const InputRule& rule : inputs) op.input_names.push_back(rule.input.name);
  if (!op.is_variadic) {
    op.inputs = [inputs](const void* p) { return present_inputs(inputs, p); };
  } else if (!op.inputs) {
    const Param* const count = &*std::ranges::find(op.params, op.count_param, &Param::name);
    op.inputs = [count](const void* p) {
      return numbered_inputs("arg", *static_cast<const std::int64_t*>(count->value_in(p)));
    };
  }
  bool is_new = by_name_.emplace(op.name, &op).second;
  for (const std::string& alias : op.aliases)
    is_new = by_name_.emplace(alias, &op).second && is_new;
  if (!is_new) fail("operator {} has a name of another", op.name);
}

void Registry::add_name_of_2(std::string_view name, std::string_view existing) {
  Operator& op = declared(existing);
  op.aliases_since_2.push_back(name);
  if (!by_name_.emplace(name, &op).second) fail("{} is the name of another operator", name);
}

Operator& Registry::declared(std::string_view name) {
  const Operator* const op = find(name);
  if (op == nullptr) fail("there is no operator '{}' yet", name);
  return const_cast<Operator&>(*op);
}

const Operator* Registry::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void set_builtin_operators(void (*add_all)(Registry&)) { add_builtins = add_all; }

const Operator* find_operator(std::string_view name) {
  for (const Added* added = last_added; added != nullptr; added = added->earlier) {
    if (added->op->name == name) return added->op;
  }
  return registry().find(name);
}

void add_operator(const Operator& op) {
  auto* const added = new Added{&op, last_added};
  while (!last_added.compare_exchange_weak(added->earlier, added)) {
  }
}

const Operator& operator_named(std::string_view name) {
  const Operator* const op = find_operator(name);
  if (op == nullptr) fail("Emmex has no operator '{}'", name);
  return *op;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const Operator& op : registry().operators()) operators.push_back(&op);
  for (const Added* added = last_added; added != nullptr; added = added->earlier)
    operators.push_back(added->op);
  std::erase_if(operators, [](const Operator* op) { return find_operator(op->name) != op; });
  std::ranges::sort(operators, {}, &Operator::name);
  return operators;
}

}  // namespace emmex::ops
