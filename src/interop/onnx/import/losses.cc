// Losses for classification.

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

Value likelihood_loss(NodeCall& s, Value logs) {
  const Value x = widened(logs);
  const std::int64_t classes = x.shape()[checked_axis(1, x.shape())];
  const Value labels = cast(s.with_rank(1, x.rank() - 1), DType::kInt64);
  const Value counts = s.has("ignore_index")
                           ? not_equal(labels, static_cast<double>(s.integer("ignore_index")))
                           : full_like(equal(labels, 0), 1);
  const Value targets = nn::checked_indices(where(counts, labels, 0), classes);
  const Value weights = s.optional(2)
                            ? where(counts, take(widened(s.with_rank(2, 1)), targets, 0), 0)
                            : cast(counts, x.dtype());
  const Value losses =
      where(counts, -reshape(gather(x, with_axis(targets, 1), 1), labels.shape()) * weights, 0);
  const int reduction = s.choice("reduction", {"mean", "sum", "none"});
  if (reduction == 2) return cast(losses, s[0].dtype());
  return cast(reduction == 0 ? total(losses) / total(weights) : total(losses), s[0].dtype());
}

Values cross_entropy(NodeCall& s) {
  const Value logs = log_probabilities(widened(s[0]), checked_axis(1, s[0].shape()));
  return {likelihood_loss(s, logs), cast(logs, s[0].dtype())};
}

}  // namespace

void add_losses(Lowerings& table) {
  table.insert({{"NegativeLogLikelihoodLoss", [](NodeCall& s) { return likelihood_loss(s, s[0]); }},
                {"SoftmaxCrossEntropyLoss", cross_entropy}});
}

}  // namespace emmex::onnx
