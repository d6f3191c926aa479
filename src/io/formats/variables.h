#pragma once

// Tells a graph's inputs, labels and parameters apart by their use, since a file doesn't say.

#include <string>
#include <vector>

#include "graph/node.h"

namespace emmex::formats {

enum class VariableKind {
  kInput,
  /// Reaches the outputs only as the target of a loss layer.
  kLabel,
  /// A weight or an auxiliary state, which a checkpoint holds.
  kParameter,
};

struct Variable {
  std::shared_ptr<graph::Node> node;
  VariableKind kind = VariableKind::kInput;
  /// For a parameter, its layer's name for it, such as "bias"; else empty.
  std::string role{};

  const std::string& name() const { return node->name; }
};

/// The graph's variables in order, each name once. Those in `saved` count as parameters.
std::vector<Variable> variables_of(const Symbol& symbol, const ByName<Shape>& saved = {});

std::vector<std::string> names_of(const std::vector<Variable>& variables, VariableKind kind);

/// The shape that a variable's `__shape__` states, in which zeros are unknown dimensions.
Shape declared_shape(const graph::Node& variable);

}  // namespace emmex::formats
