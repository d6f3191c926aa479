#pragma once

// The families of operators whose nodes hold a subgraph. They borrow the parameters of the others.

#include "ops/registry.h"

namespace emmex::passes {

void add_subgraph_ops(ops::Registry& registry);
void add_attention_ops(ops::Registry& registry);
void add_fused_ops(ops::Registry& registry);

}  // namespace emmex::passes
