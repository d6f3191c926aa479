#include "nn/normalization.h"

#include "base/error.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/math.h"
#include "nn/norms.h"

namespace emmex::nn {
namespace {

using ir::Value;

// With both values, in x's dtype and at least its rank. A missing one has the other's shape.
Affine completed(Affine affine, Value x) {
  const Value other = affine.scale ? affine.scale : affine.shift;
  const auto fitted = [&](Value given, double neutral) {
    const Shape shape = ir::broadcast_shapes(Shape::filled(x.rank(), 1),
                                             other ? (given ? given : other).shape() : Shape());
    return given ? reshape(cast(given, x.dtype()), shape)
                 : constant(x.graph(), {x.dtype(), shape}, neutral);
  };
  return {fitted(affine.scale, 1), fitted(affine.shift, 0)};
}

Affine spread(Affine vectors, int axis, Value x) {
  const auto along = [&](Value vector) {
    if (vector && vector.shape().count() != x.dim(axis))
      fail("a parameter is {}, but must have {} numbers", vector.shape(), x.dim(axis));
    return vector ? along_axis(vector, axis, x.rank()) : vector;
  };
  if (!vectors.scale) vectors.scale = constant(x.graph(), {x.dtype(), {x.dim(axis)}}, 1);
  return completed({along(vectors.scale), along(vectors.shift)}, x);
}

Normalized normalized(Value x, const ir::Normalize& how, Affine affine) {
  const ir::Values results = x.graph().add_node(how, {x, affine.scale, affine.shift});
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace

Normalized layer_norm(Value x, const ir::Axes& axes, Affine affine, double epsilon) {
  x = widened(x);
  return normalized(x, {axes, epsilon}, completed(affine, x));
}

Normalized group_norm(Value x, std::int64_t groups, Affine affine, double epsilon) {
  x = widened(x);
  const Shape& shape = x.shape();
  if (x.rank() < 2 || (groups > 0 ? shape[1] % groups != 0 : shape[1] != groups))
    fail("{} groups don't divide the channels of {}", groups, shape);
  const Value rows =
      reshape(x, {shape.dim(0), groups, groups > 0 ? shape.without(0).count() / groups : 0});
  const Value given = affine.scale ? affine.scale : affine.shift;
  const bool is_by_group = !given || given.shape().size() == groups;
  Normalized y = normalized(rows, {{2}, epsilon}, spread(is_by_group ? affine : Affine(), 1, rows));
  y.result = reshape(y.result, shape);
  if (is_by_group) return y;
  affine = spread(affine, 1, x);
  y.result = y.result * affine.scale + affine.shift;
  return y;
}

Normalized batch_norm_training(Value x, int axis, Affine affine, double epsilon) {
  x = widened(x);
  const Normalized y =
      normalized(x, {ir::other_axes(x.rank(), {axis}), epsilon, false}, spread(affine, axis, x));
  return {y.result, flat(y.mean), flat(y.variance), flat(y.inverse_deviation)};
}

Normalized batch_norm_inference(Value x, int axis, Affine affine, Value mean, Value variance,
                                double epsilon) {
  mean = stop_gradient(mean);
  variance = stop_gradient(variance);
  const Value inverse = 1 / sqrt(variance + epsilon);
  const auto along = [&](Value vector) { return along_axis(vector, axis, x.rank()); };
  // In one shift, beta - mean * scale, a large mean would round beta away.
  return {(widened(x) + along(-mean)) * along(affine.scale * inverse) + along(affine.shift), mean,
          variance, inverse};
}

Value moving_average(Value running, Value observed, double momentum) {
  const Value kept = widened(running) * momentum;
  return cast(kept + cast(reshape(observed, running.shape()), kept.dtype()) * (1 - momentum),
              running.dtype());
}

Value rms_norm(Value x, const ir::Axes& axes, double epsilon) {
  const auto count = static_cast<double>(ir::permuted(x.shape(), axes).size());
  return as_real(x) / l2_norm(x, axes, {count, epsilon});
}

}  // namespace emmex::nn
