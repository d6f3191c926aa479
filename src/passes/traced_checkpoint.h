#pragma once

// From a function on proxies to a checkpoint: how scripts and ONNX models become MXNet's graphs.

#include "array/tracer/tracer.h"
#include "emmex/io.h"
#include "emmex/module.h"
#include "graph/formula.h"

namespace emmex::passes {

struct TracedFunction {
  /// Examples, of which only the types count.
  std::vector<Named<NDArray>> inputs;
  /// The arrays that keep their names. Any other that it reads becomes "constantN".
  std::vector<Named<NDArray>> weights;
  /// From a placeholder for each input to the outputs.
  std::function<tracer::Proxies(const tracer::Proxies&)> trace;
  /// kClassic suits only a function whose operators take and return neither bools nor scalars.
  graph::EntryTypes types = graph::EntryTypes::kExact;
};

Checkpoint checkpoint_of(const TracedFunction& function, const CheckpointOptions& options);

/// A variable that states its dtype.
Symbol typed_variable(const std::string& name, DType dtype);

}  // namespace emmex::passes
