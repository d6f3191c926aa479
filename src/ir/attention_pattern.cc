#include "ir/attention_pattern.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "ir/build.h"

namespace emmex::ir {
namespace {

using Kind = ScoreStep::Kind;

// No spelling of a mask or a scale is deeper, and a search in a graph could be exponential.
constexpr int kDeepestMask = 12;
constexpr std::size_t kMostSteps = 16;

std::optional<Opcode> opcode_of(Value x) {
  const auto* map = x.node().as<Map>();
  return map != nullptr ? std::optional(map->op) : std::nullopt;
}

// What is known of a value that has the scores' shape, or broadcasts to it.
struct Mask {
  // It is row * by_row + column * by_column + offset, if it has no threshold and is no number.
  std::int64_t by_row = 0;
  std::int64_t by_column = 0;
  Dim offset{};
  // Or it is `later` where column - row > threshold, and else `number`.
  std::optional<double> number{};
  double later = 0;
  std::optional<Dim> threshold{};

  static Mask of(double value) {
    const bool is_small_integer = std::abs(value) < 0x1p24 && std::trunc(value) == value;
    return {.offset = is_small_integer ? static_cast<std::int64_t>(value) : 0,
            .number = value,
            .later = value};
  }
  bool is_linear() const {
    return !threshold && (!number || *number == static_cast<double>(offset.hint()));
  }
};

std::optional<double> computed(Opcode op, double x, double y, double z) {
  switch (op) {
    case Opcode::kAdd:
      return x + y;
    case Opcode::kSubtract:
      return x - y;
    case Opcode::kMultiply:
      return x * y;
    case Opcode::kDivide:
      return x / y;
    case Opcode::kSqrt:
      return std::sqrt(x);
    case Opcode::kEqual:
      return x == y;
    case Opcode::kNotEqual:
      return x != y;
    case Opcode::kLess:
      return x < y;
    case Opcode::kSelect:
      return x != 0 ? y : z;
    default:
      return std::nullopt;
  }
}

std::optional<Mask> linear_result(Opcode op, const Mask& x, const Mask& y) {
  if (!x.is_linear() || !y.is_linear()) return std::nullopt;
  if ((op == Opcode::kMultiply || op == Opcode::kDivide) && y.number == 1) return x;
  if (op == Opcode::kMultiply && x.number == 1) return y;
  if (op == Opcode::kAdd)
    return Mask{x.by_row + y.by_row, x.by_column + y.by_column, x.offset + y.offset};
  Mask gap = {x.by_row - y.by_row, x.by_column - y.by_column, x.offset - y.offset};
  if (op == Opcode::kSubtract) return gap;
  if ((op != Opcode::kLess && op != Opcode::kLessEqual) || std::abs(gap.by_column) != 1 ||
      gap.by_row != -gap.by_column)
    return std::nullopt;
  // It holds where by_column * (column - row) <= limit.
  const Dim limit = -gap.offset - (op == Opcode::kLess ? 1 : 0);
  return gap.by_column == 1 ? Mask{.number = 1, .later = 0, .threshold = limit}
                            : Mask{.number = 0, .later = 1, .threshold = -limit - 1};
}

std::optional<Mask> result_of(Opcode op, DType dtype, const std::vector<Mask>& in) {
  if (!std::ranges::all_of(in, [](const Mask& x) { return x.number.has_value(); }))
    return in.size() == 2 ? linear_result(op, in[0], in[1]) : std::nullopt;
  const Mask& second = in[std::min<std::size_t>(1, in.size() - 1)];
  const auto number = computed(op, in[0].number.value_or(0), second.number.value_or(0),
                               in.back().number.value_or(0));
  if (!number || (op == Opcode::kDivide && !is_floating(dtype))) return std::nullopt;
  Mask result = Mask::of(rounded_to(dtype, *number));
  result.later =
      rounded_to(dtype, computed(op, in[0].later, second.later, in.back().later).value_or(0));
  for (const Mask& x : in) {
    if (!x.threshold) continue;
    if (result.threshold && !surely_equal(*result.threshold, *x.threshold)) return std::nullopt;
    result.threshold = x.threshold;
  }
  return result;
}

// The axes of a value along which the row and the column count, or -1, and where they start.
struct Place {
  std::array<int, 2> axes;
  std::array<Dim, 2> first{};
};

// The same in a view's input; none if the view splits, merges or steps over those axes.
std::optional<Place> place_in_input(const Node& view, Place place) {
  const Shape& from = view.inputs[0].shape();
  const Shape& to = view.types[0].shape;
  for (std::size_t i = 0; i < 2; ++i) {
    int& axis = place.axes[i];
    if (axis < 0) continue;
    if (const auto* transpose = view.as<Transpose>()) {
      axis = transpose->axes[axis];
    } else if (const auto* slice = view.as<Slice>()) {
      if (!surely_equal(slice->step.dim(axis), 1)) return std::nullopt;
      place.first[i] += slice->begin.dim(axis);
    } else if (view.as<Broadcast>()) {
      if (surely_equal(from.dim(axis), 1)) axis = -1;
    } else if (surely_equal(to.dim(axis), 1) && surely_equal(place.first[i], 0)) {
      axis = -1;
    } else {
      const Axes all = all_axes(from.rank());
      const auto found = std::ranges::find_if(all, [&](int other) {
        return surely_equal(from.dim(other), to.dim(axis)) &&
               surely_equal(from.axes(0, other).count(), to.axes(0, axis).count());
      });
      if (found == all.end()) return std::nullopt;
      axis = *found;
    }
  }
  return place;
}

std::optional<Mask> mask_of(Value x, const Place& place, int depth = 0) {
  const Node& node = x.node();
  if (const auto* constant = node.as<Constant>())
    return Mask::of(rounded_to(x.dtype(), constant->value));
  // Shorter dtypes can't count far.
  const bool counts = size_of(x.dtype()) >= 4;
  if (const auto* size = node.as<Size>(); size != nullptr && counts)
    return Mask{.offset = size->count};
  if (node.as<Iota>() && counts) {
    if (place.axes[0] == 0) return Mask{1, 0, place.first[0]};
    if (place.axes[1] == 0) return Mask{0, 1, place.first[1]};
    return surely_equal(x.dim(0), 1) ? std::optional(Mask::of(0)) : std::nullopt;
  }
  if (node.as<StopGradient>()) return mask_of(node.inputs[0], place, depth);
  if (node.as<Broadcast>() || node.as<Reshape>() || node.as<Transpose>() || node.as<Slice>()) {
    const std::optional<Place> inner = place_in_input(node, place);
    return inner ? mask_of(node.inputs[0], *inner, depth) : std::nullopt;
  }
  if ((!node.as<Map>() && !node.as<Cast>()) || depth == kDeepestMask) return std::nullopt;
  std::vector<Mask> operands;
  for (const Value input : node.inputs) {
    std::optional<Mask> operand = mask_of(input, place, depth + 1);
    if (!operand) return std::nullopt;
    operands.push_back(*std::move(operand));
  }
  if (const auto* map = node.as<Map>()) return result_of(map->op, x.dtype(), operands);
  if (!operands[0].number) return counts ? std::optional(operands[0]) : std::nullopt;
  return result_of(Opcode::kMultiply, x.dtype(), {operands[0], Mask::of(1)});
}

// Only for what is one number, or one for the visible keys and another for the later ones.
std::optional<Mask> levels_of(Value x) {
  std::optional<Mask> mask = mask_of(x, {{x.rank() - 2, x.rank() - 1}});
  return mask && mask->number ? mask : std::nullopt;
}

std::optional<double> single_number(Value x) {
  const std::optional<Mask> mask = levels_of(x);
  return mask && !mask->threshold ? mask->number : std::nullopt;
}

// Walks back from the weights of the values to the matmul of the queries and the keys.
class Matcher {
 public:
  Matcher(const ValueMap<int>& uses, Value weights) : uses_(uses), matrix_(matrix_of(weights)) {
    found_.batch = batch_of(weights);
  }

