#include "interop/torchscript/syntax/names.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "base/function_ref.h"
#include "interop/torchscript/archive/constants.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/syntax/expression_parser.h"

namespace emmex::torchscript {
namespace {

using Kind = Expression::Kind;

constexpr std::array<std::string_view, 4> kOperatorPrefixes = {"torch.", "ops.prim.", "ops.aten.",
                                                               "math."};
constexpr std::array<std::string_view, 22> kBuiltins = {
    "abs",  "all", "any", "bool", "chr", "dict",  "divmod", "enumerate", "float",  "int", "len",
    "list", "max", "min", "ord",  "pow", "print", "range",  "round",     "sorted", "str", "sum"};

bool takes_type_first(std::string_view name) {
  return name == "annotate" || name == "unchecked_cast" || name == "uninitialized";
}

std::optional<IValue> constant_named(std::string_view name) {
  if (name == "inf" || name == "math.inf") return std::numeric_limits<double>::infinity();
  if (name == "nan" || name == "math.nan") return std::numeric_limits<double>::quiet_NaN();
  if (name == "math.pi") return std::numbers::pi;
  if (name == "math.e") return std::numbers::e;
  if (!name.starts_with("torch.")) return std::nullopt;
  return code_named(name.substr(name.find('.') + 1));
}

const Operator* operator_named(std::string_view name) {
  if (name == "zip" || name == "fork" || std::ranges::binary_search(kBuiltins, name))
    return find_operator(text("builtins.{}", name));
  for (const std::string_view prefix : kOperatorPrefixes) {
    if (name.starts_with(prefix) && name.find('.', prefix.size()) == name.npos)
      return find_operator(name.substr(prefix.size()));
  }
  return nullptr;
}

class Resolver {
 public:
  Resolver(const Library& library, const SourceFile& source) : library_(library), source_(source) {}

  int slot_count() const { return slot_count_; }
  void declare(const std::string& name) { slots_[name] = slot_count_++; }

  // A variable is local to its whole function, wherever it is assigned.
  void declare_assigned(const Block& block) {
    for (const Statement& statement : block) {
      for (std::size_t i = 0; i < statement.parts.size(); ++i) {
        if (!is_target(statement, i)) continue;
        for_each_variable(statement.parts[i], [&](const std::string& name) {
          if (!slots_.contains(name)) declare(name);
        });
      }
      declare_assigned(statement.body);
      declare_assigned(statement.otherwise);
    }
  }

  void resolve(Block& block) {
    for (Statement& statement : block) {
      for (Expression& part : statement.parts) resolve(part);
      if (statement.kind == Statement::Kind::kAugment) check_target(statement.parts[0].parts[0]);
      if (statement.kind == Statement::Kind::kDelete) check_target(statement.parts[0]);
      if (statement.kind == Statement::Kind::kAssign && statement.parts.size() == 1)
        source_.fail_at(statement.offset, "this variable needs a value");
      resolve(statement.body);
      resolve(statement.otherwise);
    }
  }

  void resolve(Expression& e) {
    if (e.kind == Kind::kComprehension) return resolve_comprehension(e);
    if (std::string name = global_name(e); !name.empty()) return make_global(e, std::move(name));
    if (e.kind == Kind::kCall) read_type_argument(e);
    for (Expression& part : e.parts) resolve(part);
    if (e.kind == Kind::kName) {
      e.kind = Kind::kLocal;
      e.slot = slots_.at(e.name);
    } else if (e.kind == Kind::kAttribute) {
      e.op = find_operator(e.name);
    } else if (e.kind == Kind::kOperation) {
      const std::string_view unary = e.name == "-"   ? "neg"
                                     : e.name == "~" ? "bitwise_not"
                                                     : "__not__";
      e.op = find_operator(e.parts.size() == 1 ? unary : find_infix(e.name)->op);
    }
  }

 private:
  static bool is_target(const Statement& statement, std::size_t part) {
    if (statement.kind == Statement::Kind::kAssign)
      return part == 0 || part + 1 < statement.parts.size();
    return statement.kind == Statement::Kind::kForked ||
           (statement.kind == Statement::Kind::kFor && part == 0) ||
           (statement.kind == Statement::Kind::kWith && part == 1);
  }

  void check_target(const Expression& target) const {
    if (target.kind != Kind::kLocal && target.kind != Kind::kAttribute &&
        target.kind != Kind::kSubscript)
      source_.fail_at(target.offset, "this can't be assigned to");
  }

  void for_each_variable(const Expression& target,
                         FunctionRef<void(const std::string&)> visit) const {
    if (target.kind == Kind::kName) {
      visit(target.name);
    } else if (target.kind == Kind::kTuple || target.kind == Kind::kList) {
      for (const Expression& part : target.parts) for_each_variable(part, visit);
    } else {
      check_target(target);
    }
  }

