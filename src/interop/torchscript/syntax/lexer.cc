#include "interop/torchscript/syntax/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"

namespace emmex::torchscript {
namespace {

using Kind = Token::Kind;

constexpr std::size_t kTabStop = 8;
// The longest come first, so that they match first.
constexpr std::array<std::string_view, 45> kSymbols = {
    "**=", "//=", "<<=", ">>=", "...", "->", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=",
    "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^=", "+",  "-",  "*",  "/",  "%",  "@",  "&",  "|",
    "^",   "~",   "<",   ">",   "=",   "(",  ")",  "[",  "]",  "{",  "}",  ",",  ":",  ".",  ";"};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

class Lexer {
 public:
  explicit Lexer(const SourceFile& source) : source_(source), text_(source.text) {}

  std::vector<Token> all() {
    while (position_ < text_.size()) line();
    if (!brackets_.empty()) source_.fail_at(brackets_.back(), "this bracket is never closed");
    for (std::size_t i = 1; i < indents_.size(); ++i) add(Kind::kDedent, position_);
    add(Kind::kEnd, position_);
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\n';
  }

  void add(Kind kind, std::size_t start, IValue value = {}) {
    tokens_.push_back({kind, text_.substr(start, position_ - start), start, std::move(value)});
  }

  void line() {
    std::size_t width = 0;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; ++position_)
      width += peek() == '\t' ? kTabStop - width % kTabStop : 1;
    const bool is_blank = peek() == '\n' || peek() == '#';
    if (!is_blank && brackets_.empty()) indent_to(width);
    while (peek() != '\n') token();
    if (!is_blank && brackets_.empty()) add(Kind::kNewline, position_);
    position_ = std::min(position_ + 1, text_.size());
  }

  void indent_to(std::size_t width) {
    if (indents_.empty() || width > indents_.back()) {
      if (!indents_.empty()) add(Kind::kIndent, position_);
      indents_.push_back(width);
    }
    for (; indents_.size() > 1 && width < indents_.back(); indents_.pop_back())
      add(Kind::kDedent, position_);
    if (width != indents_.back()) source_.fail_at(position_, "this indent matches no outer one");
  }

  void token() {
    const std::size_t start = position_;
    const char letter = peek();
    if (letter == ' ' || letter == '\t' || letter == '\f') {
      ++position_;
    } else if (letter == '#') {
      while (peek() != '\n') ++position_;
    } else if (text_.substr(start).starts_with("\\\n")) {
      position_ += 2;
    } else if (letter == '"' || letter == '\'') {
      string();
    } else if (is_digit(letter) || (letter == '.' && is_digit(peek(1)))) {
      number();
    } else if (is_word_letter(letter)) {
      while (is_word_letter(peek())) ++position_;
      add(Kind::kName, start);
    } else {
      symbol();
    }
  }

  void symbol() {
    const std::size_t start = position_;
    const auto* const found = std::ranges::find_if(
        kSymbols, [&](std::string_view known) { return text_.substr(start).starts_with(known); });
    if (found == kSymbols.end())
      source_.fail_at(start, "this character has no meaning in a script");
    if (*found == "(" || *found == "[" || *found == "{") brackets_.push_back(start);
    if (*found == ")" || *found == "]" || *found == "}") {
      if (brackets_.empty()) source_.fail_at(start, "this bracket was never opened");
      brackets_.pop_back();
    }
    position_ += found->size();
    add(Kind::kSymbol, start);
  }

  void number() {
    const std::size_t start = position_;
    const bool is_hexadecimal = peek() == '0' && (peek(1) | 0x20) == 'x';
    position_ += is_hexadecimal ? 2 : 0;
    std::string digits;
    for (;; ++position_) {
      const bool is_sign = (peek() == '+' || peek() == '-') && !is_hexadecimal &&
                           (text_[position_ - 1] | 0x20) == 'e';
      if (!is_word_letter(peek()) && peek() != '.' && !is_sign) break;
      if (peek() != '_') digits += peek();
    }
    const bool is_imaginary = digits.ends_with('j');
    if (is_imaginary) digits.pop_back();
    const char* const end = digits.data() + digits.size();
    const bool is_real =
        is_imaginary || (!is_hexadecimal && digits.find_first_of(".eE") != std::string::npos);
    double real = 0;
    std::uint64_t whole = 0;
    const auto [stop, error] =
        is_real ? std::from_chars(digits.data(), end, real)
                : std::from_chars(digits.data(), end, whole, is_hexadecimal ? 16 : 10);
    if (stop != end || digits.empty()) source_.fail_at(start, "this is not a number");
    // The lowest int is written as the negation of 2^63.
    const bool is_negated = !tokens_.empty() && tokens_.back().text == "-";
    if (error != std::errc() || whole > (1ULL << 63) - (is_negated ? 0 : 1))
      source_.fail_at(start, "this number is out of range");
    add(Kind::kLiteral, start, is_real ? IValue(real) : IValue(static_cast<std::int64_t>(whole)));
  }

  void string() {
    const std::size_t start = position_;
    const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    position_ += quote.size();
    std::string bytes;
    while (!text_.substr(position_).starts_with(quote)) {
      if (position_ + 1 >= text_.size() || (peek() == '\n' && quote.size() == 1))
        source_.fail_at(start, "this string is never closed");
      const char letter = text_[position_++];
      bytes += letter == '\\' ? escaped() : std::string(1, letter);
    }
    position_ += quote.size();
    add(Kind::kLiteral, start, std::move(bytes));
  }

  std::string escaped() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const char letter = text_[position_++];
    if (letter == '\n') return "";
    if (const std::size_t found = kLetters.find(letter); found != kLetters.npos)
      return {kMeanings[found]};
    if (letter == 'u' || letter == 'U' || letter == 'N')
      source_.fail_at(position_ - 2, "this escape is not supported; write the character itself");
    if (letter != 'x' && !is_digit(letter)) return {'\\', letter};
    const std::size_t first = position_ - (letter == 'x' ? 0 : 1);
    const char* const end = text_.data() + std::min(first + (letter == 'x' ? 2 : 3), text_.size());
    unsigned char code = 0;
    const auto [stop, error] =
        std::from_chars(text_.data() + first, end, code, letter == 'x' ? 16 : 8);
    if (error != std::errc()) source_.fail_at(position_ - 2, "this escape gives no byte");
    position_ = stop - text_.data();
    return {static_cast<char>(code)};
  }

  const SourceFile& source_;
  std::string_view text_;
  std::size_t position_ = 0;
  std::vector<std::size_t> indents_;
  std::vector<std::size_t> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokens_of(const SourceFile& source) { return Lexer(source).all(); }

bool is_keyword(std::string_view word) {
  constexpr std::array<std::string_view, 33> kKeywords = {
      "False", "None",   "True", "and",   "as",     "assert",   "break", "class", "continue",
      "def",   "del",    "elif", "else",  "except", "finally",  "for",   "from",  "global",
      "if",    "import", "in",   "is",    "lambda", "nonlocal", "not",   "or",    "pass",
      "raise", "return", "try",  "while", "with",   "yield"};
  return std::ranges::binary_search(kKeywords, word);
}

bool is_identifier(std::string_view word) {
  return !word.empty() && !is_digit(word[0]) && std::ranges::all_of(word, is_word_letter) &&
         !is_keyword(word);
}

std::string as_identifier(std::string_view name) {
  std::string word;
  for (const char letter : name) word += is_word_letter(letter) ? letter : '_';
  return is_identifier(word) ? word : "_" + word;
}

}  // namespace emmex::torchscript
