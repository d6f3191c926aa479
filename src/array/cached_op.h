#pragma once

// A Symbol as a function of arrays. It runs as Programs, with the opaque and the sparse operators
// between them.

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "array/invoke.h"
#include "emmex/sparse.h"
#include "graph/node.h"

namespace emmex {

/// Is shown the arrays at each node, after the pass has been submitted.
struct Monitor {
  std::function<void(const std::string& name, const graph::Node& node, const NDArray& array)>
      report;
  /// Whether it sees each node's inputs too.
  bool sees_inputs = false;
  /// Whether it sees an input that is a variable once more, under the variable's name.
  bool sees_variables = false;
};

/// Many threads may call it.
class CachedOp {
 public:
  /// With a monitor, every node's output is stored, and little is fused.
  explicit CachedOp(const Symbol& symbol, Monitor monitor = {});

  const Symbol& symbol() const { return symbol_; }
  const graph::NodeOrder& order() const { return order_; }
  /// The Program that is the whole graph for dense inputs, if there is one.
  const graph::Program* whole_program() const { return whole_ ? &*whole_ : nullptr; }

  /// What the opaque operators keep from one call to the next.
  using States = std::vector<std::shared_ptr<void>>;

  /// Takes an array for each of order().variables(), and is recorded as operators are.
  /// It overwrites `outputs`, or makes new ones if the list is empty.
  std::vector<NDArray> operator()(const std::vector<NDArray>& inputs,
                                  const std::vector<NDArray>& outputs, const RunOptions& options,
                                  States& states) const;

 private:
  // A part of the graph: a Program, or one opaque or sparse node. Entries are numbered by order_.
  struct Segment {
    std::optional<graph::Program> program;
    const graph::Node* node = nullptr;
    std::vector<int> inputs{};
    std::vector<int> outputs{};
  };
  using Segments = std::vector<Segment>;

  const Segments& segments_for(const std::vector<Storage>& inputs) const;
  Segments make_segments(const std::vector<Storage>& inputs) const;
  void add_segment(Segments& segments, int first_node, int end_node,
                   const std::vector<int>& last_reader) const;
  std::vector<int> last_readers() const;
  void report(const std::vector<NDArray>& entries) const;

  Symbol symbol_;
  graph::NodeOrder order_;
  Monitor monitor_;
  std::optional<graph::Program> whole_;
  // By the storage of the inputs; made on first use.
  mutable std::map<std::vector<Storage>, Segments> segments_;
};

}  // namespace emmex
