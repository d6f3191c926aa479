#include "base/shape_env.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/collections.h"
#include "base/error.h"

namespace emmex {
namespace {

using Relation = Guard::Relation;

// No expression may pass this, which is a Shape's limit too. So the bounds can stop there.
constexpr std::int64_t kLargest = std::int64_t{1} << 56;
constexpr int kUnresolved = -1;

thread_local bool is_checking_shapes = false;

std::int64_t saturated(__int128 number) {
  return static_cast<std::int64_t>(std::clamp<__int128>(number, -kLargest, kLargest));
}

bool holds(Relation relation, std::int64_t value) {
  switch (relation) {
    case Relation::kZero:
      return value == 0;
    case Relation::kNotZero:
      return value != 0;
    case Relation::kNegative:
      return value < 0;
    default:
      return value >= 0;
  }
}

std::optional<std::int64_t> polynomial_value(const Expression::Terms& terms,
                                             const std::vector<std::int64_t>& values) {
  std::int64_t total = 0;
  for (const auto& [atoms, coefficient] : terms) {
    std::int64_t term = coefficient;
    for (const int atom : atoms) {
      if (__builtin_mul_overflow(term, values[atom], &term)) return std::nullopt;
    }
    if (__builtin_add_overflow(total, term, &total)) return std::nullopt;
  }
  return total;
}

}  // namespace

CheckingShapes::CheckingShapes() : was_checking_(std::exchange(is_checking_shapes, true)) {}
CheckingShapes::~CheckingShapes() { is_checking_shapes = was_checking_; }

std::int64_t Sizes::operator()(const Dim& dim) const {
  return dim.env() == nullptr || values_.empty() ? dim.hint() : values_.at(ShapeEnv::raw_id(dim));
}

Shape Sizes::operator()(const Shape& shape) const {
  if (shape.symbols_ == nullptr) return shape;
  Shape result;
  result.dimensions_ = shape.dimensions_;
  for (int axis = 0; const Dim& dim : *shape.symbols_) {
    if (dim.env() != nullptr) result[axis] = (*this)(dim);
    ++axis;
  }
  return result;
}

Dim ShapeEnv::symbol(int position, std::int64_t hint) {
  expect(hint >= kLeastSymbol && hint <= kLargest, "a symbol's hint is in its range");
  return dim_of(intern({.kind = Kind::kSymbol, .position = position, .hint = hint}));
}

bool ShapeEnv::has_open_symbols() {
  for (int id = 0; id < std::ssize(expressions_); ++id) {
    if (at(id).kind == Kind::kSymbol && !is_constant(resolved(id))) return true;
  }
  return false;
}

void ShapeEnv::freeze() {
  for (int id = 0; id < std::ssize(expressions_); ++id) resolved(id);
  is_frozen_ = true;
}

std::optional<std::int64_t> ShapeEnv::value_of(const Expression& expression,
                                               const std::vector<std::int64_t>& values) const {
  if (expression.kind == Kind::kPolynomial) return polynomial_value(expression.terms, values);
  if (expression.kind == Kind::kFunction) {
    return functions_[expression.position].second(
        map_to_vector(expression.operands, [&](int operand) { return values[operand]; }));
  }
  const std::int64_t a = values[expression.operands[0]];
  const std::int64_t b = values[expression.operands[1]];
  if (expression.kind == Kind::kQuotient) return b == 0 ? std::nullopt : std::optional(a / b);
  return expression.kind == Kind::kMin ? std::min(a, b) : std::max(a, b);
}

std::optional<Sizes> ShapeEnv::evaluate(std::span<const std::int64_t> sizes) const {
  Sizes result;
  std::vector<std::int64_t>& values = result.values_;
  values.reserve(expressions_.size());
  for (const Expression& expression : expressions_) {
    const std::optional<std::int64_t> value = expression.kind == Kind::kSymbol
                                                  ? sizes[expression.position]
                                                  : value_of(expression, values);
    if (!value || *value < expression.low || *value > expression.high) return std::nullopt;
    values.push_back(*value);
  }
  for (const Guard& guard : guards_) {
    if (!holds(guard.relation, values[guard.expression])) return std::nullopt;
  }
  return result;
}

int ShapeEnv::id_of(const Dim& dim) {
  if (dim.env_ == nullptr) return constant(dim.hint_);
  expect(dim.env_.get() == this, "dimensions of one compilation meet");
  return resolved(dim.expression_);
}

Dim ShapeEnv::dim_of(int id) {
  Dim dim = at(id).hint;
  if (is_constant(id)) return dim;
  dim.env_ = shared_from_this();
  dim.expression_ = id;
  return dim;
}

std::string ShapeEnv::describe(int id) const {
  const Expression& expression = at(id);
  const auto word = [&](int operand) { return describe(operand); };
  if (expression.kind == Kind::kSymbol) return text("s{}", expression.position);
  if (expression.kind == Kind::kPolynomial) {
    if (expression.terms.empty()) return "0";
    return join_text(expression.terms | std::views::reverse, "+", [&](const auto& term) {
      const auto& [atoms, coefficient] = term;
      if (atoms.empty()) return text("{}", coefficient);
      return (coefficient == 1 ? "" : text("{}*", coefficient)) + join_text(atoms, "*", word);
    });
  }
  // By number, since nested operands could make the text exponentially long.
  return text("e{}", id);
}

int ShapeEnv::intern(Expression expression) {
  std::vector<std::int64_t> key = {static_cast<int>(expression.kind), expression.position};
  key.insert(key.end(), expression.operands.begin(), expression.operands.end());
  for (const auto& [atoms, coefficient] : expression.terms) {
    key.insert(key.end(), {coefficient, std::ssize(atoms)});
    key.insert(key.end(), atoms.begin(), atoms.end());
  }
  if (const auto found = interned_.find(key); found != interned_.end())
    return resolved(found->second);
  expect(!is_frozen_, "a symbolic shape is not used after its compilation");
  if (expression.kind != Kind::kSymbol) {
    const std::optional<std::int64_t> hint = value_of(expression, hints_);
    if (!hint || *hint != saturated(*hint)) throw std::overflow_error("a dimension is too large");
    expression.hint = *hint;
  }
  bound(expression);
  const int id = static_cast<int>(expressions_.size());
  hints_.push_back(expression.hint);
  expressions_.push_back(std::move(expression));
  resolved_.push_back(id);
  interned_.emplace(std::move(key), id);
  return id;
}

// Interval arithmetic. evaluate() checks the bounds, so they hold even where they saturate.
void ShapeEnv::bound(Expression& expression) const {
  auto& [kind, terms, operands, position, hint, low, high] = expression;
  std::tie(low, high) = std::pair(kind == Kind::kSymbol ? kLeastSymbol : -kLargest, kLargest);
  if (kind == Kind::kPolynomial) {
    __int128 least = 0;
    __int128 most = 0;
    for (const auto& [atoms, coefficient] : terms) {
      std::array<__int128, 2> range = {coefficient, coefficient};
      for (const int atom : atoms) {
        const auto [from, to] = std::minmax({range[0] * at(atom).low, range[0] * at(atom).high,
                                             range[1] * at(atom).low, range[1] * at(atom).high});
        range = {std::max<__int128>(from, INT64_MIN), std::min<__int128>(to, INT64_MAX)};
      }
      least += range[0];
      most += range[1];
    }
    std::tie(low, high) = std::pair(saturated(least), saturated(most));
  } else if (kind == Kind::kMin || kind == Kind::kMax) {
    const auto pick = [&](std::int64_t a, std::int64_t b) {
      return expression.kind == Kind::kMin ? std::min(a, b) : std::max(a, b);
    };
    low = pick(at(operands[0]).low, at(operands[1]).low);
    high = pick(at(operands[0]).high, at(operands[1]).high);
  } else if (kind == Kind::kQuotient && at(operands[1]).low > 0) {
    const Expression& a = at(operands[0]);
    const Expression& b = at(operands[1]);
    low = std::min(a.low / b.low, a.low / b.high);
    high = std::max(a.high / b.low, a.high / b.high);
  }
}

int ShapeEnv::resolved(int id) {
  if (resolved_[id] != kUnresolved) return resolved_[id];
  resolved_[id] = id;  // What rebuilds to itself finds this.
  const auto solution = solved_.find(id);
  const int result = solution != solved_.end() ? resolved(solution->second) : rebuilt(id);
  return resolved_[id] = result;
}

int ShapeEnv::rebuilt(int id) {
  const Expression old = at(id);
  if (old.kind == Kind::kSymbol) return id;
  if (old.kind == Kind::kPolynomial) {
    const auto is_changed = [&](int atom) { return resolved(atom) != atom; };
    if (std::ranges::none_of(old.terms | std::views::keys | std::views::join, is_changed))
      return id;
    int total = constant(0);
    for (const auto& [atoms, coefficient] : old.terms) {
      int term = constant(1);
      for (const int atom : atoms) term = product(term, resolved(atom));
      total = sum(total, term, coefficient);
    }
    return total;
  }
  const std::vector<int> operands = map_to_vector(old.operands, [&](int x) { return resolved(x); });
  if (operands == old.operands) return id;
  if (old.kind == Kind::kFunction) return function(old.position, operands);
  return old.kind == Kind::kQuotient ? quotient(operands[0], operands[1])
                                     : extreme(old.kind, operands[0], operands[1]);
}

bool ShapeEnv::contains(int id, int atom) const {
  std::set<int> waiting = {id};
  while (!waiting.empty() && *waiting.rbegin() > atom) {
    const Expression& next = at(waiting.extract(*waiting.rbegin()).value());
    waiting.insert(next.operands.begin(), next.operands.end());
    for (const auto& [atoms, coefficient] : next.terms) waiting.insert(atoms.begin(), atoms.end());
  }
  return waiting.contains(atom);
}

ShapeEnv::Terms ShapeEnv::terms_of(int id) const {
  if (at(id).kind == Kind::kPolynomial) return at(id).terms;
  return is_constant(id) ? Terms{{{}, at(id).hint}} : Terms{{{id}, 1}};
}

int ShapeEnv::polynomial(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.size() == 1 && terms.begin()->first.size() == 1 && terms.begin()->second == 1)
    return terms.begin()->first[0];
  return intern({.terms = std::move(terms)});
}

