// emmex predict: runs a model on images or arrays, and shows or saves its outputs.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/unicode.h"
#include "cli/command.h"
#include "cli/input_shapes.h"
#include "cli/model_files.h"
#include "cli/outputs.h"
#include "cli/preprocessing.h"
#include "cli/table.h"
#include "emmex/io.h"
#include "io/data/class_names.h"
#include "io/data/decode.h"
#include "io/formats/binary.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/listing.h"

namespace emmex::cli {
namespace {

/// The result for one input file.
struct Prediction {
  std::string input;
  /// One for each of the graph's outputs.
  std::vector<NDArray> outputs;
};

struct Ranking {
  std::int64_t top = 5;
  /// They apply to the outputs that have as many classes.
  std::vector<std::string> labels{};
};

// The top-k indices. NaN ranks first, so that a broken model shows; ties go to the lower index.
std::vector<std::int64_t> best_indices(std::span<const double> scores, std::int64_t count) {
  std::vector<std::int64_t> indices(scores.size());
  std::iota(indices.begin(), indices.end(), 0);
  count = std::min(count, std::ssize(scores));
  std::ranges::partial_sort(indices, indices.begin() + count, {}, [&](std::int64_t index) {
    return std::pair(std::isnan(scores[index]) ? -HUGE_VAL : -scores[index], index);
  });
  indices.resize(count);
  return indices;
}

void describe_scores(const NDArray& output, const Ranking& ranking, Json::Object& json,
                     std::string& lines) {
  const std::vector<double> values = output.to_vector<double>();
  const std::int64_t sample_count = output.shape()[0];
  const std::int64_t class_count = output.shape()[1];
  const bool has_labels = std::ssize(ranking.labels) == class_count;
  Json::Array samples;
  std::vector<TableRow> rows;
  for (std::int64_t sample = 0; sample < sample_count; ++sample) {
    const auto scores = std::span(values).subspan(sample * class_count, class_count);
    Json::Array best;
    for (const std::int64_t index : best_indices(scores, ranking.top)) {
      const std::string label = has_labels ? ranking.labels[index] : "";
      rows.push_back({sample_count > 1 && best.empty() ? text("  [{}]", sample) : "",
                      text("{:.4f}", scores[index]), text("class {}", index), label});
      best.emplace_back(Json::Object{
          {"index", index}, {"label", has_labels ? label : Json()}, {"score", scores[index]}});
    }
    samples.emplace_back(std::move(best));
  }
  json.emplace_back("top", std::move(samples));
  lines += table(rows, "lrll");
}

void describe_range(const NDArray& output, Json::Object& json, std::string& lines) {
  constexpr std::size_t kMostShown = 16;
  const std::vector<double> values = output.to_vector<double>();
  if (values.size() <= kMostShown) {
    json.emplace_back("values", Json::Array(values.begin(), values.end()));
    for (const double value : values) lines += text("  {:.6g}", value);
    lines += '\n';
    return;
  }
  const auto [low, high] = std::ranges::minmax(values);
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  json.insert(json.end(), {{"min", low}, {"mean", mean}, {"max", high}});
  lines += text("  min {:.6g}  mean {:.6g}  max {:.6g}\n", low, mean, high);
}

// The arrays along their first axis, if they agree in the other axes; else a handle to none.
NDArray concatenated(const std::vector<NDArray>& parts) {
  const NDArray& first = parts.front();
  if (parts.size() == 1) return first;
  if (first.shape().rank() == 0) return {};
  Shape shape = first.shape().with(0, 0);
  Bytes elements;
  for (const NDArray& part : parts) {
    if (part.shape().rank() != shape.rank() || part.shape().without(0) != shape.without(0))
      return {};
    shape[0] += part.shape()[0];
    formats::append_elements(elements, part);
  }
  return NDArray::from_bytes(shape, first.dtype(), elements);
}

// Each output of all predictions as one array under its name. Where the shapes don't allow that,
// it is `NAME.0`, `NAME.1` and so on, by input.
ArrayList gathered(const std::vector<Prediction>& predictions,
                   const std::vector<std::string>& output_names) {
  ArrayList list;
  const auto add = [&](std::string name, const NDArray& array) {
    // Nodes may share a name, but an archive's members may not.
    while (std::ranges::count(list.names, name) > 0) name += '_';
    list.names.push_back(std::move(name));
    list.arrays.push_back(array);
  };
  for (std::size_t output = 0; output < output_names.size(); ++output) {
    std::vector<NDArray> parts(predictions.size());
    std::ranges::transform(predictions, parts.begin(), [&](const Prediction& prediction) {
      return prediction.outputs[output];
    });
    if (const NDArray whole = concatenated(parts); !whole.is_none()) {
      add(output_names[output], whole);
      continue;
    }
    for (std::size_t i = 0; i < parts.size(); ++i)
      add(text("{}.{}", output_names[output], i), parts[i]);
  }
  return list;
}

// The number of classes if the shape is that of a score for each sample and class, else 0.
std::int64_t class_count_of(const Shape& shape) {
  const bool is_scores = shape.rank() >= 2 && shape[1] > 1 && shape.without(0).size() == shape[1];
  return is_scores ? shape[1] : 0;
}

// The best classes of each sample, and the range of the outputs that are no scores.
Report describe(const std::vector<Prediction>& predictions,
                const std::vector<std::string>& output_names, const Ranking& ranking) {
  Report report;
  Json::Array results;
  for (const Prediction& prediction : predictions) {
    Json::Array outputs;
    for (std::size_t i = 0; i < output_names.size(); ++i) {
      const NDArray& output = prediction.outputs[i];
      report.text +=
          printable(text("{}: {} {}", prediction.input, output_names[i], compact(output.shape())));
      report.text += '\n';
      Json::Object json = {
          {"name", output_names[i]}, {"shape", output.shape()}, {"dtype", name_of(output.dtype())}};
      if (class_count_of(output.shape()) > 0) {
        describe_scores(output, ranking, json, report.text);
      } else {
        describe_range(output, json, report.text);
      }
      outputs.emplace_back(std::move(json));
    }
    results.emplace_back(
        Json::Object{{"input", prediction.input}, {"outputs", std::move(outputs)}});
  }
  report.json.emplace_back("results", std::move(results));
  return report;
}

// Bounds the memory for a whole data set in one array. Only a model from `emmex train` is known to
// treat samples independently.
constexpr std::int64_t kTrainedBatchSize = 256;

// Floats may round, but a whole number must stay what it is.
NDArray converted_for(const std::string& input, const NDArray& array, DType dtype) {
  NDArray result = array.as_type(dtype);
  if (is_floating(dtype) || dtype == array.dtype()) return result;
  const std::vector<double> given = array.to_vector<double>();
  const std::vector<double> taken = result.to_vector<double>();
  const auto changed = std::ranges::mismatch(given, taken).in1;
  if (changed != given.end())
    fail("the model takes '{}' as {}, which cannot hold the value {}", input, dtype, *changed);
  return result;
}

// Runs a model on a few samples at a time.
class Runner {
 public:
  Runner(Model& model, std::optional<std::int64_t> batch_size)
      : model_(model), batch_size_(batch_size) {}

