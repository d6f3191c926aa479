#pragma once

// Layers as MXNet's fused nodes, so that only what leaves such a node needs a range.

#include "passes/rewriting.h"

namespace emmex::passes {

/// Whose names a rewritten graph has: those of MXNet 1.9, or of 2.0.
enum class Dialect { kMkldnn, kOnednn };

/// Before quantization, it joins each Convolution and FullyConnected with what follows it. After
/// calibration, it joins those nodes with the conversions of their results.
Symbol fused_for_quantization(const Symbol& symbol, Dialect dialect);

/// A fused node of just this layer, under its name.
NodePointer fused_alone(const NodePointer& layer, Dialect dialect);

}  // namespace emmex::passes