template <class Compute>
int ShapeEnv::remembered(const Step& step, Compute compute) {
  if (const auto found = steps_.find(step); found != steps_.end()) return found->second;
  const int id = compute();
  if (!is_frozen_) steps_.emplace(step, id);
  return id;
}

int ShapeEnv::constant(std::int64_t number) {
  return remembered({'=', number}, [&] { return polynomial({{{}, number}}); });
}

int ShapeEnv::sum(int a, int b, std::int64_t factor_of_b) {
  return remembered({'+', a, b, factor_of_b}, [&] {
    Terms terms = terms_of(a);
    for (const auto& [atoms, coefficient] : terms_of(b)) {
      const __int128 total = terms[atoms] + (static_cast<__int128>(coefficient) * factor_of_b);
      if (total != saturated(total)) throw std::overflow_error("a dimension is too large");
      terms[atoms] = static_cast<std::int64_t>(total);
    }
    return polynomial(std::move(terms));
  });
}

int ShapeEnv::product(int a, int b) {
  return remembered({'*', a, b}, [&] {
    // Multiplying out is exponential in the number of sums.
    constexpr std::size_t kMostTerms = 1024;
    const Terms left = terms_of(a);
    const Terms right = terms_of(b);
    if (left.size() * right.size() > kMostTerms) throw std::overflow_error("too many terms");
    Terms terms;
    for (const auto& [first, factor] : left) {
      for (const auto& [second, coefficient] : right) {
        std::vector<int> atoms;
        std::ranges::merge(first, second, std::back_inserter(atoms));
        const __int128 total = terms[atoms] + (static_cast<__int128>(coefficient) * factor);
        if (total != saturated(total)) throw std::overflow_error("a dimension is too large");
        terms[atoms] = static_cast<std::int64_t>(total);
      }
    }
    return polynomial(std::move(terms));
  });
}