  std::vector<NDArray> run(const ByName<NDArray>& inputs) {
    if (inputs.empty()) return run_whole(inputs);
    const Shape& first = inputs.begin()->second.shape();
    if (!batch_size_ || first.rank() == 0 || first[0] <= *batch_size_) return run_whole(inputs);
    std::vector<std::vector<NDArray>> parts;
    for (std::int64_t begin = 0; begin < first[0]; begin += *batch_size_) {
      const std::int64_t end = std::min(begin + *batch_size_, first[0]);
      ByName<NDArray> batch;
      for (const auto& [name, array] : inputs) {
        require_batch_axis(name, array, first[0]);
        batch.emplace(name, array.slice(begin, end));
      }
      const std::vector<NDArray> outputs = run_whole(batch);
      parts.resize(outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        require_batch_axis(model_.output_names()[i], outputs[i], end - begin);
        parts[i].push_back(outputs[i]);
      }
    }
    std::vector<NDArray> outputs(parts.size());
    std::ranges::transform(parts, outputs.begin(), concatenated);
    return outputs;
  }

 private:
  static void require_batch_axis(const std::string& name, const NDArray& array, std::int64_t size) {
    if (array.shape().rank() > 0 && array.shape()[0] == size) return;
    fail("--batch-size needs the batch axis first, but '{}' is {} for {} samples", name,
         array.shape(), size);
  }

