#include "unit/ops/odd/values.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/parse.h"

namespace emmex::odd {
namespace {

using Kind = ops::Param::Kind;
using testing::Draws;
using Items = std::vector<std::string>;

std::string tuple_of(const Items& items) {
  std::string list;
  for (const std::string& item : items) list += item + ",";
  return "(" + list + ")";
}

std::string plausible_number(const ops::Param& param, const Theme& theme, Draws& draws) {
  const bool is_real = param.kind == Kind::kReal || param.kind == Kind::kReals;
  const auto dimension = static_cast<double>(theme.dimension);
  const double number =
      is_real ? draws.one_of({0.0, 0.1, 0.5, 0.5, 1.0, 1.0, 2.0})
              : draws.one_of({-1.0, 0.0, 1.0, 1.0, 1.0, 2.0, 3.0, dimension, dimension});
  return text("{}", std::clamp(number, param.minimum.value_or(-1), param.maximum.value_or(99)));
}

std::string plausible_tuple(const ops::Param& param, const Theme& theme, Draws& draws) {
  const int length = draws.one_of({theme.rank, theme.rank, std::max(theme.rank - 2, 1), 1, 2});
  Items items(length, plausible_number(param, theme, draws));
  if (draws.chance(0.6)) return tuple_of(items);
  const ir::Axes axes = draws.permutation(std::max(length, theme.rank));
  const bool names_axes = draws.chance(0.4);
  for (int i = 0; i < length; ++i)
    items[i] = names_axes ? std::to_string(axes[i]) : plausible_number(param, theme, draws);
  return tuple_of(items);
}

std::string odd_number(const ops::Param& param, Draws& draws) {
  if (param.kind == Kind::kOptionalTuple && draws.chance(0.2)) return "None";
  if (param.minimum && draws.chance(0.1)) return text("{}", *param.minimum);
  // A large bound is one that is allowed to take long.
  if (param.maximum && draws.chance(0.2))
    return text("{}", *param.maximum + (*param.maximum > 99 ? 1 : 0));
  if (param.kind == Kind::kReal || param.kind == Kind::kReals) {
    return draws.one_of({"nan", "nan", "inf", "-inf", "0", "-0.0", "-1", "-0.5", "1e-320", "1e-30",
                         "3e9", "1e15", "1e19", "-1e19", "1e30", "1e308", "-1e308"});
  }
  if (draws.chance(0.45))
    return draws.one_of({"0", "0", "-1", "-2", "-3", "-4", "-5", "-6", "4", "7", "64", "-100"});
  if (draws.chance(0.15)) return std::to_string(std::numeric_limits<std::int64_t>::min());
  const std::int64_t magnitude = huge_number(draws);
  return std::to_string(draws.chance(0.25) ? -magnitude : magnitude);
}

std::string odd_tuple(const ops::Param& param, const std::string& current, Draws& draws) {
  Items items;
  if (current.starts_with('(')) {
    for (const std::string_view item : split_tuple(current)) items.emplace_back(item);
  }
  if (items.empty() || draws.chance(0.25)) {
    const int length = draws.one_of({0, 1, 2, 3, 4, 5, 9, 40, 300});
    items.resize(length, draws.one_of({"1", "1", "0", "2"}));
  }
  if (items.empty()) return "()";
  if (draws.chance(0.25)) {
    std::ranges::fill(items, odd_number(param, draws));
  } else if (draws.chance(0.85)) {
    items[draws.integer(0, static_cast<int>(items.size()) - 1)] = odd_number(param, draws);
  }
  return tuple_of(items);
}

// Text has a language for each name.
std::string any_text(const ops::Param& param, const std::string& fallback, Draws& draws) {
  if (param.name == "ctx") return draws.one_of({"cpu(0)", "cpu(7)", "cpu(-5)", "gpu(99)", "x", ""});
  if (param.name == "order") return draws.one_of({"C", "C", "F", "A", ""});
  if (param.name == "reflect_type") return draws.one_of({"even", "odd", ""});
  if (param.name == "subscripts") {
    return draws.one_of({"ij,jk", "ii", "ii->i", "i,i,i->", "...i,...i", "i...->...", "ij->k",
                         "i->ii", "...", "......", "", ",", "->", "i,j->ij->", "ijk,jil->kl"});
  }
  if (param.name == "pad_width") {
    const std::string width = odd_number({}, draws);
    return draws.chance(0.5)
               ? draws.one_of({"((1,1),)", "((0,2),(9,1))", "(1,2)", "1", "()", "((),)", "((1,"})
               : text("(({0},{0}),({1},0))", width, odd_number({}, draws));
  }
  return fallback;
}

}  // namespace

Theme any_theme(Draws& draws) {
  return {draws.one_of({1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5}), draws.one_of({1, 2, 2, 3, 3, 4, 5})};
}

Shape plausible_shape(const Theme& theme, Draws& draws) {
  Shape shape =
      Shape::filled(draws.chance(0.7) ? theme.rank : draws.integer(1, 4), theme.dimension);
  if (draws.chance(0.25)) shape[draws.integer(0, shape.rank() - 1)] = draws.integer(1, 6);
  return shape;
}

std::int64_t huge_number(Draws& draws) {
  if (draws.chance(0.15)) return std::numeric_limits<std::int64_t>::max();
  const int bits = draws.one_of({30, 30, 31, 31, 32, 32, 40, 48, 48, 48, 53, 56, 62});
  return (std::int64_t{1} << bits) + draws.one_of({0, 0, 1, -1});
}

std::string plausible_value(const ops::Param& param, const Theme& theme, Draws& draws) {
  if (param.is_nullable && draws.chance(0.25)) return "None";
  switch (param.kind) {
    case Kind::kBool:
      return draws.one_of({"True", "False"});
    case Kind::kInteger:
    case Kind::kReal:
      return plausible_number(param, theme, draws);
    case Kind::kString:
      return any_text(param, "absent", draws);
    case Kind::kDType:
      return std::string(name_of(draws.any_dtype()));
    case Kind::kChoice:
      return std::string(
          param.choices[draws.integer(0, static_cast<int>(param.choices.size()) - 1)]);
    default:
      return plausible_tuple(param, theme, draws);
  }
}

std::string odd_value(const ops::Param& param, const std::string& current, Draws& draws) {
  if (param.kind == Kind::kInteger || param.kind == Kind::kReal) return odd_number(param, draws);
  if (param.kind == Kind::kString) return any_text(param, "", draws);
  if (param.kind != Kind::kShape && param.kind != Kind::kOptionalTuple &&
      param.kind != Kind::kReals)
    return plausible_value(param, any_theme(draws), draws);
  return draws.chance(0.05) ? "None" : odd_tuple(param, current, draws);
}

}  // namespace emmex::odd
