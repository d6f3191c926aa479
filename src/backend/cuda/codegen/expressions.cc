#include "backend/cuda/codegen/expressions.h"

#include <array>
#include <map>

#include "backend/cuda/kernel.h"
#include "base/element.h"

namespace emmex::cuda {
namespace {

using enum ir::Opcode;

// By MXNet's dtype code.
constexpr std::array<const char*, kDTypeCount> kStoredTypes = {
    "float", "double", "u16", "u8", "i32", "i8", "i64", "u8", "i16", "u16", "u32", "u64", "u16"};

const char* short_name(DType dtype) { return dtype == DType::kFloat16 ? "f16" : "bf16"; }

// Those of CUDA's maths library, for double.
const std::map<ir::Opcode, const char*>& functions() {
  static const auto* const names = new std::map<ir::Opcode, const char*>{
      {kAbs, "fabs"},    {kFloor, "floor"},     {kCeil, "ceil"},     {kTrunc, "trunc"},
      {kSqrt, "sqrt"},   {kExp, "exp"},         {kExpm1, "expm1"},   {kLog, "log"},
      {kLog1p, "log1p"}, {kSin, "sin"},         {kCos, "cos"},       {kTanh, "tanh"},
      {kErf, "erf"},     {kPower, "pow"},       {kLog2, "log2"},     {kLog10, "log10"},
      {kCbrt, "cbrt"},   {kTan, "tan"},         {kAsin, "asin"},     {kAcos, "acos"},
      {kAtan, "atan"},   {kSinh, "sinh"},       {kCosh, "cosh"},     {kAsinh, "asinh"},
      {kAcosh, "acosh"}, {kAtanh, "atanh"},     {kErfinv, "erfinv"}, {kGamma, "tgamma"},
      {kAtan2, "atan2"}, {kLogGamma, "lgamma"}, {kHypot, "hypot"}};
  return *names;
}

// Empty for the other opcodes.
std::string_view symbol_of(ir::Opcode op) {
  static const auto* const symbols = new std::map<ir::Opcode, std::string_view>{
      {kAdd, "+"},    {kSubtract, "-"},  {kMultiply, "*"}, {kDivide, "/"},
      {kEqual, "=="}, {kNotEqual, "!="}, {kLess, "<"},     {kLessEqual, "<="},
      {kAnd, "&"},    {kOr, "|"},        {kXor, "^"}};
  const auto found = symbols->find(op);
  return found == symbols->end() ? "" : found->second;
}

Code real_result(ir::Opcode op, bool is_double, const Code& x, const Code& y) {
  const char* const suffix = is_double ? "" : "f";
  if (!symbol_of(op).empty()) return text("({} {} {})", x, symbol_of(op), y);
  switch (op) {
    case kNegate:
      return text("(-{})", x);
    case kSign:
      return text("({0} > 0 ? 1 : {0} < 0 ? -1 : fabs{1}({0}))", x, suffix);
    case kRelu:
      return text("({0} < 0 ? 0 : {0})", x);
    case kSigmoid:
      return text("(1 / (1 + exp{}(-{})))", suffix, x);
    case kModulo:
      return text("with_sign_of(fmod{0}({1}, {2}), {2})", suffix, x, y);
    default:
      return text("{}{}({})", functions().at(op), suffix, arity_of(op) == 1 ? x : x + ", " + y);
  }
}

// Unsigned arithmetic wraps where signed arithmetic would be undefined.
Code integer_result(ir::Opcode op, DType dtype, const Code& x, const Code& y) {
  const char* const bits = size_of(dtype) == 8 ? "u64" : "u32";
  const Code operands_64bit =
      text("({0}){1}, ({0}){2}", dtype == DType::kUint64 ? "u64" : "i64", x, y);
  switch (op) {
    case kNegate:
      return text("0 - ({}){}", bits, x);
    case kAbs:
      return text("{1} > 0 ? ({0}){1} : 0 - ({0}){1}", bits, x);
    case kSign:
      return text("{0} > 0 ? 1 : {0} != 0 ? -1 : 0", x);
    case kRelu:
      return text("{0} > 0 ? {0} : 0", x);
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kAnd:
    case kOr:
    case kXor:
      return text("({0}){1} {2} ({0}){3}", bits, x, symbol_of(op), y);
    case kDivide:
      return text("quotient({})", operands_64bit);
    case kModulo:
      return text("modulo({})", operands_64bit);
    case kPower:
      return text("power({})", operands_64bit);
    case kShiftLeft:
      return text("(u64){1} > 63 ? 0 : (u64){0} << {1}", x, y);
    case kShiftRight:
      return text("(u64){1} > 63 ? ({0} > 0 || {0} == 0 ? 0LL : -1LL) : ({2}){0} >> {1}", x, y,
                  dtype == DType::kUint64 ? "u64" : "i64");
    default:
      return x;
  }
}

}  // namespace

const char* stored_type(DType dtype) { return kStoredTypes.at(static_cast<int>(dtype)); }

const char* value_type(DType dtype) {
  return dtype == DType::kBool ? "bool" : stored_type(accumulator_of(dtype));
}

Code loaded(DType dtype, const Code& stored) {
  if (is_short_float(dtype)) return text("from_{}({})", short_name(dtype), stored);
  return dtype == DType::kBool ? text("({} != 0)", stored) : stored;
}

Code stored(DType dtype, const Code& value) {
  return is_short_float(dtype) ? text("to_{}({})", short_name(dtype), value) : value;
}

Code converted(DType from, DType to, const Code& x) {
  if (from == to) return x;
  if (to == DType::kBool) return text("({} != 0)", x);
  if (is_short_float(to)) {
    const bool is_float = accumulator_of(from) == DType::kFloat32;
    return loaded(to, stored(to, is_float ? x : text("rounded_to_odd((double){})", x)));
  }
  if (is_floating(to) || !is_floating(from)) return text("(({}){})", value_type(to), x);
  return text("(({})to_{}({}))", value_type(to), to == DType::kUint64 ? "u64" : "i64", x);
}

bool has_expression(ir::Opcode op) { return op != kPolygamma; }

Code mapped(ir::Opcode op, DType dtype, const Codes& operands) {
  const Code& x = operands[0];
  const Code& y = operands[operands.size() > 1 ? 1 : 0];
  if (op == kCopy) return x;
  if (op == kSelect) return text("({} ? {} : {})", x, y, operands[2]);
  if (ir::is_comparison(op)) return text("({} {} {})", x, symbol_of(op), y);
  if (op == kMaximum || op == kMinimum)
    return text("{}({}, {})", op == kMaximum ? "larger" : "smaller", x, y);
  // Rounding after each step keeps a fused result equal to the unfused one.
  if (is_floating(dtype))
    return converted(accumulator_of(dtype), dtype, real_result(op, dtype == DType::kFloat64, x, y));
  if (!ir::takes_integers(op))
    return converted(DType::kFloat64, dtype, real_result(op, true, "(double)" + x, "(double)" + y));
  return text("(({})({}))", value_type(dtype), integer_result(op, dtype, x, y));
}

int rank_bits(DType dtype) { return 8 * static_cast<int>(size_of(accumulator_of(dtype))); }

Code sort_rank(DType dtype, const Code& x, bool is_descending) {
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - rank_bits(dtype));
  const Code rank = is_floating(dtype)
                        ? text("rank_of({})", x)
                        : text("((u64){} + {}ULL)", x, lowest_of(dtype) < 0 ? highest / 2 + 1 : 0);
  return is_descending ? text("({}ULL - {})", highest, rank) : rank;
}

}  // namespace emmex::cuda
