#pragma once

// Makes an exported batch axis dynamic. Lowering needs fixed shapes, so the graph is written for
// three batch sizes, and each number that differs becomes a linear function of the batch size.

#include "base/function_ref.h"
#include "interop/onnx/model.h"

namespace emmex::onnx {

/// The one graph that serves all batch sizes. Throws if the graphs differ in any other way.
Graph with_dynamic_batch(FunctionRef<Graph(std::int64_t batch_size)> graph_for);

}  // namespace emmex::onnx
