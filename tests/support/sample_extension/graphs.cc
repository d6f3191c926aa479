// by_marks, by_selector    partitioners that put neighbouring exp nodes into a held_exp
// add_offset               a pass that gives each held_exp an extra input: the sum of all
// arguments'
//                          first elements

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "support/sample_extension/operators.h"

namespace sample {
namespace {

using nlohmann::json;

char* handed_over_copy(const std::string& text) {
  char* const copy = handed_over<char>(text.size());
  std::ranges::copy(text, copy);
  return copy;
}

json selected_nodes;
int token = 0;

int is_selected(int node) {
  const json& op = selected_nodes[node]["op"];
  return op == "exp" || op == "_npi_exp" ? 1 : 0;
}

// The new variable goes first, which moves every other node on by one.
json with_offset(json graph) {
  json& nodes = graph["nodes"];
  for (json& head : graph["heads"]) head[0] = head[0].get<int>() + 1;
  for (json& variable : graph["arg_nodes"]) variable = variable.get<int>() + 1;
  for (json& node : nodes) {
    for (json& input : node["inputs"]) input[0] = input[0].get<int>() + 1;
    if (node["op"] != "held_exp") continue;
    node["inputs"].push_back({0, 0, 0});
    node["attrs"]["__ext_extra_inputs__"] = "1";
  }
  nodes.insert(nodes.begin(), json{{"op", "null"}, {"name", "offset"}, {"inputs", json::array()}});
  graph["arg_nodes"].push_back(0);
  graph.erase("node_row_ptr");
  return graph;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the interface's names.
extern "C" {

int _partRegSize() { return 2; }

int _partRegGetCount(int index, const char** name) {
  *name = index == 0 ? "by_marks" : "by_selector";
  return 1;
}

void _partRegGet(int index, int, const char** name, Callback* mark, Callback* create_selector,
                 Callback* review, const char** op) {
  *name = "exponentials";
  *mark = index == 0 ? &token : nullptr;
  *create_selector = index == 0 ? nullptr : &token;
  *review = &token;
  *op = "held_exp";
}

int _partCallCreateSelector(Callback, const char* graph, void** selector, Words, Words, int) {
  selected_nodes = json::parse(graph)["nodes"];
  *selector = &token;
  return 1;
}

// With the option "apart", each node has a group of its own.
int _partCallSupportedOps(Callback, const char* graph, int count, int* marks, Words keys,
                          Words values, int option_count) {
  selected_nodes = json::parse(graph)["nodes"];
  const bool is_apart = attributes_of(keys, values, option_count).contains("apart");
  for (int node = 0; node < count; ++node) {
    if (is_selected(node) != 0) marks[node] = is_apart ? node : -1;
  }
  return 1;
}

void _partCallSelect(void*, int node, int* answer) { *answer = is_selected(node); }
void _partCallSelectInput(void*, int, int node, int* answer) { *answer = is_selected(node); }
void _partCallSelectOutput(void*, int, int node, int* answer) { *answer = is_selected(node); }
void _partCallReset(void*) {}

void _partCallFilter(void*, int* nodes, int count, int** kept, int* kept_count) {
  std::copy_n(nodes, count, *kept = handed_over<int>(*kept_count = count));
}

// With the option "reject" it does so. It notes the names of the arguments that it was shown.
int _partCallReviewSubgraph(Callback, const char*, int, int* accepts, Words keys, Words values,
                            int count, char*** new_keys, char*** new_values, int* new_count,
                            Words names, int name_count, ...) {
  *accepts = attributes_of(keys, values, count).contains("reject") ? 0 : 1;
  std::string shown;
  for (int i = 0; i < name_count; ++i) shown += names[i];
  *new_count = 1;
  *(*new_keys = handed_over<char*>(1)) = handed_over_copy("shown");
  *(*new_values = handed_over<char*>(1)) = handed_over_copy(shown);
  return 1;
}

int _passRegSize() { return 1; }

void _passRegGet(int, Callback* pass, const char** name) {
  *pass = &token;
  *name = "add_offset";
}

int _passCallGraphPass(Callback, const char* graph, char** new_graph, Words, Words, int,
                       const char*, Words, int count, void* const* data, const void*, const void*,
                       const void*, const void*, Words, const void*, Words, int, const void*,
                       const void*, const void*, const void*, const void*, Words, const void*,
                       AllocateArray allocate, const void* context) {
  if (count == 0) return failure("add_offset needs the arguments");
  const std::int64_t size = 1;
  void* offset = nullptr;
  allocate(context, &size, 1, "cpu", 0, 0, "offset", 1, &offset);
  float total = 0;
  for (int i = 0; i < count; ++i) total += *static_cast<const float*>(data[i]);
  std::memcpy(offset, &total, sizeof(total));
  *new_graph = handed_over_copy(with_offset(json::parse(graph)).dump());
  return 1;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace sample
