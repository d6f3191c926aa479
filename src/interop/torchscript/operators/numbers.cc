// Operators on ints, floats and bools. Ints have 64 bits, and wrap.

#include <cmath>
#include <limits>
#include <numeric>

#include "base/parse.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

using Bits = std::uint64_t;

bool are_ints(In in) { return !in.value(0).is<double>() && !in.value(1).is<double>(); }
bool are_open(In in) {
  return are_ints(in) && (in.value(0).is<DimPointer>() || in.value(1).is<DimPointer>());
}
Bits bits(In in, int index) { return static_cast<Bits>(in.integer(index)); }
IValue wrapped(Bits result) { return static_cast<Int>(result); }

// As Python's divmod.
std::pair<Int, Int> floor_divide(Int x, Int y) {
  if (y == 0) fail(ErrorKind::kValue, "division by zero");
  if (y == -1) return {static_cast<Int>(-static_cast<Bits>(x)), 0};
  const bool rounds_down = x % y != 0 && (x < 0) != (y < 0);
  return {x / y - (rounds_down ? 1 : 0), x % y + (rounds_down ? y : 0)};
}

// Dim's division truncates, which is Python's for these.
bool divides_openly(In in) { return are_open(in) && least(in.dim(0)) >= 0 && least(in.dim(1)) > 0; }

IValue quotient(In in) {
  if (divides_openly(in)) return in.dim(0) / in.dim(1);
  if (are_ints(in)) return floor_divide(in.integer(0), in.integer(1)).first;
  return std::floor(in.real(0) / in.real(1));
}

IValue number_remainder(In in) {
  if (divides_openly(in)) return in.dim(0) % in.dim(1);
  if (are_ints(in)) return floor_divide(in.integer(0), in.integer(1)).second;
  return std::fmod(in.real(1) + std::fmod(in.real(0), in.real(1)), in.real(1));
}

Int whole(double x) {
  if (!(x >= -0x1p63 && x < 0x1p63)) fail(ErrorKind::kValue, "{} can't become an int", x);
  return static_cast<Int>(x);
}

IValue as_int(const IValue& x) { return x.is<double>() ? whole(x.real()) : x.dim(); }

template <class Compare>
IValue compared(In in) {
  if (in.value(0).is<std::string>()) return Compare()(in.string(0), in.string(1));
  if (are_open(in)) return Compare()(in.dim(0), in.dim(1));
  return are_ints(in) ? Compare()(in.integer(0), in.integer(1)) : Compare()(in.real(0), in.real(1));
}

template <bool kLargest>
IValue extreme_number(In in) {
  if (are_open(in)) return kLargest ? max(in.dim(0), in.dim(1)) : min(in.dim(0), in.dim(1));
  const bool takes_first = compared<std::less<>>(in).integer() != kLargest;
  const IValue& chosen = in.value(takes_first ? 0 : 1);
  return are_ints(in) ? chosen : chosen.real();
}

template <class Combine>
IValue bitwise(In in) {
  if (!are_ints(in)) fail(ErrorKind::kType, "this needs ints or bools, not floats");
  const Int result = Combine()(in.integer(0), in.integer(1));
  return in.value(0).is<bool>() && in.value(1).is<bool>() ? IValue(result != 0) : IValue(result);
}

int shift_of(In in) {
  if (in.integer(1) < 0 || in.integer(1) > 63) fail("can't shift by {} bits", in.integer(1));
  return static_cast<int>(in.integer(1));
}

void add_arithmetic(Table& table) {
  const auto add = [&](std::string_view name, IValue (*handler)(In)) {
    table.add(text("{}(Scalar a, Scalar b)", name), handler);
  };
  add("add", [](In in) {
    if (are_open(in)) return IValue(in.dim(0) + in.dim(1));
    return are_ints(in) ? wrapped(bits(in, 0) + bits(in, 1)) : in.real(0) + in.real(1);
  });
  add("sub", [](In in) {
    if (are_open(in)) return IValue(in.dim(0) - in.dim(1));
    return are_ints(in) ? wrapped(bits(in, 0) - bits(in, 1)) : in.real(0) - in.real(1);
  });
  add("mul", [](In in) {
    if (are_open(in)) return IValue(in.dim(0) * in.dim(1));
    return are_ints(in) ? wrapped(bits(in, 0) * bits(in, 1)) : in.real(0) * in.real(1);
  });
  add("div", [](In in) -> IValue { return in.real(0) / in.real(1); });
  add("pow", [](In in) -> IValue { return std::pow(in.real(0), in.real(1)); });
  add("fmod", [](In in) -> IValue { return std::fmod(in.real(0), in.real(1)); });
  add("atan2", [](In in) -> IValue { return std::atan2(in.real(0), in.real(1)); });
  add("log", [](In in) -> IValue { return std::log(in.real(0)) / std::log(in.real(1)); });
  add("floordiv", quotient);
  add("remainder", number_remainder);
  add("divmod", [](In in) { return tuple_of({quotient(in), number_remainder(in)}); });
  add("max", extreme_number<true>);
  add("min", extreme_number<false>);
  add("__and__", bitwise<std::bit_and<>>);
  add("__or__", bitwise<std::bit_or<>>);
  add("__xor__", bitwise<std::bit_xor<>>);
  add("__lshift__", [](In in) { return wrapped(bits(in, 0) << shift_of(in)); });
  add("__rshift__", [](In in) -> IValue { return in.integer(0) >> shift_of(in); });
  for (const char* form : {"(Scalar a, Scalar b)", "(str a, str b)"}) {
    table.add(text("lt{}", form), compared<std::less<>>);
    table.add(text("le{}", form), compared<std::less_equal<>>);
    table.add(text("gt{}", form), compared<std::greater<>>);
    table.add(text("ge{}", form), compared<std::greater_equal<>>);
    table.add(text("eq{}", form), compared<std::equal_to<>>);
    table.add(text("ne{}", form), compared<std::not_equal_to<>>);
  }
}

