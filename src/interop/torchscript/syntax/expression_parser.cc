#include "interop/torchscript/syntax/expression_parser.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/nesting.h"
#include "base/unicode.h"

namespace emmex::torchscript {
namespace {

using Kind = Expression::Kind;

constexpr int kMaxHeight = 200;
// Precedences, on find_infix's scale.
constexpr int kConditional = 0;
constexpr int kNot = 3;
constexpr int kComparison = 4;
constexpr int kSign = 11;

template <class... Parts>
std::vector<Expression> parts_of(Parts... parts) {
  std::vector<Expression> all;
  (all.push_back(std::move(parts)), ...);
  return all;
}

Expression constant(std::size_t offset, IValue value) {
  return {.offset = offset, .value = std::move(value)};
}

std::string canonical_type(std::string name) {
  if (name.starts_with("typing.")) name.erase(0, name.find('.') + 1);
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kOtherNames = {
      {{"torch.Tensor", "Tensor"},
       {"torch.device", "Device"},
       {"torch.dtype", "int"},
       {"list", "List"},
       {"tuple", "Tuple"},
       {"dict", "Dict"},
       {"Scalar", "number"},
       {"torch.jit.Final", "Final"},
       {"Number", "number"}}};
  for (const auto& [other, canonical] : kOtherNames) {
    if (name == other) return std::string(canonical);
  }
  return name;
}

}  // namespace

const Token& ExpressionParser::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::next() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool ExpressionParser::accept(std::string_view wanted) {
  if (peek().text != wanted) return false;
  ++position_;
  return true;
}

bool ExpressionParser::accept(Token::Kind kind) {
  if (peek().kind != kind) return false;
  ++position_;
  return true;
}

void ExpressionParser::expect(std::string_view wanted) {
  if (!accept(wanted)) reject(text("'{}'", wanted));
}

std::string ExpressionParser::identifier() {
  if (!is_identifier(peek().text)) reject("a name");
  return std::string(next().text);
}

void ExpressionParser::reject(std::string_view wanted) const {
  std::string found = text("'{}'", printable(peek().text.substr(0, 40)));
  if (peek().text.empty())
    found = peek().kind == Token::Kind::kIndent    ? "an indent"
            : peek().kind == Token::Kind::kNewline ? "the end of the line"
                                                   : "the end of the block";
  source_.fail_at(peek().offset, text("expected {}, but found {}", wanted, found));
}

Expression ExpressionParser::node(Kind kind, std::size_t offset, std::vector<Expression> parts,
                                  std::string name) const {
  Expression result = {kind, offset, std::move(name), std::move(parts)};
  for (const Expression& part : result.parts)
    result.height = std::max(result.height, part.height + 1);
  if (result.height > kMaxHeight) source_.fail_at(offset, "this expression is nested too deeply");
  return result;
}

Expression ExpressionParser::expression() { return operation(kConditional); }
Expression ExpressionParser::expressions() { return tuple_or_one(kConditional); }
Expression ExpressionParser::targets() { return tuple_or_one(kComparison + 1); }
Type ExpressionParser::type() { return type_in(expression(), source_); }

bool ExpressionParser::ends_list() const {
  const std::string_view ahead = peek().text;
  return ahead.empty() || ahead == "in" ||
         (ahead.size() == 1 && std::string_view(")]}=:;").find(ahead) != std::string_view::npos);
}

Expression ExpressionParser::tuple_or_one(int precedence) {
  const std::size_t offset = peek().offset;
  std::vector<Expression> items = parts_of(operation(precedence));
  if (peek().text != ",") return std::move(items[0]);
  while (accept(",") && !ends_list()) items.push_back(operation(precedence));
  return node(Kind::kTuple, offset, std::move(items));
}

const Infix* ExpressionParser::next_infix() const {
  if (peek().text == "not" && peek(1).text == "in") return find_infix("not in");
  if (peek().text == "is" && peek(1).text == "not") return find_infix("is not");
  return find_infix(peek().text);
}

Expression ExpressionParser::operation(int precedence) {
  const Nesting nesting("the code is");
  Expression left = prefixed(precedence);
  bool has_compared = false;
  for (const Infix* infix = nullptr;
       (infix = next_infix()) != nullptr && infix->precedence >= precedence;) {
    const std::size_t offset = next().offset;
    if (infix->symbol.find(' ') != std::string_view::npos) next();
    if (infix->precedence == kComparison && std::exchange(has_compared, true))
      source_.fail_at(offset, "comparisons can't be chained; join them with 'and'");
    Expression right = operation(infix->symbol == "**" ? kSign : infix->precedence + 1);
    const Kind kind = !infix->op.empty()      ? Kind::kOperation
                      : infix->symbol == "or" ? Kind::kOr
                                              : Kind::kAnd;
    left =
        node(kind, offset, parts_of(std::move(left), std::move(right)), std::string(infix->symbol));
  }
  const std::size_t offset = peek().offset;
  if (precedence > kConditional || !accept("if")) return left;
  Expression condition = operation(kConditional + 1);
  expect("else");
  return node(Kind::kConditional, offset,
              parts_of(std::move(condition), std::move(left), expression()));
}

Expression ExpressionParser::prefixed(int precedence) {
  const Token& token = peek();
  const bool is_not = token.text == "not" && precedence <= kNot;
  if (!is_not && token.text != "-" && token.text != "+" && token.text != "~") return suffixed();
  next();
  Expression operand = operation(is_not ? kNot : kSign);
  if (token.text == "+") return operand;
  if (token.text == "-" && operand.kind == Kind::kConstant) {
    if (operand.value.is<double>()) return constant(token.offset, -operand.value.real());
    if (const auto* whole = operand.value.get<std::int64_t>())
      return constant(token.offset, static_cast<std::int64_t>(-static_cast<std::uint64_t>(*whole)));
  }
  return node(Kind::kOperation, token.offset, parts_of(std::move(operand)),
              std::string(token.text));
}

Expression ExpressionParser::suffixed() {
  Expression result = atom();
  while (true) {
    if (accept(".")) {
      const std::size_t offset = peek().offset;
      result = node(Kind::kAttribute, offset, parts_of(std::move(result)), identifier());
      continue;
    }
    const bool is_call = peek().text == "(";
    if (!is_call && peek().text != "[") return result;
    const std::size_t bracket_offset = next().offset;
    const std::size_t offset = is_call ? result.offset : bracket_offset;
    const std::string_view closing = is_call ? ")" : "]";
    std::vector<Expression> parts = parts_of(std::move(result));
    while (peek().text != closing || (!is_call && parts.size() == 1)) {
      const bool follows_keyword = parts.back().kind == Kind::kKeyword;
      parts.push_back(is_call ? argument() : index());
      if (follows_keyword && parts.back().kind != Kind::kKeyword)
        source_.fail_at(parts.back().offset, "this argument follows one that has a name");
      if (!accept(",")) break;
    }
    expect(closing);
    result = node(is_call ? Kind::kCall : Kind::kSubscript, offset, std::move(parts));
  }
}

Expression ExpressionParser::argument() {
  const std::size_t offset = peek().offset;
  if (accept("*")) return node(Kind::kStarred, offset, parts_of(expression()));
  if (peek().kind != Token::Kind::kName || peek(1).text != "=") return expression();
  std::string name(next().text);
  next();
  return node(Kind::kKeyword, offset, parts_of(expression()), std::move(name));
}

Expression ExpressionParser::index() {
  const std::size_t offset = peek().offset;
  if (accept("...")) return node(Kind::kEllipsis, offset, {});
  std::vector<Expression> bounds;
  do {
    const bool is_open =
        peek().text == ":" || (!bounds.empty() && (peek().text == "," || peek().text == "]"));
    bounds.push_back(is_open ? constant(offset, {}) : expression());
  } while (bounds.size() < 3 && accept(":"));
  if (bounds.size() == 1) return std::move(bounds[0]);
  bounds.resize(3);
  return node(Kind::kSlice, offset, std::move(bounds));
}

Expression ExpressionParser::atom() {
  const Token& token = peek();
  if (accept("(") || accept("[") || accept("{")) return bracketed(token);
  if (accept("None")) return constant(token.offset, {});
  if (accept("True") || accept("False")) return constant(token.offset, token.text == "True");
  if (accept(Token::Kind::kLiteral)) {
    if (token.text.ends_with('j')) {
      return node(Kind::kCall, token.offset,
                  parts_of(node(Kind::kName, token.offset, {}, "complex"),
                           constant(token.offset, 0.0), constant(token.offset, token.value)));
    }
    if (!token.value.is<std::string>()) return constant(token.offset, token.value);
    std::string joined = token.value.string();
    while (peek().value.is<std::string>()) joined += next().value.string();
    return constant(token.offset, std::move(joined));
  }
  if (!is_identifier(token.text)) reject("an expression");
  if (peek(1).value.is<std::string>() && peek(1).offset == token.offset + token.text.size())
    source_.fail_at(token.offset, "strings with a prefix are not supported; use format()");
  return node(Kind::kName, token.offset, {}, identifier());
}

Expression ExpressionParser::bracketed(const Token& opening) {
  if (opening.text == "(") {
    if (accept(")")) return node(Kind::kTuple, opening.offset, {});
    Expression inner = expressions();
    expect(")");
    return inner;
  }
  const Kind kind = opening.text == "[" ? Kind::kList : Kind::kDict;
  const std::string_view closing = kind == Kind::kList ? "]" : "}";
  std::vector<Expression> parts;
  while (peek().text != closing) {
    const bool is_first = parts.empty();
    parts.push_back(expression());
    if (kind == Kind::kDict) {
      expect(":");
      parts.push_back(expression());
    }
    if (is_first && accept("for")) {
      Expression result = comprehension(node(kind, opening.offset, std::move(parts)));
      expect(closing);
      return result;
    }
    if (!accept(",")) break;
  }
  expect(closing);
  return node(kind, opening.offset, std::move(parts));
}

Expression ExpressionParser::comprehension(Expression item) {
  const std::size_t offset = item.offset;
  std::vector<Expression> parts = parts_of(std::move(item), targets());
  expect("in");
  parts.push_back(operation(kConditional + 1));
  if (accept("if")) parts.push_back(operation(kConditional + 1));
  return node(Kind::kComprehension, offset, std::move(parts));
}

std::string dotted_name(const Expression& expression) {
  if (expression.kind == Kind::kName) return expression.name;
  if (expression.kind != Kind::kAttribute) return {};
  std::string name = dotted_name(expression.parts[0]);
  if (!name.empty()) name.append(".").append(expression.name);
  return name;
}

Type type_in(const Expression& expression, const SourceFile& source) {
  if (expression.kind == Kind::kConstant && expression.value.is_none()) return {"NoneType"};
  const bool has_arguments = expression.kind == Kind::kSubscript;
  if (expression.kind == Kind::kOperation && expression.name == "|")
    return {"Union", {type_in(expression.parts[0], source), type_in(expression.parts[1], source)}};
  Type type = {canonical_type(dotted_name(has_arguments ? expression.parts[0] : expression))};
  for (std::size_t i = 1; has_arguments && i < expression.parts.size(); ++i) {
    const Expression& part = expression.parts[i];
    if (type.name != "Tuple" || part.kind != Kind::kTuple || !part.parts.empty())
      type.arguments.push_back(type_in(part, source));
  }
  constexpr std::array<std::string_view, 10> kPlain = {
      "Tensor", "int", "float", "bool", "str", "NoneType", "Device", "number", "Any", "complex"};
  std::size_t wanted = 0;
  if (type.name == "Tuple" || type.name == "Union") {
    if (has_arguments) return type;
    wanted = 2;
  } else if (type.name == "List" || type.name == "Optional" || type.name == "Final" ||
             type.name == "Future" || type.name == "Dict") {
    wanted = type.name == "Dict" ? 2 : 1;
  } else if (!type.name.starts_with("__torch__.") &&
             std::ranges::find(kPlain, type.name) == kPlain.end()) {
    source.fail_at(expression.offset, "this is not a type that scripts have");
  }
  if (type.arguments.size() != wanted)
    source.fail_at(expression.offset, text("{} takes {} in brackets", type.name,
                                           wanted == 0   ? "nothing"
                                           : wanted == 1 ? "a type"
                                                         : "types"));
  return type;
}

}  // namespace emmex::torchscript
