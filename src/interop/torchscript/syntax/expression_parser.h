#pragma once

// Parses TorchScript expressions and type annotations.

#include "interop/torchscript/syntax/lexer.h"
#include "interop/torchscript/syntax/tree.h"

namespace emmex::torchscript {

/// Walks through a source's tokens, and reads expressions with their names unresolved.
class ExpressionParser {
 public:
  explicit ExpressionParser(const SourceFile& source)
      : source_(source), tokens_(tokens_of(source)) {}

  const SourceFile& source() const { return source_; }
  const Token& peek(std::size_t ahead = 0) const;
  const Token& next();
  /// Takes the next token if it is that symbol or word.
  bool accept(std::string_view wanted);
  bool accept(Token::Kind kind);
  void expect(std::string_view wanted);
  std::string identifier();
  /// Throws for the next token.
  [[noreturn]] void reject(std::string_view wanted) const;

  Expression expression();
  /// Several between commas make a tuple.
  Expression expressions();
  /// Like expressions(), for what follows `for`, which ends before `in`.
  Expression targets();
  Type type();

  Expression node(Expression::Kind kind, std::size_t offset, std::vector<Expression> parts,
                  std::string name = {}) const;

 private:
  Expression tuple_or_one(int precedence);
  Expression operation(int precedence);
  Expression prefixed(int precedence);
  Expression suffixed();
  Expression atom();
  Expression bracketed(const Token& opening);
  Expression comprehension(Expression item);
  Expression argument();
  Expression index();
  const Infix* next_infix() const;
  bool ends_list() const;

  const SourceFile& source_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
};

/// The name with its dots, or nothing if the expression is more than that.
std::string dotted_name(const Expression& expression);
/// What an unresolved expression means as an annotation.
Type type_in(const Expression& expression, const SourceFile& source);

}  // namespace emmex::torchscript
