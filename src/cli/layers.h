#pragma once

// A graph as people think of it: inputs and operators, with the weights folded into their layers.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emmex/symbol.h"

namespace emmex::cli {

struct Layer {
  struct Source {
    /// A position among the layers.
    std::size_t layer;
    Shape shape;
  };

  std::string name;
  /// Empty for an input.
  std::string op;
  std::vector<Source> sources{};
  std::vector<Shape> outputs{};
  /// Elements of the weights that it is the first to use. None where a shape is unknown.
  std::optional<std::int64_t> parameters = 0;
  /// The same for auxiliary states.
  std::optional<std::int64_t> auxiliary = 0;
  /// Two for each multiply-add of a convolution or a matrix product; other work isn't counted.
  std::optional<std::int64_t> flops = 0;
};

/// `known` has shapes for the inputs and the weights.
std::vector<Layer> layers_of(const Symbol& symbol, const std::vector<std::string>& input_names,
                             const ByName<Shape>& known);

/// None if either is unknown. A sum that overflows is as good as unknown.
std::optional<std::int64_t> plus(std::optional<std::int64_t> a, std::optional<std::int64_t> b);

/// The sum of one count over all layers; none if one is unknown.
std::optional<std::int64_t> total(const std::vector<Layer>& layers,
                                  std::optional<std::int64_t> Layer::* count);

/// The layers in Graphviz's language.
std::string dot_of(const std::vector<Layer>& layers);

}  // namespace emmex::cli
