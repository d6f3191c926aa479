#pragma once

// The families of operators that decode and crop images.

#include "ops/registry.h"

namespace emmex::ops {

void add_cropping_ops(Registry& ops);
void add_decoding_ops(Registry& ops);

}  // namespace emmex::ops
