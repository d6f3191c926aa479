#pragma once

#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Calls a function within the current Run; a method's first value is its object. Arguments that
/// come from C++ are always checked against their types.
Value call(const Function& function, Actuals actuals, bool is_from_outside = false);

/// One call of a script's function.
class Frame {
 public:
  Frame(const Library& library, const Source& source, int slot_count)
      : library_(library), source_(source), slots_(slot_count) {}

  void set(int slot, Value value) { slots_[slot] = std::move(value); }
  /// Gives what it returns.
  Value run(const Block& body);
  Value evaluate(const Expression& e);

 private:
  enum class Flow { kNext, kBreak, kContinue, kReturn };

  // In statements.cc.
  Flow execute(const Block& block);
  Flow execute(const Statement& statement);
  Flow execute_for(const Statement& loop);
  Flow execute_while(const Statement& loop);
  Flow execute_with(const Statement& statement);
  void augment(const Expression& operation);
  void assign(const Expression& target, const Value& value);
  void erase(const Expression& target);

  // In expressions.cc.
  Value value_of(const Expression& e);
  Values evaluate_parts(const Expression& e, std::size_t first = 0);
  Value evaluate_call(const Expression& e);
  Value evaluate_special_form(const Expression& e);
  Value evaluate_comprehension(const Expression& e);
  void add_arguments(const Expression& call, Actuals& actuals);
  Value global(const Expression& e) const;

  const Library& library_;
  const Source& source_;
  std::vector<std::optional<Value>> slots_;
  Value result_;
};

/// An object's member or constant, a NamedTuple's field, or a property such as a tensor's shape.
Value attribute_of(const Value& owner, const std::string& name);
void set_attribute(Object& object, const std::string& name, const Value& value);

}  // namespace emmex::torchscript
