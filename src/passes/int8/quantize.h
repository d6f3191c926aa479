#pragma once

// A float32 graph as one of quantized operators, with the conversions between the two kinds.

#include "passes/int8/fusion.h"

namespace emmex::passes {

struct QuantizeRequest {
  Dialect dialect = Dialect::kMkldnn;
  std::vector<std::string> excluded_nodes{};
  std::vector<std::string> excluded_operators{};
  /// The caller quantizes those of these variables that are a layer's `..weight` or `..bias`, and
  /// provides them as NAME_quantize, NAME_quantize_min and NAME_quantize_max.
  std::vector<std::string> offline_parameters{};
  /// Of activations: "int8", "uint8", or "auto" for uint8 where calibration finds none negative.
  std::string dtype = "auto";
  /// "full" quantizes all that can be; "smart" only layers, and cheap elementwise ops after them.
  std::string mode = "smart";
  /// "tensor-wise", or "channel-wise" for a scale for each filter of every layer.
  std::string granularity = "tensor-wise";
  /// Whether the float32 values that enter quantized operators are to be calibrated too.
  bool calibrates_inputs = true;
};

struct QuantizedGraph {
  Symbol symbol;
  /// What calibration should observe in the float32 graph, under the names that a monitor gets.
  std::vector<std::string> observed;
};

/// Replaces operators with their quantized forms; calibration can fix the ranges afterwards.
QuantizedGraph quantized_graph(const Symbol& symbol, const QuantizeRequest& request);

struct Interval {
  float low = 0;
  float high = 0;
};

/// With those ranges fixed. A conversion that gets none measures its own on each run.
Symbol with_calibration(const Symbol& quantized, const ByName<Interval>& ranges);

}  // namespace emmex::passes