// Long division by the leading term finds an exact quotient, such as a reshape's open dimension.
int ShapeEnv::quotient(int a, int b) {
  if (is_constant(a) && is_constant(b)) return constant(at(a).hint / at(b).hint);
  const auto leading = [&](int id) {
    const Terms terms = terms_of(id);
    return *std::ranges::max_element(terms, {}, [](const auto& term) {
      return std::pair(term.first.size(), std::vector(term.first.rbegin(), term.first.rend()));
    });
  };
  const auto [divisor, unit] = leading(b);
  int exact = constant(0);
  for (int rest = a; !terms_of(rest).empty();) {
    const auto [atoms, coefficient] = leading(rest);
    if (coefficient % unit != 0 || !std::ranges::includes(atoms, divisor))
      return intern({.kind = Kind::kQuotient, .operands = {a, b}});
    std::vector<int> others;
    std::ranges::set_difference(atoms, divisor, std::back_inserter(others));
    const int term = polynomial({{others, coefficient / unit}});
    exact = sum(exact, term, 1);
    rest = sum(rest, product(term, b), -1);
  }
  return exact;
}

int ShapeEnv::extreme(Kind kind, int a, int b) {
  const int difference = sum(a, b, -1);
  if (at(difference).low >= 0) return kind == Kind::kMin ? b : a;
  if (at(difference).high <= 0) return kind == Kind::kMin ? a : b;
  // As in min(min(x, y), y).
  for (const auto& [outer, other] : {std::pair(a, b), std::pair(b, a)}) {
    const Kind inner = at(outer).kind;
    if ((inner == Kind::kMin || inner == Kind::kMax) &&
        std::ranges::count(at(outer).operands, other) > 0)
      return inner == kind ? outer : other;
  }
  return intern({.kind = kind, .operands = {std::min(a, b), std::max(a, b)}});
}

