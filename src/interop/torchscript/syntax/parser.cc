#include "interop/torchscript/syntax/parser.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/nesting.h"
#include "interop/torchscript/syntax/expression_parser.h"
#include "interop/torchscript/syntax/names.h"

namespace emmex::torchscript {
namespace {

using Kind = Statement::Kind;

class Parser {
 public:
  Parser(const Library& library, const SourceFile& source) : library_(library), in_(source) {}

  bool at_end() { return in_.accept(Token::Kind::kEnd); }
  bool at_class() { return in_.accept("class"); }

  // Archives from before PyTorch 1.5 start each file with lines that nothing needs.
  bool skips_preamble() {
    if (!in_.accept("import") && !in_.accept("op_version_set")) return false;
    while (!in_.peek().text.empty()) in_.next();
    end_line();
    return true;
  }

  // Adds the source location to an error about the nesting limit.
  template <class Read>
  auto placed(const Read& read) {
    try {
      return read();
    } catch (const ScriptError&) {
      throw;
    } catch (const Error& error) {
      in_.source().fail_at(in_.peek().offset, error.what());
    }
  }

  Function function(bool is_method) {
    in_.expect("def");
    Function result = {.is_method = is_method,
                       .offset = in_.peek().offset,
                       .source = &in_.source(),
                       .library = &library_};
    result.name = in_.identifier();
    in_.expect("(");
    for (std::set<std::string_view> names; in_.peek().text != ")";) {
      if (!names.insert(in_.peek().text).second)
        fail_at(in_.peek().offset, "there is already an argument of this name");
      result.parameters.push_back(parameter());
      if (!in_.accept(",")) break;
    }
    if (is_method && result.parameters.empty()) in_.reject("'self'");
    in_.expect(")");
    if (in_.accept("->")) result.result = in_.type();
    result.body = block();
    resolve_names(result);
    return result;
  }

  Class declared_class(const std::string& prefix) {
    Class result = {
        .name = prefix + "." + in_.identifier(), .source = &in_.source(), .library = &library_};
    if (in_.accept("(")) {
      result.base = in_.peek().text;
      result.kind = kind_with_base();
      in_.expect(")");
    }
    if (result.kind == Class::Kind::kEnum) result.fields = {{"name", {"str"}}, {"value", {"Any"}}};
    in_.expect(":");
    if (!in_.accept(Token::Kind::kNewline) || !in_.accept(Token::Kind::kIndent))
      in_.reject("an indented block");
    while (!in_.accept(Token::Kind::kDedent)) {
      if (in_.peek().text == "def") {
        result.methods.push_back(function(/*is_method=*/true));
      } else {
        add_declaration(result, simple_statement());
        end_line();
      }
    }
    return result;
  }

 private:
  [[noreturn]] void fail_at(std::size_t offset, std::string_view message) const {
    in_.source().fail_at(offset, message);
  }

  Class::Kind kind_with_base() {
    if (in_.accept("Module")) return Class::Kind::kModule;
    if (in_.accept("NamedTuple")) return Class::Kind::kNamedTuple;
    if (in_.accept("Enum")) return Class::Kind::kEnum;
    if (in_.accept("Interface") || in_.accept("ModuleInterface")) return Class::Kind::kInterface;
    in_.reject("Module, NamedTuple, Enum or an interface, the only bases that are supported");
  }

  Parameter parameter() {
    Parameter result = {in_.identifier()};
    if (in_.accept(":")) result.type = in_.type();
    if (in_.accept("=")) result.fallback = in_.expression();
    return result;
  }

  std::vector<std::string> names_in(const Expression& list) const {
    std::vector<std::string> names;
    for (const Expression& item : list.parts) {
      if (!item.value.is<std::string>()) fail_at(item.offset, "expected a string");
      names.push_back(item.value.string());
    }
    return names;
  }

