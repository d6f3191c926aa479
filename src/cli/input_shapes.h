#pragma once

#include "cli/model.h"

namespace emmex::cli {

Option shape_option();
/// Those of that option; else, for a single input, the shape that the model suggests, if any.
ByName<Shape> input_shapes(const Arguments& arguments, const Model& model);

}  // namespace emmex::cli