int ShapeEnv::function(int position, std::vector<int> operands) {
  const bool is_known = std::ranges::all_of(operands, [&](int id) { return is_constant(id); });
  Expression call = {
      .kind = Kind::kFunction, .operands = std::move(operands), .position = position};
  return is_known ? constant(value_of(call, hints_).value_or(0)) : intern(std::move(call));
}

// a - b or b - a, without a common factor: one spelling for each equality.
int ShapeEnv::unsigned_difference(int a, int b) {
  Terms terms = terms_of(sum(a, b, -1));
  for (const int atom : terms.size() > 1 ? terms.begin()->first : std::vector<int>()) {
    const auto has_atom = [&](const auto& term) {
      return std::ranges::count(term.first, atom) > 0;
    };
    if (at(atom).low > 0 && std::ranges::all_of(terms, has_atom))
      terms = terms_of(quotient(polynomial(terms), atom));
  }
  std::int64_t factor = 0;
  for (const auto& [atoms, coefficient] : terms) factor = std::gcd(factor, coefficient);
  if (!terms.empty() && terms.rbegin()->second < 0) factor = -factor;
  for (auto& [atoms, coefficient] : terms) coefficient /= factor;
  return polynomial(std::move(terms));
}

// An export may assume what only an error would contradict, the ordinary way rather than that for
// one special size, and that two open dimensions agree.
void ShapeEnv::require_open(int id, Relation relation) const {
  const Terms terms = terms_of(id);
  const auto has_side = [&](bool is_positive) {
    return std::ranges::any_of(terms, [&](const auto& term) {
      return !term.first.empty() && (term.second > 0) == is_positive;
    });
  };
  if (relation == Relation::kZero ? has_side(true) && has_side(false)
                                  : relation == Relation::kNotZero || is_checking_shapes)
    return;
  std::vector<std::string> names;
  for (int atom = 0; atom <= id; ++atom) {
    if (at(atom).kind == Kind::kSymbol && contains(id, atom))
      names.push_back(open_names_[at(atom).position]);
  }
  fail(ErrorKind::kNotImplemented, "it needs {} to be fixed",
       join_text(names, " and ", std::identity()));
}

void ShapeEnv::add_guard(int id, Relation relation) {
  expect(!is_frozen_, "a symbolic shape is not read after its compilation");
  if (!open_names_.empty()) require_open(id, relation);
  if (assumed_.emplace(id, relation).second) guards_.push_back({id, relation});
}

// Puts what an equality says of one atom into all expressions, so that later ones hold for all
// sizes. An atom that is no symbol becomes only a number, which keeps the solutions free of cycles.
void ShapeEnv::solve(int zero) {
  const Terms terms = terms_of(zero);
  for (const auto& [atoms, coefficient] : terms | std::views::reverse) {
    if (atoms.size() != 1 || std::abs(coefficient) != 1) continue;
    const int solution = sum(atoms[0], zero, -coefficient);
    if (at(atoms[0]).kind == Kind::kSymbol ? contains(solution, atoms[0]) : !is_constant(solution))
      continue;
    solved_[atoms[0]] = solution;
    std::ranges::fill(resolved_, kUnresolved);
    steps_.clear();
    return;
  }
}

bool ShapeEnv::decide_equal(int a, int b) {
  const int difference = unsigned_difference(a, b);
  if (is_constant(difference) || at(difference).low > 0 || at(difference).high < 0)
    return at(difference).hint == 0;
  const bool is_equal = at(difference).hint == 0;
  add_guard(difference, is_equal ? Relation::kZero : Relation::kNotZero);
  if (is_equal) solve(difference);
  return is_equal;
}

bool ShapeEnv::decide_less(int a, int b) {
  const int difference = sum(a, b, -1);
  const bool is_less = at(difference).hint < 0;
  if (at(difference).low < 0 && at(difference).high >= 0)
    add_guard(difference, is_less ? Relation::kNegative : Relation::kNotNegative);
  return is_less;
}

}  // namespace emmex
