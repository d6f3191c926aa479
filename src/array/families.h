#pragma once

// The families of opaque operators, which compute with arrays and not with primitives.

#include "ops/registry.h"

namespace emmex::ops {

void add_control_flow_ops(Registry& ops);
void add_custom_ops(Registry& ops);
void add_data_dependent_ops(Registry& ops);
void add_least_squares_op(Registry& ops);

}  // namespace emmex::ops