  void add_declaration(Class& declared, Statement line) {
    if (line.kind == Kind::kPass) return;
    if (line.kind != Kind::kAssign) fail_at(line.offset, "expected a declaration or a method");
    const Expression& target = line.parts[0];
    Field field = {target.name, line.type.value_or(Type())};
    if (declared.kind == Class::Kind::kEnum) {
      if (target.kind != Expression::Kind::kName)
        fail_at(line.offset, "an enum's member needs a name");
      if (line.parts.back().kind != Expression::Kind::kConstant)
        fail_at(line.offset, "an enum's member needs a number or a string");
      field.value = std::move(line.parts.back());
      return declared.constants.push_back(std::move(field));
    }
    if (target.kind == Expression::Kind::kSubscript && !line.type &&
        target.parts[0].name == "__annotations__" && target.parts[1].value.is<std::string>()) {
      field = {target.parts[1].value.string(), type_in(line.parts[1], in_.source())};
    } else if (target.name == "__parameters__" || target.name == "__buffers__") {
      (target.name == "__buffers__" ? declared.buffers : declared.parameters) =
          names_in(line.parts.back());
      return;
    } else if (target.name == "__forward_hooks__" || target.name == "__forward_pre_hooks__") {
      declared.hooks[target.name] = names_in(line.parts.back());
      return;
    } else if (target.name == "__annotations__") {
      return;
    } else if (!line.type || target.kind != Expression::Kind::kName) {
      fail_at(line.offset, "this kind of declaration is not supported");
    } else if (line.parts.size() > 1) {
      field.value = std::move(line.parts[1]);
      resolve_names(*field.value, library_, in_.source());
    }
    const bool is_constant = field.type.name == "Final";
    if (is_constant && !field.value) fail_at(line.offset, "a constant needs a value");
    (is_constant ? declared.constants : declared.fields).push_back(std::move(field));
  }

  void end_line() {
    if (!in_.accept(Token::Kind::kNewline)) in_.reject("the end of the line");
  }

  Block block() {
    const Nesting nesting("the code is");
    in_.expect(":");
    Block statements;
    if (!in_.accept(Token::Kind::kNewline)) {
      add_line(statements);
      return statements;
    }
    if (!in_.accept(Token::Kind::kIndent)) in_.reject("an indented block");
    while (!in_.accept(Token::Kind::kDedent)) add_statement(statements);
    return statements;
  }

  void add_statement(Block& statements) {
    Statement result = {.offset = in_.peek().offset};
    if (in_.accept("if")) return statements.push_back(branch(result.offset));
    if (library_.version > 0 && in_.accept("def"))
      return statements.push_back(forked(result.offset));
    if (in_.accept("while")) {
      result.kind = Kind::kWhile;
      result.parts.push_back(in_.expression());
    } else if (in_.accept("for")) {
      result.kind = Kind::kFor;
      result.parts.push_back(in_.targets());
      in_.expect("in");
      result.parts.push_back(in_.expressions());
    } else if (in_.accept("with")) {
      result.kind = Kind::kWith;
      result.parts.push_back(in_.expression());
      if (in_.accept("as")) result.parts.push_back(in_.expression());
    } else {
      return add_line(statements);
    }
    const int loops = result.kind == Kind::kWith ? 0 : 1;
    loop_depth_ += loops;
    result.body = block();
    loop_depth_ -= loops;
    statements.push_back(std::move(result));
  }

  Statement forked(std::size_t offset) {
    Statement result = {Kind::kForked, offset};
    result.parts.push_back(in_.node(Expression::Kind::kName, offset, {}, in_.identifier()));
    in_.expect("(");
    in_.expect(")");
    result.body = block();
    return result;
  }

  Statement branch(std::size_t offset) {
    const Nesting nesting("the code is");
    Statement result = {Kind::kIf, offset};
    result.parts.push_back(in_.expression());
    result.body = block();
    const std::size_t next_offset = in_.peek().offset;
    if (in_.accept("elif")) {
      result.otherwise.push_back(branch(next_offset));
    } else if (in_.accept("else")) {
      result.otherwise = block();
    }
    return result;
  }

  void add_line(Block& statements) {
    do {
      statements.push_back(simple_statement());
    } while (in_.accept(";") && in_.peek().kind != Token::Kind::kNewline);
    end_line();
  }