  std::vector<NDArray> run_whole(ByName<NDArray> inputs) {
    for (auto& [name, array] : inputs) {
      DType dtype = model_.dtype_of(name);
      if (dtype == DType::kUnknown)
        dtype = holds_reals(array) ? model_.real_dtype() : array.dtype();
      array = converted_for(name, array, dtype);
    }
    std::vector<NDArray> outputs = model_.run(inputs);
    // An error should name the input that caused it.
    for (const NDArray& output : outputs) output.wait();
    return outputs;
  }

  Model& model_;
  std::optional<std::int64_t> batch_size_;
};

// Asking whether a shape fits may cost as much as a run, so only a failure asks.
std::vector<NDArray> run_arrays(ArrayList list, Runner& runner, const Scaling& scaling,
                                const Model& model) {
  try {
    return runner.run(inputs_from(list, model, scaling));
  } catch (const Error&) {
    if (list.arrays.size() != 1 || list.arrays[0].is_none() || model.inputs().size() != 1) throw;
    const std::optional<NDArray> batch = with_missing_axes(list.arrays[0], model);
    if (!batch) throw;
    list.arrays[0] = *batch;
  }
  return runner.run(inputs_from(list, model, scaling));
}

std::vector<Prediction> predict_all(const Arguments& arguments, ImageInput& images,
                                    const Scaling& scaling, Model& model) {
  std::optional<std::int64_t> batch_size = arguments.integer("--batch-size", 1);
  if (!batch_size && model.inputs().size() == 1 && train::read_note(model.only_input())) {
    // A converted model may take only the batch size that it states.
    const Shape declared = model.declared_shapes().begin()->second;
    batch_size = std::max(kTrainedBatchSize, declared.rank() > 0 ? declared[0] : 0);
  }
  Runner runner(model, batch_size);
  std::vector<Prediction> predictions;
  for (const std::string& path : arguments.all("INPUT")) {
    const bool is_arrays = formats::holds_arrays(path);
    predictions.push_back(parse_file(path, [&](ByteView bytes) -> Prediction {
      if (is_arrays) return {path, run_arrays(arrays_from_bytes(bytes), runner, scaling, model)};
      if (!data::is_image(bytes))
        fail("this is no {} image, and no .npy or .npz file", data::kImageFormats);
      const NDArray batch = images.batch_of(data::decode_image(bytes), model, scaling);
      return {path, runner.run({{model.only_input().name, batch}})};
    }));
  }
  return predictions;
}

void check_options(const Arguments& arguments) {
  const Path out = arguments.word("--out").value_or("out.npz");
  if (out.extension() != ".npz" && out.extension() != ".safetensors")
    throw UsageError("--out takes a name that ends in .npz or .safetensors");
  if (!std::ranges::all_of(arguments.all("INPUT"), formats::holds_arrays)) return;
  for (const Option& option : image_options()) {
    if (!arguments.has(option.name)) continue;
    throw UsageError(text("{} applies to images only, not to arrays", option.name));
  }
}

void check_ranking(const Arguments& arguments, const Ranking& ranking,
                   const Prediction& prediction) {
  std::vector<std::string> counts;
  for (const NDArray& output : prediction.outputs) {
    const std::int64_t count = class_count_of(output.shape());
    if (count == 0) continue;
    if (ranking.labels.empty() || count == std::ssize(ranking.labels)) return;
    counts.push_back(std::to_string(count));
  }
  if (!counts.empty()) {
    fail("{} has {} names, but the model has {} classes; it takes one name a line, and no header",
         arguments.all("--labels")[0], ranking.labels.size(), formats::listing(counts));
  }
  if (arguments.has("--labels") || arguments.has("--top")) {
    fail("--top and --labels need an output with a score for each class, but {} returns {}",
         prediction.input, compact(prediction.outputs[0].shape()));
  }
}

void save_outputs(const Path& path, ArrayList outputs) {
  for (NDArray& array : outputs.arrays) {
    // NumPy has no such dtype.
    if (array.dtype() == DType::kBfloat16 && path.extension() == ".npz")
      array = array.as_type(DType::kFloat32);
  }
  save_arrays(path, outputs);
}

Report run_predict(const Arguments& arguments) {
  check_options(arguments);
  apply_threads_option(arguments);
  const Context device = device_from(arguments);
  ImageInput images(arguments);
  const Scaling scaling(arguments);
  Ranking ranking;
  ranking.top = arguments.integer("--top", 1).value_or(ranking.top);
  if (const auto labels = arguments.word("--labels")) {
    ranking.labels = parse_file(
        *labels, [](ByteView bytes) { return data::parse_class_names(chars_of(bytes)); });
  }

  const std::unique_ptr<Model> model = open_model(arguments.all("MODEL")[0], arguments, true);
  if (const auto out = arguments.word("--out")) {
    std::vector<Path> inputs = model->files();
    for (const char* name : {"INPUT", "--labels"})
      std::ranges::copy(arguments.all(name), std::back_inserter(inputs));
    check_outputs(arguments, {*out}, inputs);
  }
  for (const auto& [name, dtype] : input_dtypes(arguments, *model)) {
    if (model->dtype_of(name) == DType::kUnknown) model->set_dtype(name, dtype);
  }
  model->move_to(device);
  const std::vector<Prediction> predictions = predict_all(arguments, images, scaling, *model);
  for (const Prediction& prediction : predictions) check_ranking(arguments, ranking, prediction);
  const std::vector<std::string> names = model->output_names();
  Report report = describe(predictions, names, ranking);
  report.json.insert(report.json.begin(), {{"symbol", model->graph_path.string()},
                                           {"params", model->weights_path.value_or("").string()}});
  if (const auto out = arguments.word("--out")) {
    save_outputs(*out, gathered(predictions, names));
    report.json.emplace_back("out", *out);
    report.text += text("Saved {}\n", printable(*out));
  }
  return report;
}

}  // namespace

Command predict_command() {
  std::vector<Option> options = {
      {"MODEL", "PATH", "A .onnx or .pt file; or a checkpoint's prefix or either of its files"},
      {"INPUT", "FILE", "An image or .npy; or .npz with an array for each of the model's inputs",
       true},
      {"--top", "N", "How many of the best classes to show (default: 5)"},
      {"--labels", "FILE", "The names of the classes, one to a line"},
      {"--out", "FILE", "Save every output under its name, as .npz or .safetensors"}};
  std::ranges::move(scaling_options(), std::back_inserter(options));
  std::ranges::move(image_options(), std::back_inserter(options));
  options.push_back({"--batch-size", "N", "Run an array this many samples at a time"});
  options.push_back(dtype_option());
  options.push_back(overwrite_option());
  options.push_back(params_option());
  options.push_back(device_option());
  options.push_back(threads_option());
  return {.name = "predict",
          .summary = "Run a model on images or arrays",
          .examples =
              "  emmex predict checkpoints/convnet shoe.png\n"
              "  emmex predict resnet-0000.params cat.jpg --labels synset.txt \\\n"
              "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
              "  emmex predict model-symbol.json batch.npy --out outputs.npz",
          .options = std::move(options),
          .run = run_predict};
}

}  // namespace emmex::cli
