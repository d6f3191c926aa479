#pragma once

// The built-in models.

#include <string_view>
#include <vector>

#include "emmex/symbol.h"

namespace emmex::train {

std::vector<std::string_view> model_names();

/// A built-in classifier of NCHW images: its input is "data" and its loss layer "softmax".
Symbol build_model(std::string_view name, int class_count);

}  // namespace emmex::train
