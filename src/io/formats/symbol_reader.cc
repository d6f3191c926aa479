// Reads MXNet's symbol JSON into a graph.

#include <set>

#include "array/custom.h"
#include "base/file.h"
#include "base/function_ref.h"
#include "base/numpy_mode.h"
#include "base/unicode.h"
#include "emmex/io.h"
#include "io/formats/json.h"
#include "io/formats/listing.h"
#include "io/formats/symbol_json.h"
#include "ops/spelling.h"

namespace emmex {
namespace {

using formats::Json;
struct ReadNode {
  std::shared_ptr<graph::Node> node;
  /// Cached, since Node::output_count takes time in proportion to the count.
  int output_count;
};
using Nodes = std::vector<ReadNode>;

// A few digits can give a node a million outputs. Past these, each needs a byte of the file.
constexpr std::int64_t kSpareOutputs = 1 << 16;

// Inference visits a nested graph at least twice for each visit of the one around it.
constexpr int kMostSubgraphDepth = 10;

// State that a graph shares with its subgraphs while they are read.
struct Reading {
  std::int64_t version;
  std::int64_t most_outputs;
  std::int64_t output_count = 0;
  int depth = 0;
};

constexpr std::string_view kVariableOp = "null";

const Json::Array& optional_list(const Json& object, std::string_view key) {
  static const Json::Array kNone;
  const Json* list = object.member(key);
  return list != nullptr ? list->elements() : kNone;
}

void for_each_node(const Json& graph, FunctionRef<void(const Json&)> visit) {
  const Json::Array& nodes = graph.at("nodes").elements();
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    try {
      visit(nodes[index]);
    } catch (const Error& error) {
      rethrow_at(text("node {}", index), error);
    }
  }
}

Attrs read_attrs(const Json& node) {
  Attrs attrs;
  for (const char* key : {"param", "attr", "attrs"}) {
    const Json* group = node.member(key);
    if (group == nullptr) continue;
    for (const auto& [name, value] : group->members()) {
      // MXNet writes only strings, but a hand-edited `3` or `[3, 3]` means the same.
      attrs[name] = value.is_string() ? value.string() : dump_json(value);
    }
  }
  return attrs;
}

struct Missing {
  std::set<std::string> operators;
  std::set<std::string> custom_types;
};

// Recurses only into nested graphs, whose depth the JSON parser bounds.
void find_missing_operators(const Json& graph, Missing& missing) {
  for_each_node(graph, [&](const Json& node) {
    const std::string& op = node.at("op").string();
    if (op != kVariableOp && ops::find_operator(op) == nullptr)
      missing.operators.insert(text("'{}'", op));
    if (op == "Custom") {
      const std::string type = read_attrs(node)["op_type"];
      if (!custom::is_registered(type)) missing.custom_types.insert(text("'{}'", type));
    }
    for (const Json& nested : optional_list(node, "subgraphs")) {
      find_missing_operators(nested, missing);
    }
  });
}

void require_operators(const Json& graph) {
  Missing missing;
  find_missing_operators(graph, missing);
  const auto all_of = [](const std::set<std::string>& names) {
    return formats::listing(names, names.size());
  };
  const std::string custom =
      text("custom operators whose code must be imported first: {}", all_of(missing.custom_types));
  if (!missing.operators.empty()) {
    fail(ErrorKind::kNotImplemented, "the graph uses operators that Emmex does not support: {}{}",
         all_of(missing.operators), missing.custom_types.empty() ? "" : "; and " + custom);
  }
  if (!missing.custom_types.empty()) fail("the graph uses {}", custom);
}

std::int64_t version_of(const Json& graph) {
  const Json* attrs = graph.member("attrs");
  const Json* stamp = attrs != nullptr ? attrs->member("mxnet_version") : nullptr;
  if (stamp == nullptr) return formats::kUnstampedVersion;
  if (!stamp->is_array() || stamp->elements().size() != 2) {
    fail("mxnet_version must look like [\"int\", {}]", formats::kWrittenVersion);
  }
  return stamp->elements()[1].integer();
}

// A third number counts the writes to a variable, which follow from the graph.
std::vector<graph::Entry> read_entries(const Json& list, const Nodes& nodes) {
  std::vector<graph::Entry> entries;
  for (const Json& entry : list.elements()) {
    const Json::Array& numbers = entry.elements();
    if (numbers.size() != 2 && numbers.size() != 3) {
      fail("an edge has 2 or 3 numbers, not {}", numbers.size());
    }
    const std::int64_t index = numbers[0].integer();
    const std::int64_t output = numbers[1].integer();
    if (index < 0 || index >= std::ssize(nodes)) {
      fail("it refers to node {}, but only {} nodes come before it", index, nodes.size());
    }
    const auto& [node, output_count] = nodes[index];
    if (output < 0 || output >= output_count)
      fail("it refers to output {} of {}, which has {}", output, graph::place_of(*node),
           output_count);
    entries.push_back({node, static_cast<int>(output)});
  }
  return entries;
}

Symbol read_graph(const Json& graph, Reading& reading);

std::shared_ptr<graph::Node> read_node(const Json& node, const Nodes& earlier, Reading& reading) {
  const std::int64_t version = reading.version;
  if (!optional_list(node, "control_deps").empty())
    fail(ErrorKind::kNotImplemented, "'control_deps' is not supported");
  std::vector<Symbol> subgraphs;
  for (const Json& nested : optional_list(node, "subgraphs")) {
    if (++reading.depth > kMostSubgraphDepth)
      fail("subgraphs are nested more than {} deep", kMostSubgraphDepth);
    subgraphs.push_back(read_graph(nested, reading));
    --reading.depth;
  }
  const std::string& op = node.at("op").string();
  const auto spelling =
      version < formats::kVersion2 ? ops::Spelling::kBefore2 : ops::Spelling::kSince2;
  return formats::upgraded_node(version,
                                op == kVariableOp ? nullptr : &ops::operator_named(op, spelling),
                                node.at("name").string(), read_attrs(node),
                                read_entries(node.at("inputs"), earlier), std::move(subgraphs));
}

Symbol read_graph(const Json& graph, Reading& reading) {
  Nodes nodes;
  for_each_node(graph, [&](const Json& json) {
    const std::shared_ptr<graph::Node> node = read_node(json, nodes, reading);
    nodes.push_back({node, node->output_count()});
    reading.output_count += nodes.back().output_count;
    if (reading.output_count > reading.most_outputs)
      fail("the nodes have more than {} outputs, the limit for a file of this size",
           reading.most_outputs);
  });
  const Json& heads = graph.at("heads");
  try {
    return Symbol(read_entries(heads, nodes));
  } catch (const Error& error) {
    rethrow_at("heads", error);
  }
}

}  // namespace

Symbol symbol_from_json(std::string_view json) {
  const Json graph = formats::parse_json(json);
  if (!graph.is_object() || graph.member("nodes") == nullptr) {
    fail("this JSON is no MXNet graph: it has no 'nodes'");
  }
  require_operators(graph);
  Reading reading = {version_of(graph), kSpareOutputs + std::ssize(json)};
  Symbol symbol = read_graph(graph, reading);
  const Json* const attrs = graph.member("attrs");
  if (has_numpy_shapes() && (attrs == nullptr || attrs->member("is_np_shape") == nullptr))
    formats::respell_unknown_dimensions(symbol);
  return symbol;
}

Symbol load_symbol(const Path& path) {
  return parse_file(path,
                    [](ByteView bytes) { return symbol_from_json(checked_utf8(chars_of(bytes))); });
}

}  // namespace emmex
