#include "train/run_state.h"

#include <algorithm>

#include "array/state.h"
#include "base/parse.h"
#include "io/formats/checkpoint.h"
#include "io/formats/json.h"

namespace emmex::train {
namespace {

using formats::Json;

// Later releases must still open every earlier format; docs/formats.md describes them.
constexpr int kFormat = 1;
constexpr std::string_view kRunName = "emmex:run";
constexpr std::string_view kGraphName = "emmex:graph";
constexpr std::string_view kOptimizerTag = "optimizer:";

std::int64_t count_in(const Json& object, std::string_view key, std::int64_t least = 0) {
  const std::int64_t count = object.at(key).integer();
  if (count < least) fail("'{}' must be at least {}, not {}", key, least, count);
  return count;
}

Json json_of(const Metrics& metrics) {
  return Json::Object{
      {"samples", metrics.samples}, {"correct", metrics.correct}, {"loss_sum", metrics.loss_sum}};
}

Metrics metrics_from(const Json& json) {
  return {count_in(json, "samples"), count_in(json, "correct"), json.at("loss_sum").number()};
}

Json json_of(const RunState& state) {
  Json::Array history;
  for (const EpochResult& epoch : state.history) {
    history.emplace_back(
        Json::Object{{"train", json_of(epoch.train)}, {"test", json_of(epoch.test)}});
  }
  const Settings& settings = state.settings;
  Json::Object json = {{"format", kFormat},
                       {"epochs", settings.epochs},
                       {"batch_size", settings.batch_size},
                       {"optimizer", settings.optimizer},
                       {"learning_rate", settings.learning_rate},
                       {"schedule", settings.schedule},
                       {"weight_decay", settings.weight_decay},
                       {"seed", settings.seed},
                       {"model", state.model_name},
                       {"data_folder", state.data_folder},
                       {"data_checksum", state.data_checksum},
                       {"threads", state.thread_count},
                       {"history", std::move(history)},
                       {"batches_done", state.batches_done},
                       {"tally", json_of(state.metrics)}};
  const auto& [size, channels, label_column, default_size] = state.data_options;
  if (settings.workers > 1) json.emplace_back("workers", settings.workers);
  if (size) json.emplace_back("image_size", to_string(*size));
  if (default_size) json.emplace_back("default_image_size", to_string(*default_size));
  if (channels) json.emplace_back("image_channels", *channels);
  if (label_column) json.emplace_back("label_column", *label_column);
  return json;
}

RunState state_from(const Json& json) {
  if (const std::int64_t format = json.at("format").integer(); format != kFormat) {
    fail("it has format {}, but this release reads format {}; a newer Emmex can resume it", format,
         kFormat);
  }
  RunState state{.settings = {.epochs = count_in(json, "epochs"),
                              .batch_size = count_in(json, "batch_size", 1),
                              .optimizer = json.at("optimizer").string(),
                              .learning_rate = json.at("learning_rate").number(),
                              .schedule = json.at("schedule").string(),
                              .weight_decay = json.at("weight_decay").number(),
                              .seed = count_in(json, "seed")},
                 .model_name = json.at("model").string(),
                 .data_folder = json.at("data_folder").string(),
                 .data_checksum = count_in(json, "data_checksum"),
                 .thread_count = count_in(json, "threads", 1),
                 .batches_done = count_in(json, "batches_done"),
                 .metrics = metrics_from(json.at("tally"))};
  auto& [size, channels, label_column, default_size] = state.data_options;
  if (json.member("workers") != nullptr) state.settings.workers = count_in(json, "workers", 1);
  if (const auto given = json.member("image_size")) size = parse_shape(given->string());
  if (const auto given = json.member("default_image_size"))
    default_size = parse_shape(given->string());
  if (size.value_or(default_size.value_or(Shape{1, 1})).rank() != 2)
    fail("an image size has two dimensions");
  if (const auto given = json.member("image_channels")) channels = given->integer();
  if (const auto given = json.member("label_column")) label_column = given->string();
  for (const Json& epoch : json.at("history").elements()) {
    state.history.push_back({metrics_from(epoch.at("train")), metrics_from(epoch.at("test"))});
  }
  return state;
}

std::string text_named(const ArrayList& list, std::string_view name) {
  const std::size_t index = std::ranges::find(list.names, name) - list.names.begin();
  if (index == list.names.size() || list.arrays[index].is_none()) {
    fail("it is no state of a training run: it lacks '{}'", name);
  }
  return std::string(chars_of(bytes_of(list.arrays[index])));
}

}  // namespace

void save_run_state(const Path& path, const RunState& state) {
  ArrayList list = formats::tagged_arrays(state.checkpoint);
  for (const auto& [name, array] : state.optimizer_state) {
    list.names.push_back(std::string(kOptimizerTag) + name);
    list.arrays.push_back(array);
  }
  const auto add_text = [&](std::string_view name, const std::string& content) {
    list.names.emplace_back(name);
    list.arrays.push_back(
        NDArray::from_bytes({std::ssize(content)}, DType::kUint8, bytes_of(content)));
  };
  add_text(kGraphName, to_json(state.checkpoint.symbol));
  add_text(kRunName, dump_json(json_of(state)));
  save_arrays(path, list, ArrayFormat::kParams);
}

RunState load_run_state(const Path& path) { return parse_file(path, run_state_from_bytes); }

RunState run_state_from_bytes(ByteView bytes) {
  const ArrayList list = arrays_from_bytes(bytes);
  RunState state = state_from(formats::parse_json(text_named(list, kRunName)));
  state.checkpoint.symbol = symbol_from_json(text_named(list, kGraphName));
  state.checkpoint.arrays = formats::arrays_for(state.checkpoint.symbol, list);
  for (std::size_t i = 0; i < list.names.size(); ++i) {
    if (!list.names[i].starts_with(kOptimizerTag)) continue;
    state.optimizer_state.emplace(list.names[i].substr(kOptimizerTag.size()), list.arrays[i]);
  }
  return state;
}

}  // namespace emmex::train
