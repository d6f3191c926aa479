#pragma once

// The dimensions that an export leaves open, as symbols.

#include "base/function_ref.h"
#include "base/shape_env.h"

namespace emmex::graph {

struct OpenInput {
  std::string name;
  /// kUnknownDimension where it is open.
  Shape shape;
  /// That axis is open too, and equal in all inputs that have one.
  int batch_axis = -1;
  /// Sizes that the model is known to take, if any.
  Shape example = Shape::unknown();
};

struct OpenShapes {
  struct Source {
    int input = 0;
    int axis = 0;
    bool is_batch = false;
  };

  /// One for each input.
  std::vector<Shape> shapes;
  /// Where each symbol can be read, by its position.
  std::vector<Source> sources;
};

/// Calls `run` with numbers for the open dimensions, and with others while it throws. The batch
/// size stays that of the shapes, where they have one.
void with_sample_shapes(const std::vector<OpenInput>& inputs,
                        FunctionRef<void(const std::vector<Shape>&)> run);

/// Calls `write` with symbols for the open dimensions. Whatever needs one to be fixed throws, so
/// its error names the node.
void with_open_shapes(const std::vector<OpenInput>& inputs,
                      FunctionRef<void(const OpenShapes&)> write);

}  // namespace emmex::graph
