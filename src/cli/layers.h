#pragma once

// A model as the layers that `inspect` lists: inputs and operators, each with its own weights.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::onnx {
class ImportedModel;
}

namespace emmex::cli {

struct Layer {
  struct Input {
    /// A position among the layers.
    std::size_t layer;
    Shape shape;
  };

  std::string name;
  /// Empty for an input.
  std::string op;
  std::vector<Input> inputs{};
  std::vector<Shape> outputs{};
  /// Elements of the weights that it is the first to use. None where a shape is unknown.
  std::optional<std::int64_t> parameters = 0;
  /// Elements of the auxiliary states, such as BatchNorm's statistics, that it is the first to use.
  std::optional<std::int64_t> auxiliary = 0;
  /// Two for each multiply-add of a convolution or a matmul; other work isn't counted.
  std::optional<std::int64_t> flops = 0;
};

/// `known` has shapes for the inputs and the weights.
std::vector<Layer> layers_of(const Symbol& symbol, const std::vector<std::string>& input_names,
                             const ByName<Shape>& known);
/// `shapes` has those of the inputs. With examples of them, all shapes and the FLOPs are known.
std::vector<Layer> layers_of(const onnx::ImportedModel& model, ByName<Shape> shapes,
                             const std::optional<std::vector<NDArray>>& examples);

/// The sum; none if either is unknown or it overflows.
std::optional<std::int64_t> plus(std::optional<std::int64_t> a, std::optional<std::int64_t> b);

/// The sum of one count over all layers; none if one is unknown.
std::optional<std::int64_t> total(const std::vector<Layer>& layers,
                                  std::optional<std::int64_t> Layer::* count);

/// The layers in Graphviz's language.
std::string dot_of(const std::vector<Layer>& layers);

}  // namespace emmex::cli
