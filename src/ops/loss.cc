// Output layers and losses, which define their own gradients.

#include "emmex/ops/loss.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::MakeLoss;
using op::Normalization;
using op::RegressionOutput;
using op::SoftmaxOutput;

Dim as_divisor(const Dim& count) { return max(count, 1); }

Value count_of(Value flags, DType dtype) {
  return maximum(sum(cast(flags, dtype), ir::all_axes(flags.rank())), 1);
}

// Every mode of SoftmaxOutput sees the data as (rows, classes, positions).
Shape rows_classes_positions(const SoftmaxOutput& p, const Shape& data) {
  const int rank = data.rank();
  if (p.multi_output) {
    const int axis = checked_axis(1, data);
    return {data.dim(0), data.dim(axis), data.axes(2, rank).count()};
  }
  if (p.preserve_shape && rank > 0) return {data.axes(0, rank - 1).count(), data.dim(rank - 1), 1};
  return flattened(data).followed_by({1});
}

// Labels may be probabilities, of the data's shape, or classes in any shape of the right size.
void infer_softmax_output(const SoftmaxOutput& p, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank() || s[0] == s[1]) return;
  const Shape view = rows_classes_positions(p, s[0]);
  if (s[1].is_known() && (!view.is_known() || s[1].count() == view.without(1).count())) return;
  s.unify(1, p.multi_output    ? view.without(1)
             : s[0].rank() > 1 ? s[0].without(s[0].rank() - 1)
                               : Shape{view.dim(0)});
}

Value cross_entropy_gradient(const SoftmaxOutput& p, Value output, Value labels) {
  const Shape view = rows_classes_positions(p, output.shape());
  if (labels.shape().count() != view.without(1).count()) {
    fail("label is {}, but the gradient of data {} needs {} labels", labels.shape(), output.shape(),
         view.without(1).count());
  }
  const Value y = reshape(output, view);
  const Value classes = reshape(trunc(cast(labels, y.dtype())), view.with(1, 1));
  const Value is_target = ir::equal(positions(y.graph(), view, 1, y.dtype()), classes);
  const double spread =
      p.smooth_alpha == 0
          ? 0
          : p.smooth_alpha / static_cast<double>(as_divisor(view.dim(1) - 1).pinned());
  Value grad = where(is_target, y - (1 - p.smooth_alpha), y - spread);
  const Value is_valid = not_equal(classes, p.ignore_label);
  if (p.use_ignore) grad = where(is_valid, grad, 0);
  if (p.normalization == Normalization::kValid) return grad / count_of(is_valid, y.dtype());
  return grad / (as_divisor(view.dim(2)) *
                 (p.normalization == Normalization::kBatch ? as_divisor(view.dim(0)) : 1));
}

Values lower_softmax_output(const SoftmaxOutput& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const Value y =
      p.multi_output
          ? softmax(in[0], 1)
          : reshape(softmax(reshape(in[0], rows_classes_positions(p, shape).without(2)), 1), shape);
  const auto rule = [p](const Values& operands, Value result, Value arriving) {
    const Value output = widened(result);
    const Value labels = operands[1];
    Value grad = labels.shape() == output.shape()
                     ? output - cast(labels, output.dtype())
                     : reshape(cross_entropy_gradient(p, output, labels), output.shape());
    if (p.out_grad) grad = grad * widened(arriving);
    return Values{cast(grad * p.grad_scale, result.dtype())};
  };
  return {starting_gradient(y, in.values(), rule)};
}

void infer_regression(Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  if (s[1].is_known() && (!s[0].is_known() || flattened(s[0]) == flattened(s[1]))) return;
  s.unify(1, s[0].rank() == 2 && s[0].dim(1) == 1 && s[1].rank() != 2 ? Shape{s[0].dim(0)} : s[0]);
}

