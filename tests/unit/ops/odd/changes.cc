#include "unit/ops/odd/changes.h"

#include <algorithm>

#include "base/error.h"
#include "base/numpy_mode.h"
#include "ops/inference.h"
#include "unit/ops/odd/values.h"

namespace emmex::odd {
namespace {

using testing::Draws;
using enum Filling;

constexpr std::size_t kMostInputs = 24;

template <class List>
auto& any_of(List& list, Draws& draws) {
  return list[draws.integer(0, static_cast<int>(list.size()) - 1)];
}

Filling plausible_filling(Draws& draws) {
  return draws.one_of(
      {kFractions, kFractions, kFractions, kZeros, kOnes, kBits, kRising, kDominant});
}

Theme theme_of(const Trial& trial, Draws& draws) {
  Theme theme = any_theme(draws);
  if (trial.inputs.empty() || draws.chance(0.2)) return theme;
  const Shape& shape = trial.inputs[0].shape;
  if (shape.rank() == 0) return theme;
  return {shape.rank(), std::clamp<std::int64_t>(shape[draws.integer(0, shape.rank() - 1)], 1, 8)};
}

// Asks the rules before it settles each input, so that weights follow from the data.
void complete_inputs(Trial& trial, const Theme& theme, Draws& draws) {
  const NumpyShapeScope mode(trial.numpy_shapes);
  const ops::Call call = call_of(trial);
  trial.inputs.resize(std::min(call.inputs().size(), kMostInputs));
  if (trial.inputs.size() == kMostInputs) return;
  std::vector<Shape> known_shapes;
  std::vector<DType> known_types;
  for (const Operand& input : trial.inputs) {
    known_shapes.push_back(input.shape);
    known_types.push_back(input.dtype);
  }
  const std::size_t output_count = call.outputs().size();
  ops::Shapes shapes(call, known_shapes, std::vector(output_count, Shape::unknown()));
  ops::Types types(call, known_types, std::vector(output_count, DType::kUnknown));
  for (int port = 0; port < shapes.input_count(); ++port) {
    Operand& input = trial.inputs[port];
    if (!shapes[port].is_known()) ops::infer(shapes);
    input.shape = shapes[port].has_rank() ? shapes[port] : plausible_shape(theme, draws);
    for (int axis = 0; axis < input.shape.rank(); ++axis) {
      if (input.shape[axis] < 0) input.shape[axis] = theme.dimension;
    }
    shapes.unify(port, input.shape);
    if (types[port] == DType::kUnknown) call.op->infer_types(call.options.get(), types);
    input.dtype = types[port] != DType::kUnknown ? types[port]
                  : draws.chance(trial.op->name.find("quantized") == std::string::npos ? 0.8 : 0.4)
                      ? DType::kFloat32
                      : draws.one_of({DType::kInt8, DType::kInt32});
    types.unify(port, input.dtype);
  }
}

void fit_inputs(Trial& trial, const Theme& theme, Draws& draws) {
  try {
    complete_inputs(trial, theme, draws);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the trial itself will meet it.
  }
  for (Operand& input : trial.inputs) {
    if (!input.shape.is_known()) input.shape = plausible_shape(theme, draws);
    if (input.dtype == DType::kUnknown) input.dtype = DType::kFloat32;
  }
}

// Keeps the first input, and those of the others' shapes that the rules still accept.
void refit_inputs(Trial& trial, Draws& draws) {
  const std::vector<Operand> before = trial.inputs;
  for (std::size_t i = 1; i < trial.inputs.size(); ++i) trial.inputs[i].shape = Shape::unknown();
  const Theme theme = theme_of(trial, draws);
  try {
    const NumpyShapeScope mode(trial.numpy_shapes);
    const ops::Call call = call_of(trial);
    std::vector shapes(std::min(call.inputs().size(), kMostInputs), Shape::unknown());
    if (shapes.size() == kMostInputs) fail("too many inputs");
    if (!shapes.empty() && !before.empty()) shapes[0] = before[0].shape;
    ops::Shapes ports(call, shapes, std::vector(call.outputs().size(), Shape::unknown()));
    ops::infer(ports);
    for (int i = 1; i < std::min<int>(ports.input_count(), static_cast<int>(before.size())); ++i)
      trial.inputs[i].shape = ops::merged(ports[i], before[i].shape).value_or(ports[i]);
  } catch (const Error&) {
    trial.inputs = before;
    return;
  }
  fit_inputs(trial, theme, draws);
}

// Parameters may name the same number, such as a layer's width.
void replace_dimension(Trial& trial, std::int64_t dimension, Draws& draws) {
  Shape& chosen = any_of(trial.inputs, draws).shape;
  if (chosen.rank() == 0) return;
  const int axis = draws.integer(0, chosen.rank() - 1);
  const std::int64_t old = std::exchange(chosen[axis], dimension);
  const int reach = draws.integer(0, 3);
  if (reach == 0) return refit_inputs(trial, draws);
  for (Operand& input : trial.inputs) {
    for (int other = 0; other < input.shape.rank(); ++other) {
      if (input.shape[other] == old && (reach == 3 || other == axis))
        input.shape[other] = dimension;
    }
  }
  if (reach == 1 && draws.chance(0.5)) refit_inputs(trial, draws);
}

void change_rank(Trial& trial, Draws& draws) {
  const Shape old = any_of(trial.inputs, draws).shape;
  Shape shape = draws.one_of({Shape(), Shape{1}, Shape{0}, old.with_inserted(0, 1),
                              old.followed_by({2}), old.axes(0, std::max(old.rank() - 1, 0)),
                              Shape::filled(draws.one_of({5, 12, 28, 70}), 1).followed_by(old)});
  const bool changes_all = draws.chance(0.6);
  for (Operand& input : trial.inputs) {
    if (input.shape == old && (changes_all || draws.chance(0.6))) input.shape = shape;
  }
}

void change_dtype(Trial& trial, Draws& draws) {
  DType& chosen = any_of(trial.inputs, draws).dtype;
  const DType old = std::exchange(chosen, dtype_from_code(draws.integer(0, kDTypeCount - 1)));
  if (draws.chance(0.35)) return;
  for (Operand& input : trial.inputs) {
    if (input.dtype == old) input.dtype = chosen;
  }
}

void change_elements(Trial& trial, Draws& draws) {
  const Filling filling =
      draws.one_of({kZeros, kSigned, kStray, kStray, kNaN, kInfinite, kExtreme, kExtreme, kMixed});
  any_of(trial.inputs, draws).filling = filling;
  for (Operand& input : trial.inputs) {
    if (draws.chance(0.3)) input.filling = filling;
  }
}

void change_storage(Trial& trial, Draws& draws) {
  const bool may_be_csr = trial.inputs[0].shape.rank() == 2;
  for (Operand& input : trial.inputs) {
    if (draws.chance(0.3) || input.shape.rank() == 0) continue;
    input.storage = may_be_csr && input.shape.rank() == 2 && draws.chance(0.6)
                        ? Storage::kCsr
                        : Storage::kRowSparse;
    if (draws.chance(0.5)) input.filling = kBits;
  }
}

void change_input_count(Trial& trial, Draws& draws) {
  if (draws.chance(0.5)) return trial.inputs.pop_back();
  trial.inputs.push_back(Operand(any_of(trial.inputs, draws)));
}

// Most flags and choices have been varied already.
void make_parameter_odd(Trial& trial, Draws& draws) {
  const ops::Param* param = &any_of(trial.op->params, draws);
  if (param->kind == ops::Param::Kind::kBool || param->kind == ops::Param::Kind::kChoice)
    param = &any_of(trial.op->params, draws);
  std::string& value = trial.attrs[std::string(param->name)];
  if (value.empty()) value = plausible_value(*param, theme_of(trial, draws), draws);
  value = odd_value(*param, value, draws);
  if (draws.chance(0.5)) refit_inputs(trial, draws);
}

bool changes_a_parameter(const Trial& trial, Draws& draws) {
  const std::size_t count = trial.op->params.size();
  return count > 0 && (trial.inputs.empty() || draws.chance(count > 2 ? 0.5 : 0.3));
}

}  // namespace

Trial guessed(const ops::Operator& op, Draws& draws) {
  const Theme theme = any_theme(draws);
  Trial trial = {.op = &op, .numpy_shapes = draws.chance(op.name.starts_with("_np") ? 0.9 : 0.4)};
  for (const ops::Param& param : op.params) {
    if (param.name != op.count_param && (param.is_required || draws.chance(0.1)))
      trial.attrs.emplace(param.name, plausible_value(param, theme, draws));
  }
  trial.inputs.resize(op.is_variadic ? draws.integer(1, 3) : op.input_names.size());
  fit_inputs(trial, theme, draws);
  return trial;
}

void vary(Trial& trial, Draws& draws) {
  if (changes_a_parameter(trial, draws)) {
    const ops::Param& param = any_of(trial.op->params, draws);
    trial.attrs[std::string(param.name)] = plausible_value(param, theme_of(trial, draws), draws);
    return refit_inputs(trial, draws);
  }
  if (trial.inputs.empty()) return;
  Operand& input = any_of(trial.inputs, draws);
  switch (draws.integer(0, 6)) {
    case 0:
      input.shape = plausible_shape(theme_of(trial, draws), draws);
      return;
    case 1:
      input.filling = plausible_filling(draws);
      return;
    case 2:
      return change_dtype(trial, draws);
    case 3:
      trial.numpy_shapes = !trial.numpy_shapes;
      return;
    default:
      return replace_dimension(trial, draws.one_of({1, 2, 3, 4, 5, 6, 8, 17}), draws);
  }
}

void disturb_outline(Trial& trial, Draws& draws) {
  if (changes_a_parameter(trial, draws)) return make_parameter_odd(trial, draws);
  if (trial.inputs.empty()) return;
  if (draws.chance(0.35)) return change_rank(trial, draws);
  replace_dimension(trial, draws.chance(0.3) ? 0 : huge_number(draws), draws);
}

void disturb(Trial& trial, Draws& draws) {
  if (changes_a_parameter(trial, draws)) return make_parameter_odd(trial, draws);
  if (trial.inputs.empty()) return trial.inputs.push_back({{2}, DType::kFloat32});
  const int kind = draws.integer(0, 19);
  if (kind < 3) return replace_dimension(trial, 0, draws);
  if (kind < 6) {
    // An empty array needs no memory, so its huge dimension reaches the kernels.
    if (draws.chance(0.6)) replace_dimension(trial, 0, draws);
    if (!trial.inputs.empty()) replace_dimension(trial, huge_number(draws), draws);
    return;
  }
  if (kind < 9) return change_rank(trial, draws);
  if (kind < 12) change_dtype(trial, draws);
  if (kind >= 10 && kind < 17) change_elements(trial, draws);
  if (kind == 17 || kind == 18) change_storage(trial, draws);
  if (kind == 19) change_input_count(trial, draws);
}

Shape blurred(Shape shape, Draws& draws) {
  if (draws.chance(0.3)) return Shape::unknown();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (draws.chance(0.25)) shape[axis] = kUnknownDimension;
  }
  return shape;
}

void blur(Trial& trial, Draws& draws) {
  for (Operand& input : trial.inputs) {
    input.shape = blurred(input.shape, draws);
    if (draws.chance(0.4)) input.dtype = DType::kUnknown;
  }
}

}  // namespace emmex::odd