  std::optional<FoundAttention> from(Value x) {
    const Node& node = x.node();
    if (uses_[x] != 1 || x.rank() < 2 || !surely_equal(matrix_of(x), matrix_) ||
        found_.attention.steps.size() > kMostSteps)
      return std::nullopt;
    if (node.as<MatMul>()) return has_softmax_ ? std::optional(finished(node)) : std::nullopt;
    if (const auto* softmax = node.as<Softmax>()) {
      if (std::exchange(has_softmax_, true) || softmax->log || softmax->axis != x.rank() - 1)
        return std::nullopt;
      return through(node.inputs[0], {Kind::kSoftmax});
    }
    if (node.as<Reshape>() || (node.as<Cast>() && is_floating(node.inputs[0].dtype()))) {
      found_.has_casts |= node.as<Cast>() != nullptr;
      prefer_batch_of(x);
      return from(node.inputs[0]);
    }
    const std::optional<Opcode> op = opcode_of(x);
    for (int i = 0; op && i < 2 && arity_of(*op) > 1; ++i) {
      Matcher attempt = *this;
      const auto both = node.inputs.end() - 2;
      auto found =
          op == Opcode::kSelect ? attempt.select(node.inputs[0], both[i], both[1 - i], i == 1)
          : i == 1 && op == Opcode::kDivide ? std::nullopt
                                            : attempt.arithmetic(*op, both[i], both[1 - i]);
      if (found) return found;
    }
    return std::nullopt;
  }

 private:
  static Shape matrix_of(Value x) { return x.shape().axes(x.rank() - 2, x.rank()); }
  static Shape batch_of(Value x) { return x.shape().axes(0, x.rank() - 2); }

