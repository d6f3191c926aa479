// A graph to symbol JSON.

#include "base/file.h"
#include "emmex/io.h"
#include "formats/json.h"
#include "formats/symbol_upgrade.h"

namespace emmex {
namespace {

using formats::Json;

Json entries_of(const std::vector<graph::Entry>& entries, const graph::NodeOrder& order) {
  Json::Array list;
  for (const graph::Entry& entry : entries) {
    list.emplace_back(Json::Array{order.index_of(*entry.node), entry.index, 0});
  }
  return list;
}

Json json_of(const graph::Node& node, const graph::NodeOrder& order) {
  Json::Object members = {{"op", node.is_variable() ? "null" : node.call.op->name},
                          {"name", node.name}};
  if (!node.attrs.empty()) {
    members.emplace_back("attrs", Json::Object(node.attrs.begin(), node.attrs.end()));
  }
  members.emplace_back("inputs", entries_of(node.inputs, order));
  return members;
}

}  // namespace

std::string to_json(const Symbol& symbol) {
  const graph::NodeOrder order(symbol);
  Json::Array nodes;
  Json::Array variables;
  Json::Array first_entries;
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) variables.emplace_back(nodes.size());
    first_entries.emplace_back(order.entry_id(*node, 0));
    nodes.push_back(json_of(*node, order));
  }
  first_entries.emplace_back(order.entry_count());

  Json::Object graph;
  graph.emplace_back("nodes", std::move(nodes));
  graph.emplace_back("arg_nodes", std::move(variables));
  graph.emplace_back("node_row_ptr", std::move(first_entries));
  graph.emplace_back("heads", entries_of(symbol.heads(), order));
  graph.emplace_back("attrs",
                     Json::Object{{"mxnet_version", Json::Array{"int", formats::kWrittenVersion}}});
  return Json(std::move(graph)).dump(2) + "\n";
}

void save_symbol(const Path& path, const Symbol& symbol) {
  write_file(path, bytes_of(to_json(symbol)));
}

}  // namespace emmex
