#pragma once

// Which of a graph's values and gradients are sparse.

#include "emmex/sparse.h"
#include "graph/node.h"

namespace emmex::sparse {

/// What a variable's `__storage_type__` states; dense without one.
Storage declared_storage(const graph::Node& variable);

/// For each entry, from the storage of each of NodeOrder::variables.
std::vector<Storage> entry_storages(const graph::NodeOrder& order,
                                    const std::vector<Storage>& variables);

/// For each variable: row_sparse if every one of its uses sends it few rows, else dense.
std::vector<Storage> gradient_storages(const graph::NodeOrder& order,
                                       const std::vector<Storage>& variables);

}  // namespace emmex::sparse
