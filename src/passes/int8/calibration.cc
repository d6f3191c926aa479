#include "passes/int8/calibration.h"

#include <algorithm>
#include <cmath>

#include "base/collections.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "emmex/executor.h"
#include "ops/quantized/entropy.h"
#include "passes/int8/quantize.h"

namespace emmex::passes {
namespace {

constexpr std::int64_t kBins = 8001;
constexpr std::int64_t kSignedLevels = 255;
constexpr std::int64_t kUnsignedLevels = 511;

using Observer = FunctionRef<void(const std::string& name, const std::vector<float>& values)>;

// Shows every output of the symbol for every batch.
void observe(const Symbol& symbol, const ByName<NDArray>& saved, const CalibrationData& data,
             Observer observer) {
  const std::vector<std::string> names = symbol.outputs();
  const graph::NodeOrder order(symbol);
  for (std::int64_t number = 0; number < data.batches; ++number) {
    ByName<NDArray> given = data.batch(number);
    given.insert(saved.begin(), saved.end());
    ByName<NDArray> used;
    for (const Node* variable : order.variables()) used.insert(given.extract(variable->name));
    const std::vector<NDArray> outputs =
        Executor::simple_bind(symbol, std::move(used), GradReq::kNull).forward();
    for (std::size_t i = 0; i < names.size(); ++i) observer(names[i], outputs[i].to_vector());
  }
}

void widen(Interval& range, const std::string& name, const std::vector<float>& values) {
  for (const float value : values) {
    if (!std::isfinite(value)) fail("'{}' is {} for the calibration's data", name, value);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
}

double magnitude_of(const Interval& range) { return std::max(-range.low, range.high); }

// Zeros are exact in every range, and a ReLU's many would outweigh all else.
void count(std::vector<double>& bins, const Interval& range, const std::vector<float>& values) {
  bins.resize(kBins);
  for (const float value : values) {
    if (value == 0) continue;
    const double place = (value / magnitude_of(range) + 1) * kBins / 2;
    ++bins[static_cast<std::size_t>(std::clamp<double>(place, 0, kBins - 1))];
  }
}

Interval clipped(const Interval& range, const std::vector<double>& bins) {
  std::vector<double> edges(kBins + 1);
  for (std::int64_t i = 0; i <= kBins; ++i)
    edges[i] = (2.0 * static_cast<double>(i) / kBins - 1) * magnitude_of(range);
  const auto limit = static_cast<float>(
      entropy_threshold(bins, edges, range.low < 0 ? kSignedLevels : kUnsignedLevels).value);
  return {std::max(range.low, -limit), std::min(range.high, limit)};
}

ByName<Interval> ranges_of(const Symbol& observed, const ByName<NDArray>& saved,
                           const CalibrationData& data, Calibration method) {
  ByName<Interval> ranges;
  observe(observed, saved, data,
          [&](const std::string& name, const auto& values) { widen(ranges[name], name, values); });
  if (method == Calibration::kMinMax) return ranges;
  ByName<std::vector<double>> histograms;
  observe(observed, saved, data, [&](const std::string& name, const auto& values) {
    count(histograms[name], ranges[name], values);
  });
  for (auto& [name, range] : ranges) range = clipped(range, histograms[name]);
  return ranges;
}

void require_layers(const Symbol& symbol, const std::vector<std::string>& names) {
  const graph::NodeOrder order(symbol);
  for (const std::string& name : names) {
    if (std::ranges::count(order.nodes(), name, &Node::name) == 0)
      fail("the model has no layer '{}' to exclude", name);
  }
}

}  // namespace

Checkpoint quantized_model(const Checkpoint& model, const CalibrationData& data, Calibration method,
                           const std::vector<std::string>& excluded_nodes) {
  if (data.batches < 1) fail("calibration needs at least one batch");
  require_layers(model.symbol, excluded_nodes);
  const Symbol fused = fused_for_quantization(model.symbol, Dialect::kMkldnn);
  const QuantizedGraph graph =
      quantized_graph(fused, {.excluded_nodes = excluded_nodes, .granularity = "channel-wise"});
  if (graph.observed.empty())
    fail("the model has no Convolution or FullyConnected that is left to be quantized");
  const Symbol internals = fused.internals();
  const std::vector<Symbol> observed =
      map_to_vector(graph.observed, [&](const auto& name) { return internals.output(name); });
  const Symbol calibrated = with_calibration(
      graph.symbol, ranges_of(Symbol::group(observed), model.arrays, data, method));
  return {fused_for_quantization(calibrated, Dialect::kMkldnn), model.arrays};
}

}  // namespace emmex::passes
