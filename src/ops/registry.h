#pragma once

// The operator registry, and how a source file declares its operators. The templates only erase the
// options' type.

#include <deque>
#include <unordered_map>

#include "base/error.h"
#include "emmex/function.h"
#include "ir/build.h"
#include "ir/math.h"
#include "ops/inference.h"
#include "ops/lowering.h"

namespace emmex::ops {

// Argument-dependent lookup doesn't find these for a braced list of values.
using ir::concatenate;
using ir::host;
using ir::stack;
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

InputRule when_flag_is(bool wanted, std::ptrdiff_t offset_bytes, InputRule rule);

template <class Options>
InputRule when(bool Options::* flag, InputRule rule) {
  return when_flag_is(true, offset_of(flag), std::move(rule));
}

template <class Options>
InputRule unless(bool Options::* flag, InputRule rule) {
  return when_flag_is(false, offset_of(flag), std::move(rule));
}

/// Inputs named PREFIX0, PREFIX1 and so on.
std::vector<Input> numbered_inputs(std::string_view prefix, std::int64_t count,
                                   InputRole role = InputRole::kData);
/// Outputs named output0, output1 and so on.
std::vector<Output> numbered_outputs(std::int64_t count);

/// Outputs of which only the first is visible: MXNet keeps the others for its backward pass.
std::vector<Output> first_of_outputs(std::int64_t count);

/// Calls a plain function whose options' type is erased. It keeps std::function from being
/// compiled anew for each operator.
template <class Result, class... Arguments>
struct Trampoline {
  void (*function)();
  Result (*call)(void (*)(), const void*, Arguments...);

  Result operator()(const void* options, Arguments... arguments) const {
    return call(function, options, arguments...);
  }
};

template <class Result, class Function, class... Arguments>
Result result_of(const Function& function, Arguments&... arguments) {
  if constexpr (std::is_same_v<decltype(function(arguments...)), Result>) {
    return function(arguments...);
  } else {
    return {function(arguments...)};
  }
}

template <class Given, class Result, class... Arguments>
Result without_options(void (*function)(), const void* /*options*/, Arguments... arguments) {
  return result_of<Result>(reinterpret_cast<Given (*)(Arguments...)>(function), arguments...);
}

/// A function of the options and the arguments, or a shared one that needs no options. Where the
/// result is a list, the function may return its only item.
template <class Options, class Result, class... Arguments>
struct Hook {
  Hook() = default;
  template <class Given>
  Hook(Given (*plain)(const Options&, Arguments...))
      : erased(Trampoline<Result, Arguments...>{reinterpret_cast<void (*)()>(plain),
                                                with_options<Given>}) {}
  template <class Given>
  Hook(Given (*shared)(Arguments...))
      : erased(Trampoline<Result, Arguments...>{reinterpret_cast<void (*)()>(shared),
                                                without_options<Given, Result, Arguments...>}) {}
  template <class Lambda>
    requires std::is_class_v<Lambda> && std::is_empty_v<Lambda>
  Hook(Lambda lambda) : Hook(+lambda) {}
  template <std::invocable<const Options&, Arguments...> Lambda>
    requires std::is_class_v<Lambda> && (!std::is_empty_v<Lambda>)
  Hook(Lambda lambda)
      : erased([=](const void* p, Arguments... arguments) {
          return result_of<Result>(lambda, *static_cast<const Options*>(p), arguments...);
        }) {}

  template <class Given>
  static Result with_options(void (*function)(), const void* p, Arguments... arguments) {
    return result_of<Result>(reinterpret_cast<Given (*)(const Options&, Arguments...)>(function),
                             *static_cast<const Options*>(p), arguments...);
  }

