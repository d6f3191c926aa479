#pragma once

#include <vector>

#include "graph/node.h"

namespace emmex::graph {

/// The shape of every entry, by NodeOrder::entry_id, as far as it follows from `known` and from
/// the variables' `__shape__`, over which `known` wins. Throws on a conflict or an unknown name.
std::vector<Shape> infer_entry_shapes(const NodeOrder& order, const ByName<Shape>& known);

/// The dtype of every entry; a variable that nothing decides is float32.
std::vector<DType> infer_entry_types(const NodeOrder& order, const ByName<DType>& known);

}  // namespace emmex::graph