void add_number_functions(Table& table) {
  const std::pair<const char*, double (*)(double)> functions[] = {
      {"sqrt", std::sqrt},   {"exp", std::exp},        {"expm1", std::expm1}, {"log", std::log},
      {"log1p", std::log1p}, {"log10", std::log10},    {"sin", std::sin},     {"cos", std::cos},
      {"tan", std::tan},     {"asin", std::asin},      {"acos", std::acos},   {"atan", std::atan},
      {"sinh", std::sinh},   {"cosh", std::cosh},      {"tanh", std::tanh},   {"erf", std::erf},
      {"fabs", std::fabs},   {"round", std::nearbyint}};
  for (const auto& [name, function] : functions) {
    table.add_handler(text("{}(float a)", name),
                      [of = function](In in) -> IValue { return of(in.real(0)); });
  }
  table.add("neg(int a)", [](In in) {
    return in.value(0).is<DimPointer>() ? IValue(-in.dim(0)) : wrapped(-bits(in, 0));
  });
  table.add("neg(float a)", [](In in) { return -in.real(0); });
  table.add("abs(int a)",
            [](In in) { return wrapped(in.integer(0) < 0 ? -bits(in, 0) : bits(in, 0)); });
  table.add("abs(float a)", [](In in) { return std::abs(in.real(0)); });
  table.add("floor|ceil(int a)", [](In in) { return in.value(0); });
  table.add("floor(float a)", [](In in) { return whole(std::floor(in.real(0))); });
  table.add("ceil(float a)", [](In in) { return whole(std::ceil(in.real(0))); });
  table.add("isnan(float a)", [](In in) { return std::isnan(in.real(0)); });
  table.add("isinf(float a)", [](In in) { return std::isinf(in.real(0)); });
  table.add("isfinite(float a)", [](In in) { return std::isfinite(in.real(0)); });
  table.add("bitwise_not(int a)", [](In in) { return ~in.integer(0); });
}

}  // namespace

Range range_of(const IValues& arguments) {
  if (arguments.empty() || arguments.size() > 3) fail("range takes one to three ints");
  const Int begin = arguments.size() > 1 ? arguments[0].integer() : 0;
  const Int end = arguments[arguments.size() > 1 ? 1 : 0].integer();
  const Int step = arguments.size() > 2 ? arguments[2].integer() : 1;
  if (step == 0) fail(ErrorKind::kValue, "the step must not be 0");
  if (step > 0 ? begin >= end : begin <= end) return {begin, step, 0};
  const Bits forward = static_cast<Bits>(end) - static_cast<Bits>(begin);
  const Bits count = step > 0 ? (forward - 1) / step : (-forward - 1) / -static_cast<Bits>(step);
  return {begin, step,
          static_cast<Int>(std::min<Bits>(count, std::numeric_limits<Int>::max() - 1) + 1)};
}

void add_number_operators(Table& table) {
  add_arithmetic(table);
  add_number_functions(table);
  table.add("__not__(Any a)", [](In in) { return !is_true(in.value(0)); });
  table.add("Bool(Any a)", [](In in) { return is_true(in.value(0)); });
  table.add("Int(Scalar a)", [](In in) { return as_int(in.value(0)); });
  table.add("Int(str a)", [](In in) { return parse_integer(in.string(0)); });
  table.add("Int|IntImplicit(Tensor a)", [](In in) { return as_int(item_of(in[0])); });
  table.add("Float(Scalar a)", [](In in) { return in.real(0); });
  table.add("Float(str a)", [](In in) { return parse_real(in.string(0)); });
  table.add("Float|FloatImplicit(Tensor a)", [](In in) { return item_of(in[0]).real(); });
  table.add("__range_length(int start, int stop, int step)",
            [](In in) { return range_of({in.value(0), in.value(1), in.value(2)}).count; });
  table.add("__derive_index(int index, int start, int step)",
            [](In in) { return Range{in.integer(1), in.integer(2)}[in.integer(0)]; });
}

}  // namespace emmex::torchscript
