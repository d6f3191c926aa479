#include "ir/low_precision.h"

#include <algorithm>

#include "base/element.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

// Near this number, neighbouring floats are 1 apart.
constexpr double kRounder = 0x1.8p23;

Value operand_beside_rounder(Value y, Opcode op) {
  const auto* map = y.node().as<Map>();
  if (map == nullptr || map->op != op || y.dtype() != DType::kFloat32) return {};
  const auto* constant = y.node().inputs[1].node().as<Constant>();
  return constant != nullptr && constant->value == kRounder ? y.node().inputs[0] : Value();
}

}  // namespace

Value nearest_whole(Value x) { return (x + kRounder) - kRounder; }

Value before_rounding(Value y) {
  const Value shifted = operand_beside_rounder(y, Opcode::kSubtract);
  return shifted ? operand_beside_rounder(shifted, Opcode::kAdd) : Value();
}

Value saturated(Value x, DType dtype, double low, double high) {
  const auto within = [&](double limit) {
    return std::clamp(limit, lowest_of(dtype), highest_of(dtype));
  };
  return cast(nearest_whole(clamp(x, within(low), within(high))), dtype);
}

Value low_precision_matmul(Value data, Value weights, DType dtype) {
  const LowPrecisionConv conv = {.window = {{1}, {1}, {1}, {0}, {0}}, .dtype = dtype};
  return ir::apply(conv, {with_axis(data, 2), with_axis(weights, 2)});
}

}  // namespace emmex::ir
