#pragma once

// Adapts a checkpoint to another number of classes.

#include <string>

#include "base/function_ref.h"
#include "emmex/io.h"

namespace emmex::train {

/// The checkpoint itself if its last layer has that many classes. Otherwise that layer gets
/// the new width and loses its arrays, and `tell` hears of it.
Checkpoint with_classes(Checkpoint checkpoint, int class_count,
                        FunctionRef<void(const std::string&)> tell);

}  // namespace emmex::train
