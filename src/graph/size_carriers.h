#pragma once

// MXNet's operators take no size as a number that varies. So an open dimension is carried by a
// vector of that length, which operators such as broadcast_like read.

#include "base/shape_env.h"
#include "emmex/symbol.h"
#include "ir/graph.h"

namespace emmex::graph {

class SizeCarriers {
 public:
  /// Notes where the open dimensions of that shape can be read.
  void add(const Symbol& x, const Shape& shape);

  /// A vector of that length, with any elements. Pins what no operator can compute.
  Symbol carrier(const Dim& length, DType dtype);
  /// 0, 1, 2 and so on.
  Symbol range(const Dim& length, DType dtype);
  /// An int64 of shape (1,).
  Symbol number(const Dim& size);
  /// `x` has size 1 on the axes where the two shapes differ.
  Symbol broadcast(Symbol x, const ir::Type& from, const Shape& to);
  Symbol reshape(const Symbol& x, const Shape& from, const Shape& to);

 private:
  struct Source {
    Symbol symbol;
    int axis;
    Dim size;
  };

  // In float32.
  Symbol carrier(const Dim& length);
  std::optional<Symbol> multiple_of_a_source(const Dim& length);
  std::optional<Symbol> computed(ShapeEnv& env, const Expression& expression);
  std::optional<Symbol> polynomial(ShapeEnv& env, const Expression::Terms& terms);

  // By the description of the dimension.
  ByName<Source> sources_;
  ByName<Symbol> carriers_;
};

}  // namespace emmex::graph
