#include "array/sparse/inference.h"

#include <algorithm>

#include "array/sparse/dispatch.h"
#include "array/sparse/parts.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/parse.h"

namespace emmex::sparse {
namespace {

std::vector<Storage> input_storages(const graph::Node& node, const graph::NodeOrder& order,
                                    const std::vector<Storage>& entries) {
  return map_to_vector(node.inputs, [&](const auto& x) { return entries[order.entry_id(x)]; });
}

}  // namespace

Storage declared_storage(const graph::Node& variable) {
  const auto noted = variable.attrs.find("__storage_type__");
  if (noted == variable.attrs.end() || noted->second == "-1") return Storage::kDense;
  try {
    return storage_from_code(parse_integer(noted->second));
  } catch (const Error& error) {
    rethrow_at(graph::place_of(variable), error);
  }
}

std::vector<Storage> entry_storages(const graph::NodeOrder& order,
                                    const std::vector<Storage>& variables) {
  std::vector<Storage> entries(order.entry_count(), Storage::kDense);
  for (std::size_t i = 0; const auto& node : order.nodes()) {
    const auto first = entries.begin() + order.entry_id(*node, 0);
    if (node->is_variable()) {
      *first = variables.at(i++);
    } else {
      std::ranges::copy(result_storages(node->call, input_storages(*node, order, entries)), first);
    }
  }
  return entries;
}

std::vector<Storage> gradient_storages(const graph::NodeOrder& order,
                                       const std::vector<Storage>& variables) {
  const std::vector<Storage> entries = entry_storages(order, variables);
  std::vector<std::optional<Storage>> by_node(order.nodes().size());
  for (const auto& node : order.nodes()) {
    const std::vector<Storage> inputs = input_storages(*node, order, entries);
    for (int i = 0; i < std::ssize(inputs); ++i) {
      std::optional<Storage>& storage = by_node[order.index_of(*node->inputs[i].node)];
      if (storage != Storage::kDense)
        storage =
            has_row_sparse_gradient(node->call, inputs, i) ? Storage::kRowSparse : Storage::kDense;
    }
  }
  return map_to_vector(order.variables(), [&](const graph::Node* variable) {
    return by_node[order.index_of(*variable)].value_or(Storage::kDense);
  });
}

}  // namespace emmex::sparse
