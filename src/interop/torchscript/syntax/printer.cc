#include "interop/torchscript/syntax/printer.h"

#include <limits>
#include <span>

#include "base/error.h"

namespace emmex::torchscript {
namespace {

constexpr int kIndent = 2;

class Printer {
 public:
  Printer(Renamer rename, const std::set<const Expression*>& module_calls)
      : rename_(rename), module_calls_(module_calls) {}

  std::string function(const Function& function, int indent) const {
    std::string parameters;
    for (const Parameter& parameter : function.parameters) {
      const bool is_self = function.is_method && parameters.empty();
      parameters += (parameters.empty() ? "" : ", ") + parameter.name;
      if (!is_self) parameters += ": " + type(parameter.type);
      if (parameter.fallback) parameters += " = " + expression(*parameter.fallback);
    }
    return text("{}def {}({}){}:\n{}", std::string(indent, ' '), function.name, parameters,
                function.result ? " -> " + type(*function.result) : "",
                block(function.body, indent + kIndent));
  }

  std::string expression(const Expression& e) const {
    using Kind = Expression::Kind;
    const std::span<const Expression> parts = e.parts;
    switch (e.kind) {
      case Kind::kConstant:
        return constant(e.value);
      case Kind::kName:
      case Kind::kLocal:
        return e.name;
      case Kind::kGlobal:
        return global(e.name);
      case Kind::kType:
        return type(*e.type);
      case Kind::kAttribute:
        return operand(parts[0]) + "." + e.name;
      case Kind::kCall:
        return text("{}{}({})", operand(parts[0]), module_calls_.contains(&e) ? ".forward" : "",
                    list(parts.subspan(1)));
      case Kind::kKeyword:
        return e.name + "=" + expression(parts[0]);
      case Kind::kStarred:
        return "*" + operand(parts[0]);
      case Kind::kSubscript:
        return text("{}[{}]", operand(parts[0]), list(parts.subspan(1)));
      case Kind::kSlice:
        return slice(parts);
      case Kind::kEllipsis:
        return "...";
      case Kind::kList:
        return text("[{}]", list(parts));
      case Kind::kTuple:
        return text("({}{})", list(parts), parts.size() == 1 ? "," : "");
      case Kind::kDict:
        return "{" + entries(parts) + "}";
      case Kind::kConditional:
        return text("{} if {} else {}", operand(parts[1]), operand(parts[0]), operand(parts[2]));
      case Kind::kComprehension:
        return comprehension(parts);
      default:
        if (parts.size() == 1) return e.name + (e.name == "not" ? " " : "") + operand(parts[0]);
        return text("{} {} {}", operand(parts[0]), e.name, operand(parts[1]));
    }
  }

 private:
  std::string type(const Type& given) const { return to_string(renamed(given, rename_)); }

  static std::string constant(const IValue& value) {
    constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
    if (value.is<std::int64_t>() && value.integer() == kLowest)
      return text("({} - 1)", kLowest + 1);
    return repr(value);
  }

  // The loader has no `math`, but its `torch` has the same functions.
  std::string global(const std::string& name) const {
    return name.starts_with("math.") ? "torch" + name.substr(name.find('.')) : rename_(name);
  }

  std::string operand(const Expression& e) const {
    using Kind = Expression::Kind;
    std::string bare = expression(e);
    const bool is_loose = e.kind == Kind::kOperation || e.kind == Kind::kAnd ||
                          e.kind == Kind::kOr || e.kind == Kind::kConditional ||
                          bare.starts_with('-');
    return is_loose ? "(" + bare + ")" : bare;
  }

  std::string bound(const Expression& e) const {
    return e.kind == Expression::Kind::kConstant && e.value.is_none() ? "" : operand(e);
  }

  std::string slice(std::span<const Expression> bounds) const {
    const std::string step = bound(bounds[2]);
    return bound(bounds[0]) + ":" + bound(bounds[1]) + (step.empty() ? "" : ":") + step;
  }