void add_regression(Registry& ops, op::Function<RegressionOutput> name, std::string_view doc,
                    Value (*predict)(Value), Value (*slope)(Value error)) {
  const auto lower = [=](const RegressionOutput& p, Inputs& in) {
    const auto rule = [=](const Values& operands, Value y, Value /*arriving*/) {
      const Value prediction = widened(y);
      const Value error = prediction - reshape(cast(operands[1], prediction.dtype()), y.shape());
      const double scale =
          p.grad_scale / static_cast<double>(as_divisor(flattened(y.shape()).dim(1)).pinned());
      return Values{cast(slope(error) * scale, y.dtype())};
    };
    return Values{starting_gradient(predict(in[0]), in.values(), rule)};
  };
  ops.add(name,
          {.aliases = {text("_sparse_{}", name.op())},
           .doc = doc,
           .inputs = {"data", label("label")},
           .params = {param(&RegressionOutput::grad_scale, "grad_scale", "Scales the gradient.")},
           .infer = infer_regression,
           .types = label_types,
           .lower = lower});
}

Values lower_make_loss(const MakeLoss& p, Inputs& in) {
  const auto rule = [p](const Values& /*operands*/, Value result, Value /*arriving*/) {
    const Value loss = widened(result);
    Value grad = full_like(loss, p.grad_scale);
    if (p.normalization == Normalization::kBatch)
      grad = grad / as_divisor(flattened(loss.shape()).dim(0));
    if (p.normalization == Normalization::kValid)
      grad = grad / count_of(loss > p.valid_thresh, loss.dtype());
    return Values{cast(grad, result.dtype())};
  };
  return {starting_gradient(in[0], {in[0]}, rule)};
}

void infer_cross_entropy(Shapes& s) {
  s.unify(0, {kUnknownDimension, kUnknownDimension});
  s.unify(1, {s[0].dim(0)});
  s.unify(s.output(), {1});
}

Values lower_cross_entropy(const op::NoOptions& /*p*/, Inputs& in) {
  const Value picked = gather(log_softmax(widened(in[0]), 1), along_axis(in[1], 0, 2), 1);
  return {cast(reshape(-sum(picked, {0}), {1}), in[0].dtype())};
}

template <class Options>
Param normalization_param(Normalization Options::* member) {
  return param(member, "normalization",
               "Divides the gradient by the batch size, by nothing, or by the valid items.")
      .one_of({"batch", "null", "valid"});
}

void add_softmax_output(Registry& ops) {
  using P = SoftmaxOutput;
  ops.add(
      op::softmax_output,
      {.aliases = {"Softmax"},
       .doc = "Returns softmax, and sends back the gradient of its cross entropy with the labels.",
       .inputs = {"data", label("label")},
       .params = {param(&P::grad_scale, "grad_scale", "Scales the gradient."),
                  param(&P::ignore_label, "ignore_label", "The label that use_ignore leaves out."),
                  param(&P::multi_output, "multi_output", "Classify each position, along axis 1."),
                  param(&P::use_ignore, "use_ignore",
                        "Send back no gradient where the label is ignore_label."),
                  param(&P::preserve_shape, "preserve_shape", "Classify along the last axis."),
                  normalization_param(&P::normalization),
                  param(&P::out_grad, "out_grad", "Multiply by the output's gradient."),
                  param(&P::smooth_alpha, "smooth_alpha",
                        "The share of each label spread over the other classes.")
                      .at_least(0)
                      .at_most(1)},
       .infer = infer_softmax_output,
       .types = label_types,
       .lower = lower_softmax_output});
}

void infer_svm(Shapes& s) {
  shape_of_data(s);
  if (s[0].has_rank()) s.unify(1, at_least_vector(s[0].without(checked_axis(-1, s[0]))));
}

// One-vs-rest hinge loss.
Value lower_svm(const op::SVMOutput& p, Inputs& in) {
  const auto rule = [p](const Values& operands, Value result, Value /*arriving*/) {
    const Value scores = widened(result);
    const int last = scores.rank() - 1;
    const Value classes = reshape(cast(operands[1], DType::kInt64), scores.shape().with(last, 1));
    const Value side =
        where(ir::equal(positions(scores.graph(), scores.shape(), last, DType::kInt64), classes),
              full_like(scores, 1), -1);
    const Value shortfall = relu(p.margin - side * scores);
    return Values{cast(
        -p.regularization_coefficient * side * (p.use_linear ? sign(shortfall) : 2 * shortfall),
        result.dtype())};
  };
  return starting_gradient(in[0], in.values(), rule);
}

