#include "train/fine_tuning.h"

#include "base/error.h"
#include "graph/editing.h"

namespace emmex::train {
namespace {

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
