#pragma once

// Primitives back to MXNet's operators, in the forms that stock MXNet 1.9 runs: a bool is a
// float32, and a scalar has the shape (1,).

#include <unordered_map>

#include "emmex/io.h"
#include "interop/onnx/import/translation.h"

namespace emmex::onnx {

/// Walks two translations of one model in step. They are for two batch sizes, and a dimension that
/// differs must be left open; or they are the same object.
class Raiser {
 public:
  /// A symbol whose shape has the value's rank, and broadcasts to the value's shape.
  struct Compact {
    Symbol symbol;
    Shape shape;
  };

  Raiser(Translation& first, Translation& second, const Names& names, int input_count);

  Checkpoint checkpoint();

  // For raise_primitive.
  Compact compact(ir::Value value);
  Symbol full(ir::Value value);
  ir::Value twin_of(ir::Value value) const;
  bool varies(ir::Value value, int axis) const {
    return value.shape()[axis] != twin_of(value).shape()[axis];
  }
  Symbol apply(const std::string& op, const std::vector<Symbol>& inputs, const Attrs& attrs = {});
  /// Raises other primitives in the node's place, which `formula` adds to each graph.
  Compact instead(ir::Value value, const std::function<ir::Value(const ir::Node&)>& formula);

 private:
  bool is_constant(ir::Value value);
  Compact saved(const std::string& name, const NDArray& array);
  Compact raise(ir::Value value);

  Translation& first_;
  Translation& second_;
  const Names& names_;
  int input_count_;
  Checkpoint result_;
  std::unordered_map<int, Compact> raised_;
  // By the id of a node.
  std::vector<bool> is_constant_;
  int node_count_ = 0;
};

/// One value of a node whose inputs are raised.
Raiser::Compact raise_primitive(Raiser& out, ir::Value value);

/// The dtype of the symbol for a value of that dtype.
DType stored_dtype(DType dtype);
[[noreturn]] void refuse_dynamic_batch();

}  // namespace emmex::onnx
