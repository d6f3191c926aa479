#pragma once

// A graph with casts that make its compute-heavy operators compute in 16 bits.

#include "emmex/symbol.h"

namespace emmex::passes {

struct PrecisionRequest {
  /// An operator that needs float32 when a parameter has one of some values.
  struct Condition {
    std::string op;
    std::string parameter;
    std::vector<std::string> values;
  };

  /// float16 or bfloat16.
  DType dtype = DType::kBfloat16;
  /// Operators, by any of their names. All others take their inputs as they come, if they can.
  std::vector<std::string> low_precision_operators{};
  std::vector<std::string> float32_operators{};
  std::vector<std::string> widest_operators{};
  std::vector<Condition> float32_conditions{};
  /// The names of nodes that stay as they are. So do those whose `__opt_constraint__` forbids AMP.
  std::vector<std::string> excluded_nodes{};
  /// Of some variables; the others are float32 unless the graph tells otherwise.
  ByName<DType> dtypes{};
  /// The variables that gain a `__dtype__`, to which the caller then converts their values.
  std::vector<std::string> parameters{};
  /// Whether that is the 16-bit dtype, for a parameter that is only read in 16 bits.
  bool casts_parameters = false;
  /// If not empty, such a parameter also has the dtype's name in this attribute.
  std::string cast_attribute{};
  /// Whether the outputs are cast back to the dtypes that they had.
  bool restores_outputs = false;
};

/// Automatic mixed precision: a copy of the graph with the casts that the request asks for.
Symbol with_reduced_precision(const Symbol& symbol, const PrecisionRequest& request);

}  // namespace emmex::passes
