#pragma once

// An image classifier bound for training and inference.

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "emmex/executor.h"
#include "emmex/io.h"
#include "io/data/labeled_images.h"
#include "io/formats/variables.h"
#include "train/objective.h"
#include "train/optimizer.h"

namespace emmex::train {

/// A graph of one input, bound to an Executor for batches of images of one size.
class Classifier {
 public:
  /// All parameters start at zero. The graph's input gains an InputNote.
  Classifier(const Symbol& symbol, const Shape& image_shape, int class_count,
             std::int64_t batch_size, float pixel_divisor = data::kPixelDivisor,
             Context device = cpu());

  /// Draws each parameter's first value; emmex::seed decides them.
  void initialize(FunctionRef<void(const std::string&)> warn) const;

  /// Submits the forward and backward passes of training.
  void forward_backward(const data::ImageBatch& batch);
  /// Submits the forward pass of inference.
  void predict(const data::ImageBatch& batch);
  /// Waits for the scores of the last forward pass, which was over `batch`, and adds its metrics.
  void score(const data::ImageBatch& batch, Metrics& metrics) const;

  std::vector<Parameter> parameters() const;
  /// The graph as it was given, with the live weights and auxiliary states.
  Checkpoint checkpoint() const;

 private:
  void feed(const data::ImageBatch& batch) const;

  Symbol symbol_;
  Objective objective_;
  std::vector<formats::Variable> variables_;
  std::shared_ptr<graph::Node> input_;
  Executor executor_;
};

}  // namespace emmex::train
