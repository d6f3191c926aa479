#pragma once

// What a PredictorHandle points to.

#include "array/bound_graph.h"
#include "base/file.h"
#include "emmex/io.h"

namespace emmex::c_api {

/// With `output_nodes`, the graph ends at those nodes, which are named without "_output".
Checkpoint read_model(const char* json, ByteView params,
                      const std::vector<std::string>& output_nodes = {});

/// Predictors that are made from one Checkpoint share its weights.
class Predictor {
 public:
  /// An input is float32, unless `types` or the graph says otherwise.
  Predictor(Checkpoint model, Context context, const ByName<Shape>& inputs, ByName<DType> types);

  Predictor reshaped(const ByName<Shape>& inputs) const;

  BoundGraph& graph() { return graph_; }
  const NDArray& input(std::string_view name) const;
  const NDArray& output(std::size_t index) const;

 private:
  Checkpoint model_;
  ByName<DType> types_;
  BoundGraph graph_;
};

}  // namespace emmex::c_api
