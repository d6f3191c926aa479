// emmex bench: how long a model's forward pass takes, and where the time goes.

#include <algorithm>
#include <map>

#include "base/profiler.h"
#include "cli/input_shapes.h"
#include "cli/table.h"
#include "emmex/executor.h"
#include "emmex/random.h"
#include "emmex/runtime.h"
#include "formats/checkpoint_files.h"

namespace emmex::cli {
namespace {

constexpr std::size_t kFewestPasses = 3;

double milliseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

// The inputs are noise, and so are the weights that were not saved.
Executor bind_with_noise(const Model& model, const ByName<Shape>& inputs) {
  const Inferred<Shape> shapes = model.symbol().infer_shapes(model.known_shapes(inputs));
  ByName<NDArray> arrays = model.checkpoint().arrays;
  ByName<DType> saved_types;
  for (const auto& [name, array] : arrays) saved_types[name] = array.dtype();
  const Inferred<DType> types = model.symbol().infer_types(saved_types);
  for (std::size_t i = 0; const std::string& name : model.symbol().arguments()) {
    const Shape& shape = shapes.arguments[i++];
    if (!arrays.contains(name))
      arrays[name] = random::uniform(shape, -0.1, 0.1).as_type(types.arguments[i - 1]);
  }
  for (std::size_t i = 0; const std::string& name : model.symbol().auxiliary_states()) {
    const Shape& shape = shapes.auxiliary_states[i++];
    if (!arrays.contains(name)) arrays[name] = NDArray::ones(shape, types.auxiliary_states[i - 1]);
  }
  return {model.symbol(), std::move(arrays)};
}

// In ascending order.
std::vector<double> time_passes(Executor& executor, double seconds, std::size_t fewest) {
  std::vector<double> times_ms;
  for (const std::int64_t begin = profiler::now_ns();
       times_ms.size() < fewest || milliseconds(profiler::now_ns() - begin) < 1e3 * seconds;) {
    const std::int64_t start = profiler::now_ns();
    executor.forward();
    wait_all();
    times_ms.push_back(milliseconds(profiler::now_ns() - start));
  }
  std::ranges::sort(times_ms);
  return times_ms;
}

// The mean time of the steps of each set of nodes, in the order in which they first run.
std::vector<std::pair<std::string, double>> time_layers(Executor& executor, double seconds) {
  profiler::listen_to(profiler::kSymbolic);
  const auto passes = static_cast<double>(time_passes(executor, seconds, kFewestPasses).size());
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

Report run(const Arguments& arguments) {
  apply_threads_option(arguments);
  const Path path = arguments.all("MODEL")[0];
  const std::optional<std::string> params = arguments.word("--params");
  const Path symbol = params ? symbol_beside_params(path) : formats::find_symbol(path);
  const Model model(
      symbol,
      params ? *params : (formats::is_weights(path) ? path : formats::params_named_for(symbol)));
  Executor executor = bind_with_noise(model, input_shapes(arguments, model));
  const double seconds = arguments.amount("--seconds").value_or(2);

  const double first_ms = time_passes(executor, 0, 1)[0];
  const std::vector<double> times_ms = time_passes(executor, seconds, kFewestPasses);
  const double median_ms = times_ms[times_ms.size() / 2];
  const Shape input =
      model.inputs().empty() ? Shape{} : executor.arrays().at(model.inputs()[0]).shape();
  const double per_second = 1e3 * static_cast<double>(input.rank() == 0 ? 1 : input[0]) / median_ms;

  const auto layers = time_layers(executor, seconds / 2);
  double total_ms = 0;
  for (const auto& [nodes, mean_ms] : layers) total_ms += mean_ms;
  std::vector<Row> rows = {{"ms", "Share", "Layers"}};
  Json::Array listed;
  for (const auto& [nodes, mean_ms] : layers) {
    rows.push_back({text("{:.3f}", mean_ms), text("{:.1f}%", 100 * mean_ms / total_ms), nodes});
    listed.emplace_back(Json::Object{{"nodes", nodes}, {"ms", mean_ms}});
  }
  const std::vector<Row> totals = {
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
          .options = {{"MODEL", "PATH", "A graph or a checkpoint's prefix"},
                      shape_option(),
                      {"--seconds", "S", "How long to time it (default: 2)"},
                      params_option(),
                      threads_option()},
          .run = run};
}

}  // namespace emmex::cli
