#pragma once

#include "cli/model.h"
#include "cli/scaling.h"

namespace emmex::cli {

/// Whether it holds floats or uint8 pixels, and not indices or flags.
bool holds_reals(const NDArray& array);

/// A file's arrays as the model's inputs: one array for its only input, else each by its name.
ByName<NDArray> inputs_from(const ArrayList& list, const Model& model, const Scaling& scaling);

}  // namespace emmex::cli
