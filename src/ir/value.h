#pragma once

// ir::Value, the handle that lowerings and gradient rules compute with, and its type.

#include <string>
#include <vector>

#include "base/dim.h"
#include "emmex/dtype.h"

namespace emmex::ir {

class Graph;
struct Node;

using Axes = std::vector<int>;

/// What is known of a value before it is computed; each dimension is a number or symbolic.
struct Type {
  DType dtype = DType::kFloat32;
  Shape shape;

  std::size_t size_bytes() const;
  /// The same without pinning.
  Dim byte_count() const;
  bool operator==(const Type&) const = default;
};

/// One output of a primitive in a Graph, which must outlive it. Values never change.
class Value {
 public:
  /// No value, such as the gradient of an index.
  Value() = default;
  Value(const Node* node, int index) : node_(node), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  int index() const { return index_; }
  Graph& graph() const;
  /// Numbers the values of a graph from 0, in the order of their creation.
  int id() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  /// A dimension that stays symbolic, where shape()[axis] would pin it. -1 is the last axis.
  Dim dim(int axis) const { return shape().dim(axis < 0 ? axis + rank() : axis); }

  bool operator==(const Value&) const = default;

 private:
  const Node* node_ = nullptr;
  int index_ = 0;
};

using Values = std::vector<Value>;

}  // namespace emmex::ir
