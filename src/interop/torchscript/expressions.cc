// The interpreter's evaluation of expressions.

#include <algorithm>
#include <array>

#include "base/nesting.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/subscripts.h"
#include "interop/torchscript/syntax/names.h"

namespace emmex::torchscript {
namespace {

using Kind = Expression::Kind;

constexpr std::array<std::string_view, 14> kProperties = {
    "T",         "data",   "device", "dtype", "is_cpu",        "is_cuda", "is_nested",
    "is_sparse", "layout", "mT",     "ndim",  "requires_grad", "shape",   "type"};

IValue evaluate_constant(const Class& owner, const Expression& e) {
  return Frame(*owner.library, *owner.source, 0).evaluate(e);
}

std::optional<IValue> find_attribute(const IValue& owner, const std::string& name) {
  if (const auto* tuple = owner.get<TuplePointer>(); tuple != nullptr && (*tuple)->named) {
    const std::vector<Field>& fields = (*tuple)->named->fields;
    const auto found = std::ranges::find(fields, name, &Field::name);
    if (found != fields.end()) return (*tuple)->items.at(found - fields.begin());
  }
  if (!owner.is<ObjectPointer>()) {
    const bool has_properties = owner.is_tensor() || owner.is<Context>();
    if (!has_properties || std::ranges::count(kProperties, name) == 0) return std::nullopt;
    return call_operator(name, {owner});
  }
  Object& object = owner.object();
  if (const Member* member = object.find(name)) return member->value;
  if (object.declared == nullptr) return std::nullopt;
  const auto constant = std::ranges::find(object.declared->constants, name, &Field::name);
  if (constant == object.declared->constants.end()) return std::nullopt;
  return evaluate_constant(*object.declared, *constant->value);
}

IValue named_tuple(const ClassPointer& declared, const Actuals& actuals) {
  const std::size_t count = actuals.positional_count();
  IValues items(actuals.values.begin(),
                actuals.values.begin() + static_cast<std::ptrdiff_t>(count));
  std::size_t used = count;
  for (std::size_t i = count; i < declared->fields.size(); ++i) {
    const Field& field = declared->fields[i];
    const auto named = std::ranges::find(actuals.names, field.name);
    if (named != actuals.names.end()) {
      items.push_back(actuals.values[count + (named - actuals.names.begin())]);
      ++used;
    } else if (field.value) {
      items.push_back(evaluate_constant(*declared, *field.value));
    }
  }
  if (items.size() != declared->fields.size() || used != actuals.values.size())
    fail(ErrorKind::kType, "these are not the fields of {}", declared->name);
  return tuple_of(std::move(items), declared);
}

IValue call_method(const IValue& object, std::string_view method, Actuals actuals) {
  actuals.values.insert(actuals.values.begin(), object);
  return call(object.object().method(method), std::move(actuals));
}

IValue call_value(const IValue& callee, Actuals actuals) {
  if (const auto* function = callee.get<FunctionPointer>())
    return call(**function, std::move(actuals));
  if (module_in(callee) != nullptr) return call_method(callee, "forward", std::move(actuals));
  const auto* declared = callee.get<ClassPointer>();
  if (declared == nullptr)
    fail(ErrorKind::kType, "a value of type {} can't be called", kind_of(callee));
  if ((*declared)->kind == Class::Kind::kNamedTuple) return named_tuple(*declared, actuals);
  IValue object = instance_of(*declared);
  call_method(object, "__init__", std::move(actuals));
  return object;
}

IValue dict_of(const IValues& keys_and_values) {
  auto dict = std::make_shared<Dict>();
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2)
    dict->set(keys_and_values[i], keys_and_values[i + 1]);
  return dict;
}

}  // namespace

IValue attribute_of(const IValue& owner, const std::string& name) {
  std::optional<IValue> found = find_attribute(owner, name);
  if (!found) fail("{} has no attribute {}", kind_of(owner), string_literal(name));
  return std::move(*found);
}

void set_attribute(Object& object, const std::string& name, const IValue& value) {
  note_stored(value);
  Member* const member = object.find(name);
  if (!object.is_module) {
    (member != nullptr ? *member : object.members.emplace_back(name)).value = value;
    return;
  }
  if (member == nullptr) fail("{} has no attribute '{}'; register it first", object.name, name);
  if (module_in(member->value) != nullptr) fail("the child '{}' can't be replaced", name);
  member->value = conformed(value, member->type.value_or(Type()),
                            object.declared != nullptr ? object.declared->library : nullptr);
}

IValue Frame::evaluate(const Expression& e) {
  try {
    const Nesting nesting("calls are");
    return value_of(e);
  } catch (const ScriptError&) {
    throw;
  } catch (const Error& error) {
    source_.fail_at(e.offset, error.what(), error.kind());
  }
}

IValues Frame::evaluate_parts(const Expression& e, std::size_t first) {
  IValues values;
  values.reserve(e.parts.size() - first);
  for (std::size_t i = first; i < e.parts.size(); ++i) values.push_back(evaluate(e.parts[i]));
  return values;
}

