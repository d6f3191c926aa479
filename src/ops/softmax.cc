// MXNet's softmax operators.

#include "emmex/ops/softmax.h"

#include <limits>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Softmax;

bool has_length(const Softmax& p) { return p.use_length.value_or(false); }

void infer_softmax(const Softmax& p, Shapes& s) {
  shape_of_data(s);
  if (has_length(p) && s.input_count() == 1) fail("only softmax takes lengths");
  if (!s[0].has_rank()) return;
  const Shape rows = s[0].without(checked_axis(p.axis, s[0]));
  if (has_length(p)) s.unify("length", at_least_vector(rows));
}

void softmax_types(const Softmax& p, Types& t) {
  if (p.dtype) {
    t.unify(t.output(), *p.dtype);
  } else {
    t.equate({0, t.output()});
  }
  check_floating(t, 0);
}

// Positions past a row's length become 0, in log_softmax too.
Values lower_softmax(const Softmax& p, Inputs& in, Value (*function)(Value, int), double sign) {
  const DType dtype = p.dtype.value_or(in[0].dtype());
  Value x = dtype == DType::kFloat64 ? cast(in[0], dtype) : widened(in[0]);
  const int axis = checked_axis(p.axis, x.shape());
  if (p.temperature == 0) fail("temperature must not be 0");
  x = x / (sign * p.temperature.value_or(1));
  if (!has_length(p)) return {cast(function(x, axis), dtype)};
  const Value length = reshape(cast(in[1], DType::kInt64), x.shape().with(axis, 1));
  const Value is_valid = positions(x.graph(), x.shape(), axis, DType::kInt64) < length;
  // A row of no length must stay finite, for its gradient's sake.
  const Value masked =
      where(length > 0, where(is_valid, x, -std::numeric_limits<double>::infinity()), 0);
  return {cast(where(is_valid, function(masked, axis), 0), dtype)};
}

void add_softmax(Registry& ops, op::Function<Softmax> name, Names aliases, std::string_view doc,
                 Value (*function)(Value, int), double sign) {
  ops.add(name,
          {.aliases = std::move(aliases),
           .doc = doc,
           .inputs = name.op() == op::softmax.op()
                         ? std::vector<InputRule>{"data", when(has_length, "length")}
                         : std::vector<InputRule>{"data"},
           .params = {param(&Softmax::axis, "axis", "The axis of the classes."),
                      param(&Softmax::temperature, "temperature", "Divides the data first."),
                      param(&Softmax::dtype, "dtype", "The result's dtype; the data's by default."),
                      param(&Softmax::use_length, "use_length",
                            "Take each row's length as a second input.")},
           .infer = infer_softmax,
           .types = softmax_types,
           .lower = [=](const Softmax& p, Inputs& in) {
             return lower_softmax(p, in, function, sign);
           }});
}

Values lower_softmax_activation(const op::SoftmaxActivation& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (p.mode == op::SoftmaxMode::kChannel) return {softmax(in[0], checked_axis(1, shape))};
  // A vector is one instance, not a batch of them.
  if (shape.rank() == 1) return {softmax(in[0], 0)};
  return {reshape(softmax(reshape(in[0], flattened(shape)), 1), shape)};
}

}  // namespace

void add_softmax_ops(Registry& ops) {
  add_softmax(ops, op::softmax, {"_npx_softmax"}, "Exponentials that sum to one along an axis.",
              ir::softmax, 1);
  add_softmax(ops, op::softmin, {}, "The softmax of the negated data.", ir::softmax, -1);
  add_softmax(ops, op::log_softmax, {"_npx_log_softmax"},
              "The logarithm of softmax, without its underflow.", ir::log_softmax, 1);
  ops.add(op::softmax_activation,
          {.doc = "Softmax over each whole instance, or over the channels.",
           .params = {param(&op::SoftmaxActivation::mode, "mode", "What sums to one.")
                          .one_of({"channel", "instance"})},
           .infer = same_shapes,
           .types = floating_types,
           .lower = lower_softmax_activation});
}

}  // namespace emmex::ops