  std::function<Result(const void*, Arguments...)> erased;
};

/// The documentation of a parameter that only tunes MXNet's own kernels.
inline constexpr std::string_view kNoEffect = "Accepted, but never changes the result.";

inline constexpr std::string_view kCountDoc = "The number of inputs.";
inline constexpr std::string_view kContextDoc = "The result's context, such as cpu(0).";
inline constexpr std::string_view kDTypeDoc = "The result's dtype.";
inline constexpr std::string_view kKeepdimsDoc = "Leave the reduced axes with size 1.";

using Names = std::vector<std::string>;
using Params = std::vector<Param>;
using Outputs = std::vector<Output>;

/// One list after the other.
Params operator+(Params first, const Params& second);

template <class Options>
struct Declaration {
  Names aliases{};
  std::string_view doc;
  /// With a `count_param` or `list_inputs`, the one name of the whole list.
  std::vector<InputRule> inputs = {"data"};
  /// The parameter that counts the inputs, which are arg0, arg1 and so on.
  std::string_view count_param{};
  /// For a variadic operator whose inputs have names or roles.
  Hook<Options, std::vector<Input>> list_inputs{};
  /// Empty for one output.
  Hook<Options, std::vector<Output>> outputs{};
  /// In MXNet's order, which frontends use for positional arguments.
  std::vector<Param> params{};
  /// For an operator that takes parameters besides those.
  Options (*read_options)(const Attrs&) = nullptr;
  Hook<Options, void, Shapes&> infer{};
  Hook<Options, void, Types&> types = same_types;
  /// Its results are cast to the dtypes that `types` infers.
  Hook<Options, Values, Inputs&> lower{};
  /// In the place of `lower`, for an opaque operator.
  Hook<Options, OpaqueResult, OpaqueInputs&> run{};
};

class Registry {
 public:
  template <class Options>
  Operator& add(op::Function<Options> function,
                std::type_identity_t<Declaration<Options>>&& declared) {
    Operator& op = operators_.emplace_back();
    op.options_type = &typeid(Options);
    op.copy_options = [](const void* p) {
      auto* const copy =
          p != nullptr ? new Options(*static_cast<const Options*>(p)) : new Options{};
      return owner_of(copy, [](void* options) { delete static_cast<Options*>(options); });
    };
    if (declared.read_options != nullptr) {
      op.read_options =
          OptionReader{reinterpret_cast<void (*)()>(declared.read_options), op.copy_options,
                       [](const OptionReader& reader, const Attrs& attrs) {
                         const Options read =
                             reinterpret_cast<Options (*)(const Attrs&)>(reader.function)(attrs);
                         return reader.copy_options(&read);
                       }};
    }
    op.aliases.swap(declared.aliases);
    op.params.swap(declared.params);
    op.inputs.swap(declared.list_inputs.erased);
    op.outputs.swap(declared.outputs.erased);
    op.infer_shapes.swap(declared.infer.erased);
    op.infer_types.swap(declared.types.erased);
    op.lower.swap(declared.lower.erased);
    op.run.swap(declared.run.erased);
    enter(op, function.op(), declared.doc, declared.count_param, declared.inputs);
    return op;
  }

  /// Adds an alias that only the C API of 2.0 lists.
  void add_name_of_2(std::string_view name, std::string_view existing);
  Operator& declared(std::string_view name);

  const Operator* find(std::string_view name) const;
  const std::deque<Operator>& operators() const { return operators_; }
  std::deque<Operator>& operators() { return operators_; }

 private:
  struct OptionReader {
    void (*function)();
    std::shared_ptr<void> (*copy_options)(const void*);
    std::shared_ptr<void> (*call)(const OptionReader&, const Attrs&);

    std::shared_ptr<const void> operator()(const Attrs& attrs) const { return call(*this, attrs); }
  };

  static std::shared_ptr<void> owner_of(void* options, void (*destroy)(void*));
  void enter(Operator& op, std::string_view name, std::string_view doc,
             std::string_view count_param, const std::vector<InputRule>& inputs);

  std::deque<Operator> operators_;
  std::unordered_map<std::string_view, const Operator*> by_name_;
};

/// Says what fills the registry at its first use. src/registry calls it when the library loads.
void set_builtin_operators(void (*add_all)(Registry&));

}  // namespace emmex::ops
