#include "ir/decomposition.h"

#include "ir/build.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

Values expand(const Softmax& p, const Values& in) {
  if (in[0].shape().size() == 0) return in;
  const Value x = widened(in[0]);
  const Value shifted = x - reduce(Reduction::kMax, x, {p.axis});
  const Value exponential = exp(shifted);
  const Value total = sum(exponential, {p.axis});
  return {cast(p.log ? shifted - log(total) : exponential / total, in[0].dtype())};
}

Values expand(const Normalize& p, const Values& in) {
  const Value x = widened(in[0]);
  const Value scale = widened(in[1]);
  // Two passes, since the mean of the squares loses the variance of data far from zero.
  const Value average = mean(x, p.axes);
  const Value centered = x - average;
  const Value variance = mean(square(centered), p.axes);
  const Value inverse_deviation = 1 / sqrt(variance + p.epsilon);
  const Value scaled = reduced(scale.shape(), p.axes) == scale.shape()
                           ? centered * (inverse_deviation * scale)
                           : centered * inverse_deviation * scale;
  const DType dtype = in[0].dtype();
  return {cast(scaled + widened(in[2]), dtype), cast(average, dtype), cast(variance, dtype)};
}

}  // namespace

bool has_decomposition(const Primitive& primitive) {
  return std::holds_alternative<Softmax>(primitive) || std::holds_alternative<Normalize>(primitive);
}

Values decomposition(const Primitive& primitive, const Values& inputs) {
  if (const auto* softmax = std::get_if<Softmax>(&primitive)) return expand(*softmax, inputs);
  return expand(std::get<Normalize>(primitive), inputs);
}

}  // namespace emmex::ir
