#pragma once

// Module methods that run a Symbol instead of a script.

#include "array/cached_op.h"
#include "emmex/module.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// A method that is a Symbol. Its variables are its inputs, and the members of its module.
struct GraphMethod {
  GraphMethod(const Symbol& symbol, std::vector<std::string> input_names);

  /// Takes the module and then the inputs.
  IValue call(const IValues& values) const;
  /// The position of a variable among the inputs, or none.
  std::optional<std::size_t> input_position(const graph::Node& variable) const;
  /// Whether only output layers read the variable, as their label, so that it needs no value.
  bool is_label(const graph::Node& variable) const;

  CachedOp op;
  std::vector<std::string> inputs;
  /// By NodeOrder::index_of.
  std::vector<bool> is_read_as_data;
};

struct GraphMaker {
  Module::Exporter exporter;
};

/// A module's `training`, which counts as set where there is none.
bool is_training(Object& module);

}  // namespace emmex::torchscript
