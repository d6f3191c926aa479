#pragma once

// Shape rules and parameters for the operators without inputs, such as `zeros`.

#include "ops/registry.h"

namespace emmex::ops {

/// Unifies the output with the requested shape. Outside NumPy mode, a size of 0 or an empty shape
/// is left for the rest of the graph, or the caller's array, to decide.
void infer_source_shape(const Shape& requested, Shapes& s);
/// The output's inferred shape, or else the requested one as it stands.
Shape source_shape(const Shape& requested, const Inputs& in);

template <class P>
void infer_source(const P& p, Shapes& s) {
  infer_source_shape(p.shape, s);
}

template <class P>
Params context_and_dtype() {
  return {param(&P::ctx, "ctx", kContextDoc), param(&P::dtype, "dtype", kDTypeDoc)};
}

template <class P>
Params source_params() {
  return Params{param(&P::shape, "shape", "The result's shape.").at_least(kUnknownDimension)} +
         context_and_dtype<P>();
}

/// `count` float64 numbers at equal distances.
Value evenly_spaced(ir::Graph& graph, double start, double stop, std::int64_t count, bool endpoint);

}  // namespace emmex::ops
