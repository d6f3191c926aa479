#pragma once

// The preprocessing used in training, noted on the input variable so that prediction can repeat it.
// The notes are `__key__` attributes, which MXNet keeps and otherwise ignores.

#include <optional>

#include "graph/node.h"

namespace emmex::train {

struct InputNote {
  /// Channels, height and width.
  Shape image_shape;
  /// What pixels from 0 to 255 were divided by.
  double pixel_divisor = 1;
};

void write_note(graph::Node& input, const InputNote& note);
std::optional<InputNote> read_note(const graph::Node& input);

/// The shape in which the input takes one image: as its `__shape__` says, such as flat, else as
/// channels, height and width.
Shape sample_shape(const graph::Node& input, const Shape& image_shape);

}  // namespace emmex::train
