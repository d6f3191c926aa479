// Serializes a graph and its subgraphs as symbol JSON.

#include "base/file.h"
#include "base/numpy_mode.h"
#include "emmex/io.h"
#include "io/formats/json.h"
#include "io/formats/symbol_json.h"

namespace emmex {
namespace {

using formats::Json;

class GraphWriter {
 public:
  GraphWriter(const Symbol& symbol, ops::Spelling spelling)
      : symbol_(symbol), spelling_(spelling), order_(symbol), writes_(order_.nodes().size()) {}

  Json::Object graph() {
    Json::Array nodes;
    Json::Array variables;
    Json::Array first_entries;
    for (const auto& node : order_.nodes()) {
      if (node->is_variable()) variables.emplace_back(nodes.size());
      first_entries.emplace_back(order_.entry_id(*node, 0));
      nodes.push_back(json_of(*node));
    }
    first_entries.emplace_back(order_.entry_count());
    Json::Object graph;
    graph.emplace_back("nodes", std::move(nodes));
    graph.emplace_back("arg_nodes", std::move(variables));
    graph.emplace_back("node_row_ptr", std::move(first_entries));
    graph.emplace_back("heads", edges(symbol_.heads()));
    return graph;
  }

 private:
  // The third number counts the operators that have changed a variable so far.
  Json edges(const std::vector<graph::Entry>& entries) const {
    Json::Array list;
    for (const auto& [node, index] : entries)
      list.emplace_back(
          Json::Array{order_.index_of(*node), index, writes_[order_.index_of(*node)]});
    return list;
  }

  Json json_of(const graph::Node& node) {
    Json::Object members = {
        {"op", node.is_variable() ? "null" : std::string(ops::name_of(*node.call.op, spelling_))},
        {"name", node.name}};
    if (!node.attrs.empty())
      members.emplace_back("attrs", Json::Object(node.attrs.begin(), node.attrs.end()));
    const std::vector<ops::Input> declared =
        node.is_variable() ? std::vector<ops::Input>() : node.call.inputs();
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].role == ops::InputRole::kState)
        ++writes_[order_.index_of(*node.inputs[i].node)];
    }
    members.emplace_back("inputs", edges(node.inputs));
    Json::Array subgraphs;
    for (const Symbol& subgraph : node.call.subgraphs)
      subgraphs.emplace_back(GraphWriter(subgraph, spelling_).graph());
    if (!subgraphs.empty()) members.emplace_back("subgraphs", std::move(subgraphs));
    return members;
  }

  const Symbol& symbol_;
  ops::Spelling spelling_;
  graph::NodeOrder order_;
  std::vector<int> writes_;
};

}  // namespace

std::string formats::write_symbol(const Symbol& symbol, ops::Spelling spelling) {
  Json::Object graph = GraphWriter(symbol, spelling).graph();
  const std::int64_t version = spelling == ops::Spelling::kSince2 ? kVersion2 : kWrittenVersion;
  Json::Object attrs = {{"mxnet_version", Json::Array{"int", version}}};
  if (has_numpy_shapes()) attrs.emplace_back("is_np_shape", Json::Array{"int", 1});
  graph.emplace_back("attrs", std::move(attrs));
  return dump_json(std::move(graph), 2) + "\n";
}

std::string to_json(const Symbol& symbol) {
  return formats::write_symbol(symbol, ops::Spelling::kBefore2);
}

void save_symbol(const Path& path, const Symbol& symbol) {
  write_file(path, bytes_of(to_json(symbol)));
}

}  // namespace emmex
