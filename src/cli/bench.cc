// emmex bench: how long a model's forward pass takes, and where the time goes.

#include <algorithm>
#include <map>

#include "base/profiler.h"
#include "cli/input_shapes.h"
#include "cli/model_files.h"
#include "cli/table.h"
#include "emmex/runtime.h"

namespace emmex::cli {
namespace {

constexpr std::size_t kFewestPasses = 3;

double milliseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

using Pass = std::function<void()>;

// The time of each pass in milliseconds, sorted.
std::vector<double> time_passes(const Pass& pass, double seconds, std::size_t fewest) {
  std::vector<double> times_ms;
  for (const std::int64_t begin = profiler::now_ns();
       times_ms.size() < fewest || milliseconds(profiler::now_ns() - begin) < 1e3 * seconds;) {
    const std::int64_t start = profiler::now_ns();
    pass();
    wait_all();
    times_ms.push_back(milliseconds(profiler::now_ns() - start));
  }
  std::ranges::sort(times_ms);
  return times_ms;
}

// The mean time of each layer, or group of fused layers, in the order in which they first run.
std::vector<std::pair<std::string, double>> time_layers(const Pass& pass, double seconds) {
  profiler::listen_to(profiler::kSymbolic | profiler::kImperative);
  const auto passes = static_cast<double>(time_passes(pass, seconds, kFewestPasses).size());
  profiler::listen_to(0);
  const profiler::Trace trace = profiler::trace(true);
  const auto kept = static_cast<double>(trace.events.size());
  const double weight = (kept + static_cast<double>(trace.dropped_count)) / kept / passes;
  std::vector<std::pair<std::string, double>> layers;
  std::map<std::string, std::size_t> places;
  for (const profiler::Event& step : trace.events) {
    const auto [place, is_new] = places.try_emplace(step.detail, layers.size());
    if (is_new) layers.emplace_back(step.detail.empty() ? "(copies)" : step.detail, 0);
    layers[place->second].second += milliseconds(step.amount) * weight;
  }
  return layers;
}

Report run_bench(const Arguments& arguments) {
  apply_threads_option(arguments);
  const Context device = device_from(arguments);
  const std::unique_ptr<Model> model = open_model(arguments.all("MODEL")[0], arguments, false);
  ByName<NDArray> inputs = model->samples(input_types(arguments, *model));
  model->move_to(device);
  for (auto& [name, array] : inputs) array = array.to(device);
  const Pass pass = model->forward_pass(inputs);
  const double seconds = arguments.amount("--seconds").value_or(2);

  const double first_ms = time_passes(pass, 0, 1)[0];
  const std::vector<double> times_ms = time_passes(pass, seconds, kFewestPasses);
  const double median_ms = times_ms[times_ms.size() / 2];
  const Shape input = inputs.empty() ? Shape{} : inputs.at(model->inputs()[0]).shape();
  const double per_second = 1e3 * static_cast<double>(input.rank() == 0 ? 1 : input[0]) / median_ms;

  const auto layers = time_layers(pass, seconds / 2);
  double total_ms = 0;
  for (const auto& [nodes, mean_ms] : layers) total_ms += mean_ms;
  std::vector<TableRow> rows = {{"ms", "Share", "Layers"}};
  Json::Array listed;
  for (const auto& [nodes, mean_ms] : layers) {
    rows.push_back({text("{:.3f}", mean_ms), text("{:.1f}%", 100 * mean_ms / total_ms), nodes});
    listed.emplace_back(Json::Object{{"nodes", nodes}, {"ms", mean_ms}});
  }
  const std::vector<TableRow> totals = {
      {"Latency", text("{:.3f} ms, the median of {} passes from {:.3f} to {:.3f}", median_ms,
                       times_ms.size(), times_ms.front(), times_ms.back())},
      {"Throughput", text("{:.1f} samples/s", per_second)},
      {"First pass", text("{:.1f} ms", first_ms)},
      {"Threads", std::to_string(thread_count())}};
  return {.json = {{"latency_ms", median_ms},
                   {"samples_per_second", per_second},
                   {"first_pass_ms", first_ms},
                   {"passes", times_ms.size()},
                   {"threads", thread_count()},
                   {"layers", std::move(listed)}},
          .text = table(rows, "rrl") + "\n" + table(totals, "ll")};
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .summary = "Time a model's forward pass, as a whole and by layer",
          .examples =
              "  emmex bench checkpoints/convnet\n  emmex bench resnet-symbol.json --shape "
              "32,3,224,224",
          .options = {{"MODEL", "PATH", "A .onnx or .pt file, a graph or a checkpoint's prefix"},
                      shape_option(),
                      dtype_option(),
                      {"--seconds", "S", "How long to time it (default: 2)"},
                      params_option(),
                      device_option(),
                      threads_option()},
          .run = run_bench};
}

}  // namespace emmex::cli