  Statement simple_statement() {
    const Token& first = in_.peek();
    Statement result = {Kind::kPass, first.offset};
    if (in_.accept("break") || in_.accept("continue")) {
      if (loop_depth_ == 0) fail_at(first.offset, text("'{}' is outside a loop", first.text));
      result.kind = first.text == "break" ? Kind::kBreak : Kind::kContinue;
    } else if (in_.accept("return")) {
      result.kind = Kind::kReturn;
      const bool is_bare = in_.peek().kind == Token::Kind::kNewline || in_.peek().text == ";";
      result.parts.push_back(is_bare ? Expression() : in_.expressions());
    } else if (in_.accept("assert")) {
      result.kind = Kind::kAssert;
      result.parts.push_back(in_.expression());
      if (in_.accept(",")) result.parts.push_back(in_.expression());
    } else if (in_.accept("raise")) {
      result.kind = Kind::kRaise;
      result.parts.push_back({.value = in_.identifier()});
      if (in_.accept("(") && !in_.accept(")")) {
        result.parts.push_back(in_.expression());
        in_.expect(")");
      }
    } else if (in_.accept("del")) {
      result.kind = Kind::kDelete;
      result.parts.push_back(in_.expression());
    } else if (!in_.accept("pass")) {
      return assignment_or_expression();
    }
    return result;
  }

  Statement assignment_or_expression() {
    Statement result = {Kind::kExpression, in_.peek().offset};
    result.parts.push_back(in_.expressions());
    const Token& token = in_.peek();
    if (token.kind == Token::Kind::kSymbol && token.text.size() > 1 && token.text.ends_with('=')) {
      in_.next();
      result.parts.push_back(in_.expressions());
      Expression operation =
          in_.node(Expression::Kind::kOperation, token.offset, std::exchange(result.parts, {}),
                   std::string(token.text.substr(0, token.text.size() - 1)));
      if (find_infix(operation.name) == nullptr) fail_at(token.offset, "this is no assignment");
      result.kind = Kind::kAugment;
      result.parts.push_back(std::move(operation));
      return result;
    }
    if (in_.accept(":")) result.type = in_.type();
    while (in_.accept("=")) result.parts.push_back(in_.expressions());
    if (result.type || result.parts.size() > 1) result.kind = Kind::kAssign;
    return result;
  }

  const Library& library_;
  ExpressionParser in_;
  int loop_depth_ = 0;
};

}  // namespace

void parse_file(Library& library, SourceFile source, const std::string& prefix) {
  Parser parser(library, library.sources.emplace_back(std::move(source)));
  while (!parser.at_end()) {
    if (parser.skips_preamble()) continue;
    if (parser.at_class()) {
      Class declared = parser.placed([&] { return parser.declared_class(prefix); });
      const std::string name = declared.name;
      library.classes.try_emplace(name, std::move(declared));
    } else {
      Function function = parser.placed([&] { return parser.function(/*is_method=*/false); });
      const std::string name = prefix + "." + function.name;
      library.functions.try_emplace(name, std::move(function));
    }
  }
}

std::vector<FunctionPointer> parse_methods(std::string_view source) {
  const auto library = std::make_shared<Library>();
  Parser parser(*library, library->sources.emplace_back(source_of("", source)));
  std::vector<FunctionPointer> methods;
  while (!parser.at_end()) {
    Function method = parser.placed([&] { return parser.function(/*is_method=*/true); });
    const Function head = {.name = method.name, .offset = method.offset};
    const auto [place, is_new] = library->functions.try_emplace(head.name, std::move(method));
    if (!is_new) library->sources[0].fail_at(head.offset, "there is already a method of this name");
    methods.push_back(library->share(place->second));
  }
  return methods;
}

Type parse_type(std::string_view source) {
  const SourceFile whole = source_of("", source);
  ExpressionParser parser(whole);
  Type type = parser.type();
  if (!parser.accept(Token::Kind::kNewline) || !parser.accept(Token::Kind::kEnd))
    parser.reject("the end of the type");
  return type;
}

}  // namespace emmex::torchscript
