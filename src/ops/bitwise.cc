// Functions of two integers.

#include <algorithm>
#include <array>
#include <functional>

#include "backend/cpu/element_loops.h"
#include "base/thread_pool.h"
#include "ops/binary_forms.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using enum Form;

constexpr std::int64_t kBlock = 256;
using Numbers = std::array<std::uint64_t, kBlock>;

// Euclid's steps on a whole block at once, since one number's would stall at each branch. The
// magnitudes are unsigned, and wrap.
void find_divisors(bool as_multiples, const std::int64_t* x, const std::int64_t* y,
                   std::int64_t* target, std::int64_t count) {
  const auto apply = [count](ir::Opcode op, void* result, const void* first, const void* second,
                             const void* third = nullptr) {
    const DType dtype = op == ir::Opcode::kAbs ? DType::kInt64 : DType::kUint64;
    backend::cpu::map_loop(op, dtype)(first, second, third, result, count);
  };
  Numbers left{};
  Numbers right{};
  apply(ir::Opcode::kAbs, left.data(), x, nullptr);
  apply(ir::Opcode::kAbs, right.data(), y, nullptr);
  Numbers divisors = left;
  Numbers rests = right;
  Numbers next{};
  while (std::ranges::any_of(std::span(rests).first(count), std::identity())) {
    apply(ir::Opcode::kModulo, next.data(), divisors.data(), rests.data());
    apply(ir::Opcode::kSelect, divisors.data(), rests.data(), rests.data(), divisors.data());
    rests = next;
  }
  if (!as_multiples) return apply(ir::Opcode::kCopy, target, divisors.data(), nullptr);
  apply(ir::Opcode::kDivide, left.data(), left.data(), divisors.data());
  apply(ir::Opcode::kMultiply, target, left.data(), right.data());
}

template <bool kAsMultiples>
Value common_divisor_or_multiple(Value x, Value y) {
  if (x.dtype() == DType::kBool) return kAsMultiples ? x & y : x | y;
  const ir::Type type = {DType::kInt64, ir::broadcast_shapes(x.shape(), y.shape())};
  const auto spread = [&](Value operand) {
    return broadcast_to(cast(stop_gradient(operand), type.dtype), type.shape);
  };
  const auto kernel = [](ir::HostArrays in, ir::HostArrays out) {
    parallel_ranges(out[0].shape().size(), 8 * kBlock, [&](std::int64_t begin, std::int64_t end) {
      for (; begin < end; begin += kBlock) {
        const auto at = [&](const ir::HostArray& array) {
          return &array.elements<std::int64_t>()[begin];
        };
        find_divisors(kAsMultiples, at(in[0]), at(in[1]), at(out[0]),
                      std::min(kBlock, end - begin));
      }
    });
  };
  return host(kAsMultiples ? "lcm" : "gcd", {spread(x), spread(y)}, {type}, kernel)[0];
}

template <ir::Opcode kOp>
Value on_bits(Value x, Value y) {
  return ir::map(kOp, {x, y});
}

}  // namespace

void add_bitwise_ops(Registry& ops) {
  add_binary(ops,
             {"The least common multiple.", common_divisor_or_multiple<true>, Domain::kInteger},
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
             {"The greatest common divisor.", common_divisor_or_multiple<false>, Domain::kInteger},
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