  void resolve_comprehension(Expression& e) {
    resolve(e.parts[2]);
    // The target's variables hide those around it, and only within the comprehension.
    std::map<std::string, int> hidden;
    for_each_variable(e.parts[1], [&](const std::string& name) {
      if (auto outer = slots_.extract(name)) hidden.insert(std::move(outer));
    });
    std::vector<std::string> own;
    for_each_variable(e.parts[1],
                      [&](const std::string& name) { declare(own.emplace_back(name)); });
    for (std::size_t i = 0; i < e.parts.size(); ++i) {
      if (i != 2) resolve(e.parts[i]);
    }
    for (const std::string& name : own) slots_.erase(name);
    slots_.merge(hidden);
  }

  std::string global_name(const Expression& e) const {
    const Expression* first = &e;
    while (first->kind == Kind::kAttribute) first = first->parts.data();
    if (first->kind != Kind::kName || slots_.contains(first->name)) return {};
    const std::string name = dotted_name(e);
    return name == "torch.jit.annotate" ? "annotate" : name;
  }

  void make_global(Expression& e, std::string name) const {
    std::size_t offset = e.offset;
    for (const Expression* part = &e; !part->parts.empty(); offset = part->offset)
      part = part->parts.data();
    if (std::optional<IValue> value = constant_named(name)) {
      e = {.offset = offset, .value = std::move(*value)};
      return;
    }
    const Operator* const op = operator_named(name);
    const bool is_saved = library_.version > 0;
    if (op == nullptr && !is_special_form(name) && !is_saved) {
      source_.fail_at(offset,
                      names_operator(name)
                          ? text("the operator {} is not supported", name)
                          : text("'{}' is not defined", name.substr(0, name.find('.'))),
                      names_operator(name) ? ErrorKind::kNotImplemented : ErrorKind::kGeneral);
    }
    e = {.kind = Kind::kGlobal, .offset = offset, .name = std::move(name), .op = op};
  }

  void read_type_argument(Expression& call) const {
    const std::string name = global_name(call.parts[0]);
    if (!is_special_form(name)) return;
    const std::size_t wanted = name == "uninitialized" ? 1 : 2;
    if (call.parts.size() != wanted + 1)
      source_.fail_at(call.offset, text("{} takes {} arguments", name, wanted));
    if (!takes_type_first(name) && name != "isinstance") return;
    Expression& argument = call.parts[name == "isinstance" ? 2 : 1];
    Type type = {"Union"};
    if (argument.kind == Kind::kTuple) {
      for (const Expression& part : argument.parts) type.arguments.push_back(checked_type(part));
    } else {
      type = checked_type(argument);
    }
    argument = {.kind = Kind::kType,
                .offset = argument.offset,
                .type = std::make_shared<const Type>(std::move(type))};
  }

  // isinstance also takes `list` and `tuple` alone.
  Type checked_type(const Expression& e) const {
    const std::string name = dotted_name(e);
    return name == "list" || name == "tuple" ? Type{name} : type_in(e, source_);
  }

  const Library& library_;
  const SourceFile& source_;
  std::map<std::string, int> slots_;
  int slot_count_ = 0;
};

}  // namespace

void resolve_names(Function& function) {
  Resolver resolver(*function.library, *function.source);
  for (Parameter& parameter : function.parameters) {
    if (parameter.fallback) resolve_names(*parameter.fallback, *function.library, *function.source);
    resolver.declare(parameter.name);
  }
  resolver.declare_assigned(function.body);
  resolver.resolve(function.body);
  function.slot_count = resolver.slot_count();
}

void resolve_names(Expression& expression, const Library& library, const SourceFile& source) {
  Resolver resolver(library, source);
  resolver.resolve(expression);
  if (resolver.slot_count() > 0) source.fail_at(expression.offset, "this must be a constant");
}

bool is_special_form(std::string_view name) {
  return takes_type_first(name) || name == "isinstance" || name == "getattr" || name == "hasattr";
}

bool names_operator(std::string_view name) {
  return name.starts_with("torch.") || name.starts_with("ops.") || name.starts_with("math.") ||
         name == "complex";
}

std::optional<IValue> find_global(const Library& library, std::string_view name) {
  constexpr std::string_view kConstant = "CONSTANTS.c";
  if (name.starts_with(kConstant)) {
    std::size_t number = library.constants.size();
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + kConstant.size(), end, number).ptr != end)
      return std::nullopt;
    return number < library.constants.size() ? std::optional(constant_of(library, number))
                                             : std::nullopt;
  }
  if (FunctionPointer function = library.find_function(name)) return function;
  if (ClassPointer declared = library.find_class(name)) return declared;
  const std::size_t dot = name.rfind('.');
  const ClassPointer owner = library.find_class(name.substr(0, dot));
  if (owner == nullptr || owner->kind != Class::Kind::kEnum) return std::nullopt;
  const auto member = std::ranges::find(owner->constants, name.substr(dot + 1), &Field::name);
  if (member == owner->constants.end()) return std::nullopt;
  return enum_member(owner, *member);
}

}  // namespace emmex::torchscript
