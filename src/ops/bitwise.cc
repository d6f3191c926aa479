// Functions of two integers.

#include <utility>

#include "ops/binary_forms.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using enum Form;

Value of_integers(const char* name, Value x, Value y,
                  std::int64_t (*function)(std::int64_t, std::int64_t)) {
  const ir::Type type = {DType::kInt64, ir::broadcast_shapes(x.shape(), y.shape())};
  const auto spread = [&](Value operand) {
    return broadcast_to(cast(stop_gradient(operand), type.dtype), type.shape);
  };
  return host(name, {spread(x), spread(y)}, {type}, [=](ir::HostArrays in, ir::HostArrays out) {
    for (std::int64_t i = 0; std::int64_t& result : out[0].elements<std::int64_t>()) {
      result = function(in[0].elements<std::int64_t>()[i], in[1].elements<std::int64_t>()[i]);
      ++i;
    }
  })[0];
}

// In unsigned numbers, which wrap.
std::uint64_t magnitude(std::int64_t n) { return n < 0 ? -static_cast<std::uint64_t>(n) : n; }

// Euclid's way takes half as long as that of std::gcd on small numbers.
std::int64_t greatest_common_divisor(std::int64_t x, std::int64_t y) {
  std::uint64_t divisor = magnitude(x);
  for (std::uint64_t rest = magnitude(y); rest != 0;) divisor = std::exchange(rest, divisor % rest);
  return divisor;
}

std::int64_t least_common_multiple(std::int64_t x, std::int64_t y) {
  const std::uint64_t divisor = greatest_common_divisor(x, y);
  return divisor == 0 ? 0 : magnitude(x) / divisor * magnitude(y);
}

template <ir::Opcode kOp>
Value on_bits(Value x, Value y) {
  return ir::map(kOp, {x, y});
}

}  // namespace

void add_bitwise_ops(Registry& ops) {
  add_binary(ops,
             {"The least common multiple.",
              [](Value x, Value y) {
                return x.dtype() == DType::kBool ? x & y
                                                 : of_integers("lcm", x, y, least_common_multiple);
              },
              Domain::kInteger},
             {{kNumpy, np::lcm}, {kNumpyScalar, np::lcm_scalar}});
  add_binary(ops,
             {"The bits that both operands have.", on_bits<ir::Opcode::kAnd>, Domain::kInteger},
             {{kNumpy, np::bitwise_and}, {kNumpyScalar, np::bitwise_and_scalar}});
  add_binary(ops, {"The bits that either operand has.", on_bits<ir::Opcode::kOr>, Domain::kInteger},
             {{kNumpy, np::bitwise_or}, {kNumpyScalar, np::bitwise_or_scalar}});
  add_binary(ops,
             {"The bits that just one operand has.", on_bits<ir::Opcode::kXor>, Domain::kInteger},
             {{kNumpy, np::bitwise_xor}, {kNumpyScalar, np::bitwise_xor_scalar}});
  add_binary(ops,
             {"The greatest common divisor.",
              [](Value x, Value y) {
                return x.dtype() == DType::kBool
                           ? x | y
                           : of_integers("gcd", x, y, greatest_common_divisor);
              },
              Domain::kInteger},
             {{kNumpy, np::gcd}, {kNumpyScalar, np::gcd_scalar}});
  add_binary(
      ops,
      {"The first operand's bits, moved up.", on_bits<ir::Opcode::kShiftLeft>, Domain::kInteger},
      {{kNumpy, np::bitwise_left_shift},
       {kNumpyScalar, np::bitwise_left_shift_scalar},
       {kNumpyScalarFirst, np::rbitwise_left_shift_scalar}});
  add_binary(
      ops,
      {"The first operand's bits, moved down.", on_bits<ir::Opcode::kShiftRight>, Domain::kInteger},
      {{kNumpy, np::bitwise_right_shift},
       {kNumpyScalar, np::bitwise_right_shift_scalar},
       {kNumpyScalarFirst, np::rbitwise_right_shift_scalar}});
}

}  // namespace emmex::ops
