#pragma once

// The symbols, expressions and guards of one compilation.

#include <map>
#include <optional>
#include <set>

#include "base/dim.h"

namespace emmex {

/// A polynomial over the other kinds, which are its atoms. Operands come earlier in the ShapeEnv.
struct Expression {
  enum class Kind { kPolynomial, kSymbol, kQuotient, kMin, kMax, kFunction };
  /// The coefficient of each product of atoms, which ascend.
  using Terms = std::map<std::vector<int>, std::int64_t>;

  Kind kind = Kind::kPolynomial;
  Terms terms{};
  std::vector<int> operands{};
  /// A symbol's position among the sizes, or a function's in the list of them.
  int position = 0;
  std::int64_t hint = 0;
  /// Bounds for all sizes.
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// What a compilation assumed of an expression.
struct Guard {
  enum class Relation { kZero, kNotZero, kNegative, kNotNegative };
  int expression = 0;
  Relation relation = Relation::kZero;
};

/// The values of a ShapeEnv's expressions for certain sizes.
class Sizes {
 public:
  /// The hints.
  Sizes() = default;

  std::int64_t operator()(const Dim& dim) const;
  Shape operator()(const Shape& shape) const;

 private:
  friend ShapeEnv;

  std::vector<std::int64_t> values_;
};

/// One thread fills it. Once it is frozen, many may evaluate it.
class ShapeEnv : public std::enable_shared_from_this<ShapeEnv> {
 public:
  /// 0 and 1 are never symbolic, since they broadcast and empty arrays skip work.
  static constexpr std::int64_t kLeastSymbol = 2;

  /// Stands for that position of the sizes, and for any number from kLeastSymbol on.
  Dim symbol(int position, std::int64_t hint);
  /// Whether any symbol is not pinned.
  bool has_open_symbols();
  /// After this, a question that needs a new guard throws.
  void freeze();

  /// None if they break a guard, or if an expression overflows.
  std::optional<Sizes> evaluate(std::span<const std::int64_t> sizes) const;

  const std::vector<Guard>& guards() const { return guards_; }

  // For exports, which write expressions in another language.
  /// After this, a question throws if its answer would rule sizes out. Its message names the
  /// symbols, by their positions in `names`.
  void keep_open(std::vector<std::string> names) { open_names_ = std::move(names); }
  const Expression& at(int id) const { return expressions_[id]; }
  /// The expression of a Dim, with all that the guards say of its symbols put in.
  int id_of(const Dim& dim);
  Dim dim_of(int id);
  std::string describe(int id) const;

 private:
  friend Dim;
  friend Sizes;
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  friend Dim function_of(const std::string&, const Dims&, const DimFunction&);
  friend bool surely_equal(const Dim& a, const Dim& b);

  using Terms = Expression::Terms;
  using Kind = Expression::Kind;
  /// An operator, such as '+', and its operands.
  using Step = std::array<std::int64_t, 4>;

  static int raw_id(const Dim& dim) { return dim.expression_; }
  std::optional<std::int64_t> value_of(const Expression& expression,
                                       const std::vector<std::int64_t>& values) const;
  int intern(Expression expression);
  void bound(Expression& expression) const;
  int resolved(int id);
  int rebuilt(int id);
  bool contains(int id, int atom) const;
  bool is_constant(int id) const { return at(id).low == at(id).high; }

  Terms terms_of(int id) const;
  template <class Compute>
  int remembered(const Step& step, Compute compute);
  int constant(std::int64_t number);
  int polynomial(Terms terms);
  int sum(int a, int b, std::int64_t factor_of_b);
  int product(int a, int b);
  int quotient(int a, int b);
  int extreme(Kind kind, int a, int b);
  int function(int position, std::vector<int> operands);

  int unsigned_difference(int a, int b);
  void require_open(int id, Guard::Relation relation) const;
  void add_guard(int id, Guard::Relation relation);
  void solve(int zero);
  bool decide_equal(int a, int b);
  bool decide_less(int a, int b);

  std::vector<Expression> expressions_;
  std::vector<std::int64_t> hints_;
  std::map<std::vector<std::int64_t>, int> interned_;
  // Passes repeat the same few sums and products for every node.
  std::map<Step, int> steps_;
  std::vector<std::pair<std::string, DimFunction>> functions_;
  std::vector<Guard> guards_;
  std::set<std::pair<int, Guard::Relation>> assumed_;
  // The atoms that an equality has solved for, and what each expression is with those put in.
  std::map<int, int> solved_;
  std::vector<int> resolved_;
  std::vector<std::string> open_names_;
  bool is_frozen_ = false;
};

/// While it lives, this thread's guards are checks: where one fails, the code would throw, or reach
/// the same result in another way. An export may leave those out.
class CheckingShapes {
 public:
  CheckingShapes();
  CheckingShapes(const CheckingShapes&) = delete;
  CheckingShapes& operator=(const CheckingShapes&) = delete;
  ~CheckingShapes();

 private:
  bool was_checking_;
};

}  // namespace emmex
