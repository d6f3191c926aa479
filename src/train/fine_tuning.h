#pragma once

// Adapts a checkpoint to another number of classes.

#include <string>

#include "base/function_ref.h"
#include "emmex/io.h"

namespace emmex::train {

/// For fine-tuning: unless the last layer has that many classes, it gets the new width and loses
/// its weights, and `on_note` is told.
Checkpoint with_classes(Checkpoint checkpoint, int class_count,
                        FunctionRef<void(const std::string&)> on_note);

}  // namespace emmex::train