  void prefer_batch_of(Value x) {
    if (x.rank() - 2 > found_.batch.rank()) found_.batch = batch_of(x);
  }

  std::optional<FoundAttention> through(Value scores, const ScoreStep& step, Value input = {}) {
    std::vector<ScoreStep>& steps = found_.attention.steps;
    if (step.kind != Kind::kScale || step.number != 1) steps.insert(steps.begin(), step);
    if (input) found_.operands.insert(found_.operands.begin(), input);
    return from(scores);
  }

  // The kernels know one causal mask, which comes before the softmax.
  bool takes_causal(const std::optional<Mask>& mask) {
    if (!mask || !mask->threshold || !has_softmax_ || std::exchange(is_causal_, true)) return false;
    found_.attention.offset = *mask->threshold;
    return true;
  }

  std::optional<FoundAttention> arithmetic(Opcode op, Value scores, Value other) {
    if (uses_[scores] != 1 || scores.node().as<Constant>() || scores.node().as<Broadcast>())
      return std::nullopt;
    const std::optional<Mask> mask = levels_of(other);
    const std::optional<double> number = mask && !mask->threshold ? mask->number : std::nullopt;
    if (op == Opcode::kDivide)
      return number ? through(scores, {Kind::kScale, 1 / *number}) : std::nullopt;
    if (op == Opcode::kMultiply)
      return number ? through(scores, {Kind::kScale, *number})
                    : through(scores, {Kind::kMultiply}, other);
    if (op != Opcode::kAdd || !has_softmax_) return std::nullopt;
    if (mask && mask->number == 0 && takes_causal(mask))
      return through(scores, {Kind::kAddToLater, mask->later});
    return through(scores, {Kind::kAdd}, other);
  }

  // After the softmax, only zeros keep the result linear in the weights.
  std::optional<FoundAttention> select(Value condition, Value scores, Value other,
                                       bool fills_where) {
    const std::optional<double> number = single_number(other);
    if (!number || (!has_softmax_ && *number != 0)) return std::nullopt;
    const std::optional<Mask> mask = levels_of(condition);
    if (mask && (mask->later != 0) == fills_where && (mask->number != 0) != fills_where &&
        takes_causal(mask))
      return through(scores, {Kind::kFillLater, *number});
    return through(scores, {Kind::kFill, *number, fills_where}, condition);
  }

  // Takes a constant factor off a matmul's operand, which then needn't be copied.
  static Value unscaled(Value x, double& scale) {
    for (int i = 0; i < 2 && opcode_of(x) == Opcode::kMultiply; ++i) {
      if (const std::optional<double> number = single_number(x.node().inputs[i])) {
        scale *= *number;
        return x.node().inputs[1 - i];
      }
    }
    return x;
  }

  FoundAttention finished(const Node& matmul) {
    std::vector<ScoreStep>& steps = found_.attention.steps;
    double scale = 1;
    for (; steps[0].kind == Kind::kScale; steps.erase(steps.begin())) scale *= steps[0].number;
    const Value keys = unscaled(matmul.inputs[1], scale);
    found_.operands.insert(found_.operands.begin(), {unscaled(matmul.inputs[0], scale), keys});
    steps.insert(steps.begin(), {Kind::kScale, scale});
    prefer_batch_of(matmul.output());
    // Grouped heads are spelled as keys that repeat along a new axis, which a reshape merges.
    const Value turned = keys.node().as<Transpose>() ? keys.node().inputs[0] : keys;
    const Value repeated = turned.node().as<Reshape>() ? turned.node().inputs[0] : Value();
    if (repeated && repeated.node().as<Broadcast>() && repeated.rank() > 2 &&
        surely_equal(batch_of(repeated).count(), found_.batch.count()))
      prefer_batch_of(repeated);
    return found_;
  }

  const ValueMap<int>& uses_;
  Shape matrix_;
  FoundAttention found_;
  bool has_softmax_ = false;
  bool is_causal_ = false;
};

}  // namespace

Value FoundAttention::build(Values given, const Shape& shape,
                            FunctionRef<bool(const Node&)> has_kernel) const {
  given[Attention::kKey] = swap_last_axes(given[Attention::kKey]);
  for (Value& x : given) x = reshape(x, batch.followed_by(x.shape().axes(x.rank() - 2, x.rank())));
  const Value y = ir::apply(attention, given);
  return has_kernel(y.node()) ? reshape(y, shape) : Value();
}

std::optional<FoundAttention> attention_ending_in(const Node& node, const ValueMap<int>& uses) {
  if (!node.as<MatMul>() || !is_floating(node.types[0].dtype)) return std::nullopt;
  std::optional<FoundAttention> found = Matcher(uses, node.inputs[0]).from(node.inputs[0]);
  if (found) found->operands.insert(found->operands.begin() + Attention::kValue, node.inputs[1]);
  return found;
}

}  // namespace emmex::ir
