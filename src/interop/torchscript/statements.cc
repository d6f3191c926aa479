// The interpreter's execution of statements.

#include "base/nesting.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/subscripts.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

// A long loop runs as several Plans, which are often the same one.
constexpr std::size_t kOperationsPerLoopPlan = 2048;

// A tensor or a list changes in place.
IValue augmented(const Expression& operation, const IValue& old, const IValue& other, int version) {
  if (old.is<ListPointer>() && operation.name == "+") return call_operator("add_", {old, other});
  // TorchScript's %= has the dividend's sign, unlike its %.
  const Operator& op = operation.name == "%" ? *find_operator("fmod") : *operation.op;
  IValue result = call_operator(op, {{old, other}}, version);
  if (old.is<ListPointer>()) {
    *old.items() = items_of(result);
  } else if (old.is_tensor()) {
    write_result(Run::current().tensor_of(old), proxy_of(result));
  } else {
    return result;
  }
  return old;
}

}  // namespace

IValue Frame::run(const Block& body) {
  execute(body);
  return std::exchange(result_, {});
}

Frame::Flow Frame::execute(const Block& block) {
  const Nesting nesting("calls are");
  for (const Statement& statement : block) {
    try {
      if (const Flow flow = execute(statement); flow != Flow::kNext) return flow;
    } catch (const ScriptError&) {
      throw;
    } catch (const Error& error) {
      source_.fail_at(statement.offset, error.what(), error.kind());
    }
  }
  return Flow::kNext;
}

Frame::Flow Frame::execute(const Statement& statement) {
  using Kind = Statement::Kind;
  const std::vector<Expression>& parts = statement.parts;
  const auto message = [&] { return parts.size() > 1 ? evaluate(parts[1]) : std::string(); };
  switch (statement.kind) {
    case Kind::kExpression:
      evaluate(parts[0]);
      break;
    case Kind::kAssign: {
      IValue value = evaluate(parts.back());
      if (statement.type && library_.version == 0)
        value = conformed(value, *statement.type, &library_);
      for (std::size_t i = 0; i + 1 < parts.size(); ++i) assign(parts[i], value);
      break;
    }
    case Kind::kAugment:
      augment(parts[0]);
      break;
    case Kind::kIf: {
      const bool holds = is_true(evaluate(parts[0]));
      return execute(holds ? statement.body : statement.otherwise);
    }
    case Kind::kWhile:
      return execute_while(statement);
    case Kind::kFor:
      return execute_for(statement);
    case Kind::kWith:
      return execute_with(statement);
    case Kind::kReturn:
      result_ = evaluate(parts[0]);
      return Flow::kReturn;
    case Kind::kBreak:
      return Flow::kBreak;
    case Kind::kContinue:
      return Flow::kContinue;
    case Kind::kRaise:
      call_operator("RaiseException", {message(), parts[0].value});
      break;
    case Kind::kAssert:
      if (!is_true(evaluate(parts[0])))
        call_operator("RaiseException", {message(), std::string("AssertionError")});
      break;
    case Kind::kDelete:
      erase(parts[0]);
      break;
    case Kind::kForked:
      assign(parts[0], run(statement.body));
      break;
    case Kind::kPass:
      break;
  }
  return Flow::kNext;
}

Frame::Flow Frame::execute_while(const Statement& loop) {
  while (is_true(evaluate(loop.parts[0]))) {
    const Flow flow = execute(loop.body);
    if (flow == Flow::kReturn) return flow;
    if (flow == Flow::kBreak) break;
    Run::current().flush_beyond(kOperationsPerLoopPlan);
  }
  return Flow::kNext;
}

// As in PyTorch, a loop over a list takes as many steps as that had items at the start.
Frame::Flow Frame::execute_for(const Statement& loop) {
  const Expression& source = loop.parts[1];
  const bool is_range = source.kind == Expression::Kind::kCall &&
                        source.parts[0].kind == Expression::Kind::kGlobal &&
                        source.parts[0].name == "range";
  IValue list = is_range ? IValue() : evaluate(source);
  if (!is_range && list.items() == nullptr) list = list_of(items_of(list));
  const Range range =
      is_range ? range_of(evaluate_parts(source, 1)) : Range{0, 1, std::ssize(*list.items())};
  for (std::int64_t i = 0; i < range.count; ++i) {
    assign(loop.parts[0],
           is_range ? range[i]
                    : IValue((*list.items())[checked_position(i, std::ssize(*list.items()))]));
    const Flow flow = execute(loop.body);
    if (flow == Flow::kReturn) return flow;
    if (flow == Flow::kBreak) break;
    Run::current().flush_beyond(kOperationsPerLoopPlan);
  }
  return Flow::kNext;
}

// Scripts can't catch errors, so one that passes through here ends the whole Run.
Frame::Flow Frame::execute_with(const Statement& statement) {
  const IValue manager = evaluate(statement.parts[0]);
  const IValue entered = call(manager.object().method("__enter__"), {{manager}});
  if (statement.parts.size() > 1) assign(statement.parts[1], entered);
  const Flow flow = execute(statement.body);
  call(manager.object().method("__exit__"), {{manager, {}, {}, {}}});
  return flow;
}

void Frame::augment(const Expression& operation) {
  const Expression& target = operation.parts[0];
  const auto updated = [&](const IValue& old) {
    return augmented(operation, old, evaluate(operation.parts[1]), library_.version);
  };
  if (target.kind == Expression::Kind::kLocal) return assign(target, updated(evaluate(target)));
  const IValue owner = evaluate(target.parts[0]);
  if (target.kind == Expression::Kind::kAttribute)
    return set_attribute(owner.object(), target.name, updated(attribute_of(owner, target.name)));
  const Indices indices = indices_of(*this, target);
  set_item(owner, indices, updated(item_at(owner, indices)));
}

void Frame::assign(const Expression& target, const IValue& value) {
  switch (target.kind) {
    case Expression::Kind::kLocal:
      return set(target.slot, value);
    case Expression::Kind::kAttribute:
      return set_attribute(evaluate(target.parts[0]).object(), target.name, value);
    case Expression::Kind::kSubscript: {
      const IValue owner = evaluate(target.parts[0]);
      return set_item(owner, indices_of(*this, target), value);
    }
    case Expression::Kind::kList:
    case Expression::Kind::kTuple:
      break;
    default:
      fail("this can't be assigned to");
  }
  const IValues items = items_of(value);
  if (items.size() != target.parts.size())
    fail(ErrorKind::kValue, "{} items can't be unpacked into {}", items.size(),
         target.parts.size());
  for (std::size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i]);
}

void Frame::erase(const Expression& target) {
  if (target.kind == Expression::Kind::kLocal) return slots_[target.slot].reset();
  if (target.kind != Expression::Kind::kSubscript)
    fail("only a variable or an item can be deleted");
  call_operator("Delete", evaluate_parts(target));
}

}  // namespace emmex::torchscript