  std::string list(std::span<const Expression> items) const {
    std::string result;
    for (const Expression& item : items) result += (result.empty() ? "" : ", ") + expression(item);
    return result;
  }

  std::string entries(std::span<const Expression> parts) const {
    std::string result;
    for (std::size_t i = 0; i < parts.size(); i += 2)
      result += text("{}{}: {}", i == 0 ? "" : ", ", operand(parts[i]), operand(parts[i + 1]));
    return result;
  }

  std::string comprehension(std::span<const Expression> parts) const {
    const bool is_list = parts[0].kind == Expression::Kind::kList;
    const std::string inner =
        text("{} for {} in {}{}", is_list ? operand(parts[0].parts[0]) : entries(parts[0].parts),
             expression(parts[1]), operand(parts[2]),
             parts.size() > 3 ? " if " + operand(parts[3]) : "");
    return is_list ? "[" + inner + "]" : "{" + inner + "}";
  }

  std::string assignment(const Statement& statement) const {
    std::string line = expression(statement.parts[0]);
    if (statement.type) line += ": " + type(*statement.type);
    for (const Expression& part : std::span(statement.parts).subspan(1))
      line += " = " + expression(part);
    return line;
  }

  // The loader knows two exceptions by name. Only `raise` tells it that a block ends.
  std::string raising(const Statement& statement) const {
    const std::string& name = statement.parts[0].value.string();
    const std::string message =
        statement.parts.size() > 1 ? expression(statement.parts[1]) : "\"\"";
    if (name == "RuntimeError" || name == "AssertionError")
      return text("raise {}({})", name, message);
    return text("raise RuntimeError(torch.format(\"{}: {{}}\", {}))", name, message);
  }

  std::string head(const Statement& statement) const {
    using Kind = Statement::Kind;
    const std::vector<Expression>& parts = statement.parts;
    switch (statement.kind) {
      case Kind::kExpression:
        return expression(parts[0]);
      case Kind::kAssign:
        return assignment(statement);
      case Kind::kAugment:
        return text("{} {}= {}", expression(parts[0].parts[0]), parts[0].name,
                    expression(parts[0].parts[1]));
      case Kind::kIf:
        return text("if {}:", expression(parts[0]));
      case Kind::kWhile:
        return text("while {}:", expression(parts[0]));
      case Kind::kFor:
        return text("for {} in {}:", expression(parts[0]), expression(parts[1]));
      case Kind::kWith:
        return text("with {}{}:", expression(parts[0]),
                    parts.size() > 1 ? " as " + expression(parts[1]) : "");
      case Kind::kReturn:
        return "return " + expression(parts[0]);
      case Kind::kRaise:
        return raising(statement);
      case Kind::kAssert:
        return "assert " + list(parts);
      case Kind::kDelete:
        return "del " + expression(parts[0]);
      case Kind::kForked:
        return text("def {}():", parts[0].name);
      case Kind::kBreak:
        return "break";
      case Kind::kContinue:
        return "continue";
      default:
        return "pass";
    }
  }

  std::string block(const Block& statements, int indent) const {
    const std::string margin(indent, ' ');
    std::string lines;
    for (const Statement& statement : statements) {
      lines += margin + head(statement) + "\n" + block(statement.body, indent + kIndent);
      if (!statement.otherwise.empty())
        lines += margin + "else:\n" + block(statement.otherwise, indent + kIndent);
    }
    return lines;
  }

  Renamer rename_;
  const std::set<const Expression*>& module_calls_;
};

}  // namespace

std::string source_of(const Function& function, int indent, Renamer rename,
                      const std::set<const Expression*>& module_calls) {
  return Printer(rename, module_calls).function(function, indent);
}

std::string source_of(const Expression& expression, Renamer rename) {
  return Printer(rename, {}).expression(expression);
}

Type renamed(Type type, Renamer rename) {
  if (type.name.starts_with("__torch__.")) type.name = rename(type.name);
  for (Type& argument : type.arguments) argument = renamed(std::move(argument), rename);
  return type;
}

}  // namespace emmex::torchscript