IValue Frame::value_of(const Expression& e) {
  switch (e.kind) {
    case Kind::kConstant:
      return e.value;
    case Kind::kLocal:
      if (!slots_[e.slot]) fail("'{}' has no value yet", e.name);
      return *slots_[e.slot];
    case Kind::kGlobal:
      return global(e);
    case Kind::kAttribute:
      return attribute_of(evaluate(e.parts[0]), e.name);
    case Kind::kCall:
      return evaluate_call(e);
    case Kind::kSubscript: {
      const IValue owner = evaluate(e.parts[0]);
      return item_at(owner, indices_of(*this, e));
    }
    case Kind::kList:
      return list_of(evaluate_parts(e));
    case Kind::kTuple:
      return tuple_of(evaluate_parts(e));
    case Kind::kDict:
      return dict_of(evaluate_parts(e));
    case Kind::kOperation:
      return call_operator(*e.op, {evaluate_parts(e)}, library_.version);
    case Kind::kAnd:
      return is_true(evaluate(e.parts[0])) && is_true(evaluate(e.parts[1]));
    case Kind::kOr:
      return is_true(evaluate(e.parts[0])) || is_true(evaluate(e.parts[1]));
    case Kind::kConditional:
      return evaluate(e.parts[is_true(evaluate(e.parts[0])) ? 1 : 2]);
    case Kind::kComprehension:
      return evaluate_comprehension(e);
    default:
      fail("this is not allowed here");
  }
}

IValue Frame::global(const Expression& e) const {
  if (std::optional<IValue> found = find_global(library_, e.name)) return std::move(*found);
  if (e.op != nullptr || is_special_form(e.name)) fail("{} can only be called", e.name);
  if (names_operator(e.name))
    fail(ErrorKind::kNotImplemented, "the operator {} is not supported", e.name);
  fail("'{}' is not defined", e.name);
}

void Frame::add_arguments(const Expression& call, Actuals& actuals) {
  actuals.values.reserve(call.parts.size());
  for (std::size_t i = 1; i < call.parts.size(); ++i) {
    const Expression& argument = call.parts[i];
    if (argument.kind == Kind::kStarred) {
      for (IValue& item : items_of(evaluate(argument.parts[0])))
        actuals.values.push_back(std::move(item));
      continue;
    }
    const bool is_named = argument.kind == Kind::kKeyword;
    if (is_named) actuals.names.emplace_back(argument.name);
    actuals.values.push_back(evaluate(is_named ? argument.parts[0] : argument));
  }
}

IValue Frame::evaluate_call(const Expression& e) {
  const Expression& callee = e.parts[0];
  Actuals actuals;
  if (callee.kind == Kind::kGlobal && callee.op != nullptr) {
    add_arguments(e, actuals);
    return call_operator(*callee.op, actuals, library_.version);
  }
  if (callee.kind == Kind::kGlobal &&
      (is_special_form(callee.name) || callee.name.ends_with(".__new__")))
    return evaluate_special_form(e);
  const bool is_member = callee.kind == Kind::kAttribute;
  const IValue owner = evaluate(is_member ? callee.parts[0] : callee);
  if (is_member && !owner.is<ObjectPointer>()) {
    if (callee.op == nullptr)
      fail(ErrorKind::kNotImplemented, "{} has no method '{}'", kind_of(owner), callee.name);
    actuals.values.push_back(owner);
    add_arguments(e, actuals);
    return call_operator(*callee.op, actuals, library_.version);
  }
  add_arguments(e, actuals);
  if (!is_member) return call_value(owner, std::move(actuals));
  if (const Member* child = owner.object().find(callee.name))
    return call_value(IValue(child->value), std::move(actuals));
  return call_method(owner, callee.name, std::move(actuals));
}

IValue Frame::evaluate_special_form(const Expression& e) {
  const std::string& name = e.parts[0].name;
  if (name == "uninitialized") return {};
  if (name == "isinstance") return is_instance(evaluate(e.parts[1]), *e.parts[2].type);
  if (name == "annotate" || name == "unchecked_cast") {
    const IValue value = evaluate(e.parts[2]);
    return library_.version > 0 ? value : conformed(value, *e.parts[1].type, &library_);
  }
  const IValues values = evaluate_parts(e, 1);
  if (name == "getattr") return attribute_of(values[0], values[1].string());
  if (name == "hasattr") {
    return find_attribute(values[0], values[1].string()) ||
           (values[0].is<ObjectPointer>() && values[0].object().find_method(values[1].string()));
  }
  if (values.size() != 1 || !values[0].is<ClassPointer>()) fail("__new__ takes a class");
  return instance_of(*values[0].get<ClassPointer>());
}

IValue Frame::evaluate_comprehension(const Expression& e) {
  IValues all;
  for (const IValue& item : items_of(evaluate(e.parts[2]))) {
    assign(e.parts[1], item);
    if (e.parts.size() > 3 && !is_true(evaluate(e.parts[3]))) continue;
    for (IValue& value : evaluate_parts(e.parts[0])) all.push_back(std::move(value));
  }
  return e.parts[0].kind == Kind::kList ? list_of(std::move(all)) : dict_of(all);
}

}  // namespace emmex::torchscript
