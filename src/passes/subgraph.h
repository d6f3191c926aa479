#pragma once

// What operators share whose nodes hold a graph.

#include "graph/node.h"
#include "graph/program.h"
#include "ops/inference.h"

namespace emmex::passes {

/// A graph whose variables are a node's first inputs, and whose outputs are its first outputs.
class Subgraph {
 public:
  explicit Subgraph(const Symbol& symbol);

  const Symbol& symbol() const { return symbol_; }
  const graph::NodeOrder& order() const { return order_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// Under the variables' names, and with the roles that they have inside.
  const std::vector<ops::Input>& inputs() const { return inputs_; }
  std::vector<ops::Output> outputs() const;

  void infer(ops::Shapes& shapes) const;
  /// Without `of_outputs`, it leaves the outputs' dtypes alone.
  void infer(ops::Types& types, bool of_outputs = true) const;
  /// Into the Plan of the graph around it.
  ir::Values lower(ops::Inputs& in) const;

 private:
  Symbol symbol_;
  graph::NodeOrder order_;
  graph::Program program_;
  std::vector<ops::Input> inputs_;
};

/// The only one; throws if a node has more or none.
std::shared_ptr<const Subgraph> only_subgraph(const std::vector<Symbol>& subgraphs);

/// The options that its parameters give an operator that has a `read_call`.
std::shared_ptr<void> parsed_options(const ops::Operator& op, const Attrs& attrs);

}  // namespace emmex::passes
