#include "ir/math.h"

#include "base/error.h"
#include "ir/build.h"

namespace emmex::ir {

Value map(Opcode op, std::initializer_list<Operand> operands) {
  Shape shape;
  Value last;
  for (const Operand& operand : operands) {
    if (!operand.value) continue;
    last = operand.value;
    shape = broadcast_shapes(shape, last.shape());
  }
  expect(static_cast<bool>(last), "an elementwise function has a value among its operands");
  Values inputs;
  for (const Operand& operand : operands) {
    const Value x = operand.size.is_symbolic()
                        ? size_value(last.graph(), operand.size, last.dtype())
                        : operand.value;
    inputs.push_back(x ? broadcast_to(x, shape)
                       : constant(last.graph(), {last.dtype(), shape}, operand.number));
  }
  return ir::apply(Map{op}, std::move(inputs));
}

Value is_finite(Value x) { return equal(x - x, 0); }

Value round(Value x) {
  const Value whole = trunc(x);
  return is_floating(x.dtype()) ? where(abs(x - whole) >= 0.5, whole + sign(x), whole) : x;
}

Value round_half_even(Value x) {
  return where(equal(abs(x - trunc(x)), 0.5), 2 * round(x / 2), round(x));
}

}  // namespace emmex::ir
