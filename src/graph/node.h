#pragma once

// The nodes of a Symbol's graph, and their topological order.

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "emmex/symbol.h"
#include "ir/graph.h"
#include "ops/operator.h"

namespace emmex::graph {

/// A variable, or an operator applied to other nodes' outputs. Names need not be unique.
struct Node {
  /// Has no operator for a variable.
  ops::Call call;
  std::string name;
  /// The parameters as they were given, and annotations of the form `__key__`.
  Attrs attrs;
  std::vector<Entry> inputs;
  /// If set, what errors and profiles call it: the node of another format that it was traced from.
  ir::Origin origin;

  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is_variable() const { return call.op == nullptr; }
  /// Counts hidden outputs too.
  int output_count() const;
};

std::shared_ptr<Node> make_variable(std::string name, Attrs attrs);
/// Inputs that are not given become variables named `NAME_INPUT`. An empty name is generated.
/// Annotations such as `lr_mult` gain their underscores; any other unknown parameter is an error.
std::shared_ptr<Node> make_node(const ops::Operator& op, std::string name, Attrs attrs,
                                std::vector<Entry> inputs, const ByName<Entry>& named_inputs = {},
                                std::vector<Symbol> subgraphs = {});
/// A node with a generated name, for a call that has all its inputs.
std::shared_ptr<Node> make_node(const ops::Call& call, std::vector<Entry> inputs);

/// Annotations that may be written without underscores, but are stored as `__key__`.
inline constexpr std::array<std::string_view, 6> kBareAnnotations = {
    "ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage", "profiler_scope"};
bool is_bare_annotation(std::string_view key);
/// The node's visible outputs.
std::vector<Entry> outputs_of(const std::shared_ptr<Node>& node);
/// The symbol's only output; the error names `place`.
const Entry& single_output(const Symbol& symbol, std::string_view place);

/// The name under which Symbol::outputs lists an entry, such as "fc1_output".
std::string name_of(const Entry& entry);
/// The node as error messages name it, such as "FullyConnected 'fc1'".
std::string place_of(const Node& node);

/// A symbol's nodes in MXNet's topological order: depth first from the outputs.
class NodeOrder {
 public:
  explicit NodeOrder(const Symbol& symbol);

  const std::vector<std::shared_ptr<Node>>& nodes() const { return nodes_; }
  int index_of(const Node& node) const { return index_.at(&node); }

  /// Entries are numbered node by node, hidden outputs included, as `node_row_ptr` counts them.
  int entry_count() const { return first_entry_.back(); }
  int entry_id(const Node& node, int output) const { return first_entry_[index_of(node)] + output; }
  int entry_id(const Entry& entry) const { return entry_id(*entry.node, entry.index); }

  /// The arguments and auxiliary states together, in order.
  const std::vector<const Node*>& variables() const { return variables_; }
  /// Whether some operator changes the variable.
  bool is_auxiliary(const Node& variable) const { return is_auxiliary_[index_of(variable)]; }

 private:
  std::vector<std::shared_ptr<Node>> nodes_;
  std::unordered_map<const Node*, int> index_;
  std::vector<int> first_entry_;
  std::vector<const Node*> variables_;
  std::vector<bool> is_auxiliary_;
};

}  // namespace emmex::graph
