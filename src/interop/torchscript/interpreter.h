#pragma once

// The TorchScript interpreter, which walks the syntax tree.

#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Calls a function within the current Run; a method's first value is its object. Arguments that
/// come from C++ are always checked against their types.
IValue call(const Function& function, Actuals actuals, bool is_from_outside = false);

/// One call of a script's function.
class Frame {
 public:
  Frame(const Library& library, const SourceFile& source, int slot_count)
      : library_(library), source_(source), slots_(slot_count) {}

  void set(int slot, IValue value) { slots_[slot] = std::move(value); }
  /// Executes the body, and returns the function's result.
  IValue run(const Block& body);
  IValue evaluate(const Expression& e);

 private:
  enum class Flow { kNext, kBreak, kContinue, kReturn };

  // In statements.cc.
  Flow execute(const Block& block);
  Flow execute(const Statement& statement);
  Flow execute_for(const Statement& loop);
  Flow execute_while(const Statement& loop);
  Flow execute_with(const Statement& statement);
  void augment(const Expression& operation);
  void assign(const Expression& target, const IValue& value);
  void erase(const Expression& target);

  // In expressions.cc.
  IValue value_of(const Expression& e);
  IValues evaluate_parts(const Expression& e, std::size_t first = 0);
  IValue evaluate_call(const Expression& e);
  IValue evaluate_special_form(const Expression& e);
  IValue evaluate_comprehension(const Expression& e);
  void add_arguments(const Expression& call, Actuals& actuals);
  IValue global(const Expression& e) const;

  const Library& library_;
  const SourceFile& source_;
  std::vector<std::optional<IValue>> slots_;
  IValue result_;
};

/// An object's member or constant, a NamedTuple's field, or a property such as a tensor's shape.
IValue attribute_of(const IValue& owner, const std::string& name);
void set_attribute(Object& object, const std::string& name, const IValue& value);

}  // namespace emmex::torchscript
