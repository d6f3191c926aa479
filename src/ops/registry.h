#pragma once

// How a family declares its operators. The templates only erase the options' type.

#include <deque>
#include <unordered_map>

#include "base/error.h"
#include "emmex/function.h"
#include "ir/build.h"
#include "ir/math.h"
#include "ops/inference.h"
#include "ops/lowering.h"

namespace emmex::ops {

using ir::Value;
using ir::Values;

/// An input, and the options under which the operator has it.
struct InputRule {
  InputRule(const char* name) : input{name} {}
  InputRule(Input given) : input(std::move(given)) {}

  Input input;
  std::function<bool(const void* options)> is_present;
};

inline Input weight(const char* name, std::string_view initializer = {}) {
  return {name, InputRole::kWeight, initializer};
}
inline Input label(const char* name) { return {name, InputRole::kLabel}; }
inline Input state(const char* name, std::string_view initializer = {}) {
  return {name, InputRole::kState, initializer};
}

template <class Options>
InputRule when(bool (*condition)(const Options&), InputRule rule) {
  rule.is_present = [=](const void* p) { return condition(*static_cast<const Options*>(p)); };
  return rule;
}

template <class Options>
InputRule unless(bool Options::* flag, InputRule rule) {
  rule.is_present = [=](const void* p) { return !(static_cast<const Options*>(p)->*flag); };
  return rule;
}

/// A rule that reads the options, or a shared one that needs none.
template <class Options, class Ports>
struct Rule {
  Rule() = default;
  Rule(void (*rule)(Ports&)) : erased([=](const void*, Ports& ports) { rule(ports); }) {}
  Rule(void (*rule)(const Options&, Ports&))
      : erased([=](const void* p, Ports& ports) { rule(*static_cast<const Options*>(p), ports); }) {
  }

  std::function<void(const void*, Ports&)> erased;
};

/// The documentation of a parameter that only tunes MXNet's own kernels.
inline constexpr std::string_view kNoEffect = "Accepted, but never changes the result.";

using Names = std::vector<std::string>;

template <class Options>
struct Declaration {
  Names aliases{};
  std::string_view doc;
  /// With a `count_param` or `list_inputs`, the one name of the whole list.
  std::vector<InputRule> inputs = {"data"};
  /// The parameter that counts the inputs, which are arg0, arg1 and so on.
  std::string_view count_param{};
  /// For a variadic operator whose inputs have names or roles.
  std::vector<Input> (*list_inputs)(const Options&) = nullptr;
  /// Null for one output.
  std::vector<Output> (*outputs)(const Options&) = nullptr;
  /// In MXNet's order, which frontends use for positional arguments.
  std::vector<Param> params{};
  /// For an operator that takes parameters besides those.
  Options (*read_options)(const Attrs&) = nullptr;
  Rule<Options, Shapes> infer{};
  Rule<Options, Types> types = same_types;
  std::function<Values(const Options&, Inputs&)> lower{};
  /// In the place of `lower`, for an opaque operator.
  OpaqueResult (*run)(const Options&, OpaqueInputs&) = nullptr;
};

class Registry {
 public:
  template <class Options>
  void add(op::Function<Options> function, std::type_identity_t<Declaration<Options>> declaration) {
    const auto options = [](const void* p) -> const Options& {
      return *static_cast<const Options*>(p);
    };
    Operator op = {.name = std::string(function.op()),
                   .aliases = std::move(declaration.aliases),
                   .doc = std::string(declaration.doc),
                   .params = std::move(declaration.params),
                   .count_param = std::string(declaration.count_param),
                   .options_type = &typeid(Options),
                   .infer_shapes = std::move(declaration.infer.erased),
                   .infer_types = std::move(declaration.types.erased)};
    op.copy_options = [](const void* p) -> std::shared_ptr<void> {
      return std::make_shared<Options>(p != nullptr ? *static_cast<const Options*>(p) : Options{});
    };
    if (const auto outputs = declaration.outputs) {
      op.outputs = [=](const void* p) { return outputs(options(p)); };
    }
    if (const auto list = declaration.list_inputs) {
      op.inputs = [=](const void* p) { return list(options(p)); };
    }
    if (const auto read = declaration.read_options) {
      op.read_options = [=](const Attrs& attrs) {
        return std::make_shared<const Options>(read(attrs));
      };
    }
    if (const auto run = declaration.run) {
      op.run = [=](const void* p, OpaqueInputs& in) { return run(options(p), in); };
    } else {
      op.lower = [=, lower = std::move(declaration.lower)](const void* p, Inputs& in) {
        return lower(options(p), in);
      };
    }
    enter(std::move(op), std::move(declaration.inputs));
  }

  const Operator* find(std::string_view name) const;
  const std::deque<Operator>& operators() const { return operators_; }

 private:
  void enter(Operator op, std::vector<InputRule> inputs);

  std::deque<Operator> operators_;
  std::unordered_map<std::string_view, const Operator*> by_name_;
};

// One function for each family, in the file of its name.
void add_activation_ops(Registry& ops);
void add_convolution_ops(Registry& ops);
void add_creation_ops(Registry& ops);
void add_elementwise_ops(Registry& ops);
void add_indexing_ops(Registry& ops);
void add_layout_ops(Registry& ops);
void add_loss_ops(Registry& ops);
void add_matrix_ops(Registry& ops);
void add_normalization_ops(Registry& ops);
void add_optimizer_ops(Registry& ops);
void add_pooling_ops(Registry& ops);
void add_reduction_ops(Registry& ops);
void add_reshape_ops(Registry& ops);
void add_slicing_ops(Registry& ops);
void add_softmax_ops(Registry& ops);

// Opaque operators compute with arrays, so their families are in src/array.
void add_custom_ops(Registry& ops);

}  // namespace emmex::ops
