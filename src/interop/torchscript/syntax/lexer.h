#pragma once

// Splits TorchScript source into tokens.

#include <vector>

#include "interop/torchscript/ivalue.h"
#include "interop/torchscript/syntax/source.h"

namespace emmex::torchscript {

struct Token {
  enum class Kind { kName, kLiteral, kSymbol, kNewline, kIndent, kDedent, kEnd };

  Kind kind = Kind::kEnd;
  /// Within the source.
  std::string_view text;
  std::size_t offset = 0;
  /// A literal's number or string.
  IValue value{};
};

/// As Python splits it, but all lines may share an indent, as they do within a C++ raw string.
std::vector<Token> tokens_of(const SourceFile& source);

bool is_keyword(std::string_view word);
/// Whether a script can use it as a name.
bool is_identifier(std::string_view word);
/// The nearest identifier: a name with underscores for what can't be in one.
std::string as_identifier(std::string_view name);

}  // namespace emmex::torchscript
