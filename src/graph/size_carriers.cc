#include "graph/size_carriers.h"

#include <algorithm>

#include "emmex/ops/creation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/selection.h"

namespace emmex::graph {
namespace {

Symbol reshaped(const Symbol& x, const Shape& codes) { return op::reshape(x, {.shape = codes}); }

Symbol product_of(const Symbol& x, const Symbol& y) {
  return reshaped(op::broadcast_add(reshaped(x, {-1, 1}), reshaped(y, {1, -1})), {-1});
}

Symbol sliced(const Symbol& x, std::int64_t begin, std::optional<std::int64_t> end,
              std::int64_t step = 1) {
  return op::slice(x, {{begin}, {end}, {step}});
}

// With Reshape's code 0 for what stays in its place, counted from either end, and -1 for one more.
std::optional<Shape> reshape_codes(const Shape& from, const Shape& to, bool from_the_end) {
  Shape codes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const Dim dim = to.dim(axis);
    const int old = from_the_end ? axis + from.rank() - to.rank() : axis;
    const bool stays = old >= 0 && old < from.rank() && surely_equal(from.dim(old), dim);
    codes.push_back(dim.is_symbolic() ? (stays ? 0 : -1) : dim.pinned());
  }
  return std::ranges::count(codes, -1) <= 1 ? std::optional(codes) : std::nullopt;
}

}  // namespace

void SizeCarriers::add(const Symbol& x, const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis).is_symbolic())
      sources_.try_emplace(describe(shape.dim(axis)), Source{x, axis, shape.dim(axis)});
  }
}

Symbol SizeCarriers::carrier(const Dim& length, DType dtype) {
  return dtype == DType::kFloat32 ? carrier(length) : op::cast(carrier(length), {dtype});
}

Symbol SizeCarriers::range(const Dim& length, DType dtype) {
  return op::arange_like(carrier(length, dtype), {.axis = 0});
}

Symbol SizeCarriers::number(const Dim& size) {
  // It may be zero or less, and no vector is that short.
  const std::int64_t added =
      size.is_symbolic() && least(size) < 2 && least(size) > -(1 << 16) ? 2 - least(size) : 0;
  const Symbol count =
      op::sum(op::ones_like(carrier(size + added, DType::kInt64)), {Shape{0}, true});
  return added == 0 ? count : op::minus_scalar(count, {.scalar = static_cast<double>(added)});
}

Symbol SizeCarriers::broadcast(Symbol x, const ir::Type& from, const Shape& to) {
  Shape fixed = Shape::filled(to.rank(), 0);
  for (int axis = 0; axis < to.rank(); ++axis) {
    const Dim dim = to.dim(axis);
    if (surely_equal(from.shape.dim(axis), dim)) continue;
    if (dim.is_symbolic()) {
      x = op::broadcast_like(x, carrier(dim, from.dtype), {Shape{axis}, Shape{0}});
    } else {
      fixed[axis] = dim.pinned();
    }
  }
  return fixed == Shape::filled(to.rank(), 0) ? x : op::broadcast_to(x, {fixed});
}

Symbol SizeCarriers::reshape(const Symbol& x, const Shape& from, const Shape& to) {
  for (const bool reverse : {false, true}) {
    if (const std::optional<Shape> codes = reshape_codes(from, to, reverse))
      return op::reshape(x, {.shape = *codes, .reverse = reverse});
  }
  const Shape ones = Shape::filled(to.rank(), 1);
  const Symbol one = compose("_ones", {}, {{"shape", to_string(ones)}});
  return op::reshape_like(x, broadcast(one, {DType::kFloat32, ones}, to));
}

Symbol SizeCarriers::carrier(const Dim& length) {
  const std::string name = describe(length);
  if (const auto found = carriers_.find(name); found != carriers_.end()) return found->second;
  std::optional<Symbol> result;
  if (const auto source = sources_.find(name); source != sources_.end()) {
    const auto& [x, axis, size] = source->second;
    result = op::cast(op::arange_like(x, {.axis = axis}), {DType::kFloat32});
  } else if (ShapeEnv* const env = length.env(); length.is_symbolic()) {
    result = multiple_of_a_source(length);
    if (!result) result = computed(*env, Expression(env->at(env->id_of(length))));
  }
  if (!result) result = compose("_ones", {}, {{"shape", to_string(Shape{length.pinned()})}});
  return carriers_[name] = *result;
}

std::optional<Symbol> SizeCarriers::multiple_of_a_source(const Dim& length) {
  for (const auto& [name, source] : sources_) {
    const Dim times = length / source.size;
    if (surely_equal(times * source.size, length))
      return product_of(carrier(times), carrier(source.size));
  }
  return std::nullopt;
}

std::optional<Symbol> SizeCarriers::computed(ShapeEnv& env, const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::kPolynomial) return polynomial(env, expression.terms);
  if (expression.kind != Kind::kQuotient && expression.kind != Kind::kMin) return std::nullopt;
  Dim x = env.dim_of(expression.operands[0]);
  Dim limit = env.dim_of(expression.operands[1]);
  if (expression.kind == Kind::kMin && limit.is_symbolic()) std::swap(x, limit);
  if (limit.is_symbolic()) return std::nullopt;
  return expression.kind == Kind::kMin ? sliced(carrier(x), 0, limit.pinned())
                                       : sliced(carrier(x), limit.pinned() - 1, {}, limit.pinned());
}

std::optional<Symbol> SizeCarriers::polynomial(ShapeEnv& env, const Expression::Terms& terms) {
  std::vector<Symbol> parts;
  std::int64_t dropped = 0;
  for (const auto& [atoms, coefficient] : terms) {
    if (coefficient < 0) {
      if (!atoms.empty()) return std::nullopt;
      dropped = -coefficient;
      continue;
    }
    Symbol product = carrier(coefficient);
    for (const int atom : atoms) product = product_of(product, carrier(env.dim_of(atom)));
    parts.push_back(product);
  }
  if (parts.empty()) return std::nullopt;
  const Symbol sum = parts.size() == 1 ? parts[0] : op::concat(parts, {.dim = 0});
  return dropped == 0 ? sum : sliced(sum, dropped, {});
}

}  // namespace emmex::graph
