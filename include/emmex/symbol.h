#pragma once

// Symbol, a graph of operators.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/attrs.h"
#include "emmex/dtype.h"
#include "emmex/shape.h"

namespace emmex {

namespace graph {
struct Node;

/// One output of a node.
struct Entry {
  std::shared_ptr<Node> node;
  int index = 0;
};
}  // namespace graph

/// Values by the name of a variable.
template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// What inference found, in the order of Symbol's three lists of names.
template <class T>
struct Inferred {
  std::vector<T> arguments;
  std::vector<T> outputs;
  std::vector<T> auxiliary_states;
};

/// The outputs of a graph of operators. It holds no data; an Executor runs it.
class Symbol {
 public:
  /// A symbol with no outputs.
  Symbol() = default;
  explicit Symbol(std::vector<graph::Entry> heads) : heads_(std::move(heads)) {}

  /// An input of the graph. `__shape__` and `__dtype__` among the attributes guide inference.
  static Symbol variable(std::string name, Attrs attrs = {});
  /// All outputs of several symbols as one.
  static Symbol group(const std::vector<Symbol>& symbols);

  int output_count() const { return static_cast<int>(heads_.size()); }
  /// One output, by position.
  Symbol operator[](int index) const;
  /// Each output as a symbol of its own.
  std::vector<Symbol> split() const;
  /// One output, by a name that outputs() lists.
  Symbol output(std::string_view name) const;
  /// Every variable and every visible output of every node, as outputs.
  Symbol internals() const;

  /// The name of the node that produces all the outputs; throws for a group of several nodes.
  const std::string& name() const;
  /// An attribute of that node.
  std::optional<std::string> attr(std::string_view key) const;

  /// The variables that no operator changes, depth first from the outputs.
  std::vector<std::string> arguments() const;
  /// The variables that an operator changes, such as BatchNorm's moving statistics.
  std::vector<std::string> auxiliary_states() const;
  std::vector<std::string> outputs() const;

  /// Finds all shapes from those given; throws on a conflict, or if one stays unknown.
  Inferred<Shape> infer_shapes(const ByName<Shape>& known) const;
  /// Finds what shapes it can, and leaves the others unknown in rank or in some dimensions.
  Inferred<Shape> infer_shapes_partial(const ByName<Shape>& known) const;
  /// Finds all dtypes from those given; a variable that nothing decides is float32.
  Inferred<DType> infer_types(const ByName<DType>& known) const;

  const std::vector<graph::Entry>& heads() const { return heads_; }

 private:
  std::vector<graph::Entry> heads_;
};

}  // namespace emmex
