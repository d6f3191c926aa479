#include "ir/numerics.h"

#include "ir/build.h"

namespace emmex::ir {

// Blue's method: the sums at all three scales share a pass, and the one that is in range counts.
ScaledSquares scaled_squares(Value x, FunctionRef<Value(Value)> sum_of, double floor) {
  const auto [small, large, negligible] = square_range(x.dtype());
  const Value plain = sum_of(square(x));
  const Value is_large = plain > large.limit;
  const Value total = where(is_large, sum_of(square((x + negligible) * large.scale)), plain);
  const Value scale = where(is_large, large.scale, full_like(plain, 1));
  if (floor >= small.limit) return {total, scale};
  const Value is_small = plain < small.limit;
  return {where(is_small, sum_of(square(x * small.scale)), total),
          where(is_small, small.scale, scale)};
}

Value root_of_squares(Value x, FunctionRef<Value(Value)> sum_of, double divisor, double epsilon) {
  auto [total, scale] = scaled_squares(x, sum_of, epsilon * divisor);
  if (divisor != 1) total = total / divisor;
  return sqrt(epsilon == 0 ? total : total + epsilon * scale * scale) / scale;
}

}  // namespace emmex::ir
