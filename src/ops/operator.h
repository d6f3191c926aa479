#pragma once

// An operator with its options' type erased. Families declare theirs through ops/registry.h.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "emmex/attrs.h"
#include "emmex/context.h"
#include "emmex/sparse.h"
#include "emmex/symbol.h"
#include "ir/value.h"
#include "ops/opaque.h"
#include "ops/param.h"

namespace emmex::ops {

struct Call;
class Inputs;
class Shapes;
class Types;

enum class InputRole {
  kData,
  /// Learned, so that inference may keep what it derives from it between runs.
  kWeight,
  /// The target of an output layer, which only the gradient reads.
  kLabel,
  /// Changed in place by the operator; its variable is an auxiliary state.
  kState,
};

struct Input {
  std::string name;
  InputRole role = InputRole::kData;
  /// The `__init__` attribute of the variable that is created when this input is left out, if any.
  std::string_view initializer{};
};

struct Output {
  std::string name = "output";
  /// A hidden output counts in a symbol file's `node_row_ptr`, but users don't get it.
  bool hidden = false;
};

struct Operator {
  std::string name;
  std::vector<std::string> aliases;
  /// The names that MXNet 2.0 adds, and the one that it writes if that isn't `name`.
  std::vector<std::string_view> aliases_since_2;
  std::string_view name_in_2;
  bool is_new_in_2 = false;
  /// Whether the shape of a result depends on the data.
  bool has_dynamic_shape = false;
  /// Whether it lowers only for the types that it was made for, so 16-bit floats stay as they are.
  bool has_fixed_types = false;
  std::string doc;
  std::vector<Param> params;
  /// The parameter that counts the inputs of a variadic operator, or empty.
  std::string count_param;

  /// Every input that it has under any options; for a variadic operator, one name for the list.
  std::vector<std::string> input_names;
  bool is_variadic = false;

  const std::type_info* options_type = nullptr;
  std::shared_ptr<void> (*copy_options)(const void* options_or_null_for_defaults) = nullptr;

  /// If set, it reads the options in the place of `params`, which then only document them.
  std::function<std::shared_ptr<const void>(const Attrs&)> read_options;

  /// If set, it does all of parse_call(), for an operator whose ports depend on a subgraph.
  std::function<Call(const Attrs&, std::vector<Symbol> subgraphs)> read_call;

  std::function<std::vector<Input>(const void* options)> inputs;
  std::function<std::vector<Output>(const void* options)> outputs;
  /// May be empty: then shapes follow from lowering, once all inputs' are known.
  std::function<void(const void* options, Shapes&)> infer_shapes;
  std::function<void(const void* options, Types&)> infer_types;
  // An operator has one of these two.
  std::function<ir::Values(const void* options, Inputs&)> lower;
  std::function<OpaqueResult(const void* options, OpaqueInputs&)> run;

  /// The graphs that a node of it holds. Such an operator is opaque, but autograd records what it
  /// runs, so it gets its inputs with their history and needs no backward pass of its own.
  std::vector<std::string> subgraph_names;
  void (*take_subgraphs)(void* options, const std::vector<Symbol>& subgraphs) = nullptr;

  /// Set for an extension library's operator. That takes sparse arrays as they are, and has a
  /// backward pass of its own even if it holds a subgraph.
  std::function<std::vector<Storage>(const void* options, const std::vector<Storage>& inputs)>
      infer_storages;

  bool is_opaque() const { return static_cast<bool>(run); }
};

/// An operator with checked options.
struct Call {
  const Operator* op = nullptr;
  std::shared_ptr<const void> options;
  std::vector<Symbol> subgraphs{};
  /// Stands for the subgraphs in a key; copies of a Call have the same.
  std::uint64_t subgraphs_id = 0;

  std::vector<Input> inputs() const { return op->inputs(options.get()); }
  /// The visible outputs come first.
  std::vector<Output> outputs() const { return op->outputs(options.get()); }
  int visible_output_count() const;
};

/// The operator of that name or alias, or null.
const Operator* find_operator(std::string_view name);
/// The operator of that name or alias; throws if there is none.
const Operator& operator_named(std::string_view name);
/// Every operator once, by name.
std::vector<const Operator*> all_operators();
/// Registers an operator at run time, replacing any of its name. It must never be destroyed.
void add_operator(const Operator& op);

/// The operator's parameter of that name in either version, or null.
const Param* find_param(const Operator& op, std::string_view name);
/// Whether an attribute has the form `__key__`, and so is no parameter.
bool is_annotation(std::string_view key);

/// Reads options from text, passing over annotations.
Call parse_call(const Operator& op, const Attrs& attrs, int input_count,
                std::vector<Symbol> subgraphs = {});
/// Checks options that came as a struct.
Call typed_call(const Operator& op, const std::type_info& options_type,
                std::shared_ptr<const void> options, int input_count);
/// The required options and those that differ from their defaults, as text that MXNet reads.
Attrs attrs_of(const Call& call);

/// Appends bytes that are equal for two calls only if they lower alike, launch scalars aside.
void append_key(const Call& call, std::string& key);
/// The values of the parameters that are fed at launch, in the order of their declaration.
std::vector<double> launch_scalars(const Call& call);
/// The context that the `ctx` parameter of an operator without inputs names.
std::optional<Context> requested_context(const Call& call);

}  // namespace emmex::ops
