#pragma once

// Registers a binary function in each of MXNet's forms: elementwise, broadcast, scalar and NumPy.

#include "emmex/ops/numpy_elementwise.h"
#include "ops/registry.h"

namespace emmex::ops {

using Binary = Value (*)(Value, Value);

// How the result's dtype follows from the operands'.
enum class Domain {
  kArithmetic,
  // Integers are taken as float32.
  kReal,
  kInteger,
  // Returns bool in NumPy's forms, and ones and zeros of the operands' dtype in the others.
  kComparison,
  /// The same, where all that counts of an operand is whether it is zero.
  kLogical,
};

struct Formula {
  std::string_view doc;
  Binary function;
  Domain domain = Domain::kArithmetic;
  std::vector<InputRule> numpy_inputs = {"lhs", "rhs"};
};

enum class Form {
  kSameShape,
  kBroadcast,
  kNumpy,
  kScalar,
  kScalarFirst,
  kNumpyScalar,
  kNumpyScalarFirst
};

struct BinaryName {
  BinaryName(Form given, op::Function<> function, Names others = {})
      : form(given), name(function.op()), aliases(std::move(others)) {}
  BinaryName(Form given, op::Function<op::Scalar> function, Names others = {})
      : form(given), name(function.op()), aliases(std::move(others)) {}

  Form form;
  std::string_view name;
  Names aliases;
};

void add_binary(Registry& ops, const Formula& formula, const std::vector<BinaryName>& spellings);

}  // namespace emmex::ops
