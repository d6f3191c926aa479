#include "train/objective.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "emmex/ops.h"
#include "graph/editing.h"
#include "graph/node.h"

namespace emmex::train {
namespace {

template <class Options>
bool is_op(const graph::Node& node, op::Function<Options> function) {
  return !node.is_variable() && node.call.op->name == function.op();
}

std::optional<Loss> loss_of(const graph::Node& node) {
  if (is_op(node, op::softmax_output)) return Loss::kCrossEntropy;
  if (is_op(node, op::linear_regression_output)) return Loss::kSquared;
  if (is_op(node, op::mae_regression_output)) return Loss::kAbsolute;
  if (is_op(node, op::logistic_regression_output)) return Loss::kLogistic;
  return std::nullopt;
}

bool sums_over_batch(const graph::Node& loss_layer) {
  if (!is_op(loss_layer, op::softmax_output)) return true;
  const auto& options = *static_cast<const op::SoftmaxOutput*>(loss_layer.call.options.get());
  return options.normalization == op::Normalization::kNull;
}

Symbol with_cross_entropy(const Symbol& symbol) {
  const graph::Node& head = *symbol.heads()[0].node;
  if (is_op(head, op::make_loss) || is_op(head, op::softmax_cross_entropy)) {
    fail(ErrorKind::kNotImplemented,
         "{} returns no score for each class; end the graph in the scores, or in SoftmaxOutput",
         graph::place_of(head));
  }
  Symbol logits = symbol;
  if (is_op(head, op::softmax) || is_op(head, op::softmax_activation)) {
    logits = Symbol({head.inputs[0]});
    if (is_op(head, op::softmax)) {
      const auto& options = *static_cast<const op::Softmax*>(head.call.options.get());
      if (options.temperature) logits = op::div_scalar(logits, {.scalar = *options.temperature});
    }
  }
  return op::softmax_output.named("_cross_entropy")(op::flatten.named("_logits")(logits));
}

// The layer with weights that is nearest to the output; null if there is none.
graph::Node* last_layer(const Checkpoint& checkpoint) {
  for (graph::Node* node = checkpoint.symbol.heads().at(0).node.get(); !node->inputs.empty();
       node = node->inputs[0].node.get()) {
    if (node->inputs.size() > 1 && checkpoint.arrays.contains(node->inputs[1].node->name))
      return node;
  }
  return nullptr;
}

}  // namespace

Objective objective_of(const Symbol& symbol) {
  if (symbol.output_count() == 0) fail("the graph has no output");
  const bool needs_loss = symbol.output_count() == 1 && !loss_of(*symbol.heads()[0].node);
  Objective objective{.symbol = needs_loss ? with_cross_entropy(symbol) : symbol};
  const graph::Node& first = *objective.symbol.heads()[0].node;
  for (const graph::Entry& head : objective.symbol.heads()) {
    const std::optional<Loss> loss = loss_of(*head.node);
    if (!loss || loss != loss_of(first) || sums_over_batch(*head.node) != sums_over_batch(first)) {
      fail("several outputs must be loss layers of one kind and normalization, but one is {}",
           graph::place_of(*head.node));
    }
    const graph::Node& label = *head.node->inputs[1].node;
    if (!label.is_variable()) {
      fail("the label of {} must be a variable, not {}", graph::place_of(*head.node),
           graph::place_of(label));
    }
    objective.loss = *loss;
    objective.labels.push_back(label.name);
  }
  objective.sums_over_batch = sums_over_batch(first);
  return objective;
}

Checkpoint with_classes(Checkpoint checkpoint, int class_count,
                        FunctionRef<void(const std::string&)> on_note) {
  checkpoint.symbol = graph::deep_copy(checkpoint.symbol);
  graph::Node* const layer = last_layer(checkpoint);
  const std::string_view op = layer != nullptr ? layer->call.op->name : std::string_view();
  if (op != "FullyConnected" && op != "Convolution") return checkpoint;
  const std::int64_t width = checkpoint.arrays.at(layer->inputs[1].node->name).shape()[0];
  if (width == class_count) return checkpoint;

  graph::set_attribute(*layer, op == "Convolution" ? "num_filter" : "num_hidden",
                       std::to_string(class_count));
  for (const graph::Entry& input : std::span(layer->inputs).subspan(1)) {
    checkpoint.arrays.erase(input.node->name);
    input.node->attrs.erase("__shape__");
  }
  on_note(text("{} had {} classes and now has {}, so it starts from fresh weights",
               graph::place_of(*layer), width, class_count));
  return checkpoint;
}

}  // namespace emmex::train
