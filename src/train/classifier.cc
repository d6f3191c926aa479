#include "train/classifier.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse.h"
#include "io/formats/listing.h"
#include "train/initializer.h"
#include "train/input_note.h"

namespace emmex::train {
namespace {

using formats::Variable;
using formats::VariableKind;

// Beside "data", a variable that no layer claims is learned, as in MXNet's Module.
std::shared_ptr<graph::Node> only_input(const std::vector<Variable>& variables) {
  const std::vector<std::string> inputs = formats::names_of(variables, VariableKind::kInput);
  const bool has_data = std::ranges::count(inputs, "data") > 0;
  if (inputs.empty()) fail("the graph has no input for the images");
  if (inputs.size() > 1 && !has_data) {
    fail("the images could go to any of {}; name their input 'data'", formats::listing(inputs));
  }
  return std::ranges::find(variables, has_data ? "data" : inputs[0], &Variable::name)->node;
}

Executor bind_batch(const Objective& objective, const std::string& input, const Shape& input_shape,
                    int class_count, Context device) {
  const std::int64_t batch_size = input_shape[0];
  // Infers the scores' shape alone, since a label variable's `__shape__` may fix a batch size.
  const graph::Entry scores = objective.symbol.heads()[0].node->inputs[0];
  const Shape scores_shape = Symbol({scores}).infer_shapes({{input, input_shape}}).outputs[0];
  if (scores_shape.rank() < 2 || scores_shape[0] != batch_size ||
      scores_shape.size() != batch_size * scores_shape[1] || scores_shape[1] < class_count) {
    fail("{} is {}, but a batch of {} and {} classes need ({}, {})", graph::name_of(scores),
         scores_shape, batch_size, class_count, batch_size, class_count);
  }
  const Shape label_shape =
      objective.loss == Loss::kCrossEntropy ? Shape{batch_size} : scores_shape;

  const std::vector<std::string> arguments = objective.symbol.arguments();
  const std::vector<DType> dtypes = objective.symbol.infer_types({}).arguments;
  ByName<NDArray> fed;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == input) {
      if (!is_floating(dtypes[i])) fail("'{}' is {}, but pixels come as 0 to 1", input, dtypes[i]);
      fed[input] = NDArray::zeros(input_shape, dtypes[i], device);
    } else if (std::ranges::count(objective.labels, arguments[i]) > 0) {
      fed[arguments[i]] = NDArray::zeros(label_shape, dtypes[i], device);
    }
  }
  return Executor::simple_bind(objective.symbol, std::move(fed));
}

double multiplier(const Variable& variable, const char* key, double fallback) {
  const auto attr = variable.node->attrs.find(key);
  try {
    return attr != variable.node->attrs.end() ? parse_real(attr->second) : fallback;
  } catch (const Error& error) {
    rethrow_at(text("{} of '{}'", key, variable.name()), error);
  }
}

NDArray targets_for(const data::ImageBatch& batch, const Shape& shape) {
  if (shape.rank() == 1) return NDArray::from(shape, batch.labels);
  std::vector<float> one_hot(shape.size());
  for (std::int64_t row = 0; row < shape[0]; ++row) one_hot[row * shape[1] + batch.labels[row]] = 1;
  return NDArray::from(shape, one_hot);
}

}  // namespace

Classifier::Classifier(const Symbol& symbol, const Shape& image_shape, int class_count,
                       std::int64_t batch_size, float pixel_divisor, Context device)
    : symbol_(symbol),
      objective_(objective_of(symbol)),
      variables_(formats::variables_of(symbol)),
      input_(only_input(variables_)),
      executor_(bind_batch(objective_, input_->name,
                           sample_shape(*input_, image_shape).with_inserted(0, batch_size),
                           class_count, device)) {
  write_note(*input_, {image_shape, pixel_divisor});
  std::erase_if(variables_, [&](const Variable& variable) {
    return variable.node == input_ || variable.kind == VariableKind::kLabel;
  });
}

void Classifier::initialize(FunctionRef<void(const std::string&)> warn) const {
  for (const Variable& variable : variables_) {
    const NDArray& array = executor_.arrays().at(variable.name());
    initial_value(variable, array.shape(), warn).copy_to(array);
  }
}

void Classifier::feed(const data::ImageBatch& batch) const {
  const NDArray& input = executor_.arrays().at(input_->name);
  batch.images.view(input.shape()).copy_to(input);
  for (const std::string& name : objective_.labels) {
    const NDArray& label = executor_.arrays().at(name);
    targets_for(batch, label.shape()).copy_to(label);
  }
}

void Classifier::forward_backward(const data::ImageBatch& batch) {
  feed(batch);
  executor_.forward(/*training=*/true);
  executor_.backward();
}

void Classifier::predict(const data::ImageBatch& batch) {
  feed(batch);
  executor_.forward(/*training=*/false);
}

void Classifier::score(const data::ImageBatch& batch, Metrics& metrics) const {
  const std::vector<float> scores = executor_.outputs()[0].to_vector();
  const std::size_t width = scores.size() / batch.labels.size();
  for (std::int64_t row = 0; row < std::ssize(batch.labels) - batch.pad; ++row) {
    metrics.add(objective_.loss, std::span(scores).subspan(row * width, width), batch.labels[row]);
  }
}

std::vector<Parameter> Classifier::parameters() const {
  const auto batch_size = static_cast<double>(executor_.arrays().at(input_->name).shape()[0]);
  std::vector<Parameter> parameters;
  for (const Variable& variable : variables_) {
    const auto gradient = executor_.gradients().find(variable.name());
    const NDArray& weight = executor_.arrays().at(variable.name());
    if (gradient == executor_.gradients().end() || !is_floating(weight.dtype())) continue;
    parameters.push_back(
        {.name = variable.name(),
         .weight = weight,
         .gradient = gradient->second.array,
         .gradient_scale = objective_.sums_over_batch ? 1 / batch_size : 1,
         .lr_mult = multiplier(variable, "__lr_mult__", 1),
         // Biases and scales don't decay.
         .wd_mult = multiplier(variable, "__wd_mult__", weight.shape().rank() > 1 ? 1 : 0)});
  }
  return parameters;
}

Checkpoint Classifier::checkpoint() const {
  Checkpoint checkpoint{.symbol = symbol_};
  for (const Variable& variable : variables_) {
    checkpoint.arrays.emplace(variable.name(), executor_.arrays().at(variable.name()));
  }
  return checkpoint;
}

}  // namespace emmex::train
