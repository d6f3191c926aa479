#include "base/dim.h"

#include <algorithm>
#include <stdexcept>

#include "base/collections.h"
#include "base/error.h"
#include "base/shape_env.h"

namespace emmex {
namespace {

// Where an expression would overflow, the operands are pinned and are plain numbers.
template <class Symbolic, class Plain>
auto combined(const Dim& a, const Dim& b, Symbolic symbolic, Plain plain) {
  using Result = decltype(plain(0, 0));
  if (!a.is_symbolic() && !b.is_symbolic()) return plain(a.hint(), b.hint());
  ShapeEnv* const env = a.env() != nullptr ? a.env() : b.env();
  try {
    return Result(symbolic(*env, env->id_of(a), env->id_of(b)));
  } catch (const std::overflow_error&) {
    return plain(a.pinned(), b.pinned());
  }
}

// A number that no expression reaches, such as the end of a slice that has none.
bool is_beyond_all(const Dim& dim) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 56;
  return dim.hint() > kLargest || dim.hint() < -kLargest;
}

Dim wrapped(std::uint64_t number) { return static_cast<std::int64_t>(number); }

}  // namespace

bool Dim::is_open() const { return !env_->is_constant(env_->id_of(*this)); }

std::int64_t Dim::pin() const {
  if (is_open()) env_->decide_equal(env_->id_of(*this), env_->constant(hint_));
  return hint_;
}

Dim operator+(const Dim& a, const Dim& b) {
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.dim_of(env.sum(x, y, 1)); },
      [](std::uint64_t x, std::uint64_t y) { return wrapped(x + y); });
}

Dim operator-(const Dim& a, const Dim& b) {
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.dim_of(env.sum(x, y, -1)); },
      [](std::uint64_t x, std::uint64_t y) { return wrapped(x - y); });
}

Dim operator*(const Dim& a, const Dim& b) {
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.dim_of(env.product(x, y)); },
      [](std::uint64_t x, std::uint64_t y) { return wrapped(x * y); });
}

Dim operator/(const Dim& a, const Dim& b) {
  expect(b.hint_ != 0, "no dimension is divided by 0");
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.dim_of(env.quotient(x, y)); },
      [](std::int64_t x, std::int64_t y) { return y == -1 ? -Dim(x) : Dim(x / y); });
}

bool Dim::decide_equal(const Dim& a, const Dim& b) {
  if (is_beyond_all(a) || is_beyond_all(b)) return false;
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.decide_equal(x, y); }, std::equal_to());
}

bool Dim::decide_less(const Dim& a, const Dim& b) {
  if (is_beyond_all(a) || is_beyond_all(b)) return a.hint_ < b.hint_;
  return combined(
      a, b, [](ShapeEnv& env, int x, int y) { return env.decide_less(x, y); }, std::less());
}

Dim min(const Dim& a, const Dim& b) {
  if (is_beyond_all(a) || is_beyond_all(b)) return a < b ? a : b;
  return combined(
      a, b,
      [](ShapeEnv& env, int x, int y) {
        return env.dim_of(env.extreme(Expression::Kind::kMin, x, y));
      },
      [](std::int64_t x, std::int64_t y) { return Dim(std::min(x, y)); });
}

Dim max(const Dim& a, const Dim& b) {
  if (is_beyond_all(a) || is_beyond_all(b)) return a < b ? b : a;
  return combined(
      a, b,
      [](ShapeEnv& env, int x, int y) {
        return env.dim_of(env.extreme(Expression::Kind::kMax, x, y));
      },
      [](std::int64_t x, std::int64_t y) { return Dim(std::max(x, y)); });
}

std::int64_t least(const Dim& dim) {
  return dim.is_symbolic() ? dim.env()->at(dim.env()->id_of(dim)).low : dim.hint();
}

Dim function_of(const std::string& name, const Dims& operands, const DimFunction& function) {
  const auto open = std::ranges::find_if(operands, &Dim::is_symbolic);
  try {
    if (open != operands.end()) {
      ShapeEnv& env = *open->env();
      auto& functions = env.functions_;
      const auto position =
          std::ranges::find(functions, name, [](auto& f) { return f.first; }) - functions.begin();
      if (position == std::ssize(functions)) functions.emplace_back(name, function);
      return env.dim_of(
          env.function(static_cast<int>(position),
                       map_to_vector(operands, [&](const Dim& x) { return env.id_of(x); })));
    }
  } catch (const std::overflow_error&) {  // NOLINT(bugprone-empty-catch)
    // As in combined().
  }
  return function(map_to_vector(operands, &Dim::pinned));
}

bool surely_equal(const Dim& a, const Dim& b) {
  if (a.hint() != b.hint()) return false;
  return combined(
      a, b,
      [](ShapeEnv& env, int x, int y) {
        return x == y ||
               env.assumed_.contains({env.unsigned_difference(x, y), Guard::Relation::kZero});
      },
      std::equal_to());
}

bool surely_equal(const Shape& a, const Shape& b) {
  if (!a.is_symbolic() && !b.is_symbolic()) return a == b;
  return std::ranges::equal(dims_of(a), dims_of(b),
                            [](const Dim& x, const Dim& y) { return surely_equal(x, y); });
}

Dims dims_of(const Shape& shape) {
  Dims dims;
  dims.reserve(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) dims.push_back(shape.dim(axis));
  return dims;
}

std::string describe(const Dim& dim) {
  return dim.is_symbolic() ? dim.env()->describe(dim.env()->id_of(dim))
                           : std::to_string(dim.hint());
}

std::string describe(const Shape& shape) {
  if (!shape.is_symbolic()) return to_string(shape);
  return text("({}{})", join_text(dims_of(shape), ", ", [](const Dim& x) { return describe(x); }),
              shape.rank() == 1 ? "," : "");
}

}  // namespace emmex