void infer_sparseness(Shapes& s) {
  shape_of_data(s);
  if (s[0].has_rank()) s.unify(1, {s.with_rank(0, 2)[1]});
}

Value lower_sparseness(const op::SparsenessPenalty& p, Inputs& in) {
  const Value average =
      stop_gradient(p.momentum * in[1] + (1 - p.momentum) * flat(mean(in[0], {0})));
  if (in.training()) in.update(1, average);
  return with_gradient(in[0], {in[0], average}, [=](const Values& own, Value, Value grad) {
    return Values{grad + p.penalty * ((1 - p.sparseness_target) / (1 - own[1]) -
                                      p.sparseness_target / own[1])};
  });
}

void add_hinge_and_penalty(Registry& ops) {
  using Penalty = op::SparsenessPenalty;
  ops.add(op::svm_output,
          {.doc = "Returns the data, and sends back the gradient of the hinge loss.",
           .inputs = {"data", label("label")},
           .params = {param(&op::SVMOutput::margin, "margin",
                            "The score that each class should clear."),
                      param(&op::SVMOutput::regularization_coefficient,
                            "regularization_coefficient", "Scales the gradient."),
                      param(&op::SVMOutput::use_linear, "use_linear", "Don't square the loss.")},
           .infer = infer_svm,
           .types = label_types,
           .lower = lower_svm});
  ops.add(op::identity_attach_kl_sparse_reg,
          {.doc = "Returns the data, and adds a penalty on its mean activation to the gradient.",
           .inputs = {"data", state("moving_avg", R"(["zero", {}])")},
           .params = {param(&Penalty::sparseness_target, "sparseness_target",
                            "The mean activation to aim at."),
                      param(&Penalty::penalty, "penalty", "The penalty's weight."),
                      param(&Penalty::momentum, "momentum",
                            "The share of the moving average that a step keeps.")},
           .infer = infer_sparseness,
           .types = floating_types,
           .lower = lower_sparseness});
}

}  // namespace

void add_loss_ops(Registry& ops) {
  const auto same = [](Value x) { return x; };
  add_softmax_output(ops);
  add_regression(ops, op::linear_regression_output,
                 "Returns the data, and sends back the gradient of half the mean squared error.",
                 same, same);
  add_regression(ops, op::logistic_regression_output,
                 "Returns the sigmoid, and sends back the gradient of the mean logistic loss.",
                 ir::sigmoid, same);
  add_regression(ops, op::mae_regression_output,
                 "Returns the data, and sends back the gradient of the mean absolute error.", same,
                 ir::sign);
  ops.add(
      op::make_loss,
      {.doc = "Returns the data, and treats its sum as the loss.",
       .params = {param(&MakeLoss::grad_scale, "grad_scale", "Scales the gradient."),
                  param(&MakeLoss::valid_thresh, "valid_thresh", "Items above it count as valid."),
                  normalization_param(&MakeLoss::normalization)},
       .infer = same_shapes,
       .lower = lower_make_loss});
  ops.add(op::softmax_cross_entropy,
          {.doc = "The cross entropy of each row's softmax with its label, summed.",
           .inputs = {"data", "label"},
           .infer = infer_cross_entropy,
           .types = label_types,
           .lower = lower_cross_entropy});
  add_hinge_and_penalty(ops);
  ops.add(op::plain_make_loss, {.aliases = {"_sparse_make_loss"},
                                .doc = "Returns the data, and treats its sum as the loss.",
                                .outputs = [] { return Outputs{{"loss"}}; },
                                .infer = same_shapes,
                                .lower = [](Inputs& in) { return lower_make_loss({}, in); }});
}

}  // namespace emmex::ops
