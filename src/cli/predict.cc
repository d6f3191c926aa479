#include <algorithm>

#include "cli/array_input.h"
#include "cli/command.h"
#include "cli/image_input.h"
#include "cli/model.h"
#include "cli/predictions.h"
#include "cli/table.h"
#include "data/class_names.h"
#include "data/decode.h"
#include "emmex/executor.h"
#include "formats/checkpoint.h"
#include "formats/checkpoint_files.h"
#include "formats/listing.h"
#include "formats/unicode.h"

namespace emmex::cli {
namespace {

// Bounds the memory for a whole data set in one array, where the samples are known to be apart.
constexpr std::int64_t kTrainedBatchSize = 256;

// Runs a model, and binds it anew only when the inputs' shapes change.
class Runner {
 public:
  Runner(const Model& model, std::optional<std::int64_t> batch_size)
      : model_(model), batch_size_(batch_size) {}

  std::vector<NDArray> run(const ByName<NDArray>& inputs) {
    const Shape& first = inputs.begin()->second.shape();
    if (!batch_size_ || first.rank() == 0 || first[0] <= *batch_size_) return run_whole(inputs);
    std::vector<std::vector<NDArray>> parts(model_.symbol().output_count());
    for (std::int64_t begin = 0; begin < first[0]; begin += *batch_size_) {
      const std::int64_t end = std::min(begin + *batch_size_, first[0]);
      ByName<NDArray> batch;
      for (const auto& [name, array] : inputs) {
        require_batch_axis(name, array, first[0]);
        batch.emplace(name, array.slice(begin, end));
      }
      const std::vector<NDArray> outputs = run_whole(batch);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        require_batch_axis(model_.symbol().outputs()[i], outputs[i], end - begin);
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

  std::vector<NDArray> run_whole(const ByName<NDArray>& inputs) {
    if (!executor_ || formats::shapes_of(inputs) != bound_shapes_) {
      ByName<NDArray> arrays = model_.checkpoint().arrays;
      for (const auto& [name, array] : inputs) {
        arrays.emplace(name, NDArray::empty(array.shape(), model_.dtype_of(name)));
      }
      executor_ = Executor::simple_bind(model_.symbol(), std::move(arrays), GradReq::kNull);
      bound_shapes_ = formats::shapes_of(inputs);
    }
    for (const auto& [name, array] : inputs) array.copy_to(executor_->arrays().at(name));
    std::vector<NDArray> outputs = executor_->forward();
    for (NDArray& output : outputs) {
      output = output.copy();
      output.wait();  // An error should name the input that caused it.
    }
    return outputs;
  }

  const Model& model_;
  std::optional<std::int64_t> batch_size_;
  std::optional<Executor> executor_;
  ByName<Shape> bound_shapes_;
};

std::vector<Prediction> predict_all(const Arguments& arguments, const ImageInput& images,
                                    const Scaling& scaling, const Model& model) {
  std::optional<std::int64_t> batch_size = arguments.integer("--batch-size", 1);
  if (!batch_size && model.inputs().size() <= 1 && train::read_note(model.only_input())) {
    batch_size = kTrainedBatchSize;
  }
  Runner runner(model, batch_size);
  std::vector<Prediction> predictions;
  for (const std::string& path : arguments.all("INPUT")) {
    const bool is_arrays = formats::holds_arrays(path);
    predictions.push_back(parse_file(path, [&](ByteView bytes) -> Prediction {
      if (is_arrays)
        return {path, runner.run(inputs_from(arrays_from_bytes(bytes), model, scaling))};
      if (!data::is_jpeg(bytes) && !data::is_png(bytes))
        fail("this is no JPEG, PNG, .npy or .npz file");
      const NDArray batch = images.batch_of(data::decode_image(bytes), model, scaling);
      return {path, runner.run({{model.only_input().name, batch}})};
    }));
  }
  return predictions;
}

void check_options(const Arguments& arguments) {
  const Path out = arguments.word("--out").value_or("out.npz");
  if (out.extension() != ".npz") throw UsageError("--out takes a name that ends in .npz");
  if (!is_folder(folder_of(out))) fail("cannot write {}: there is no such folder", out.string());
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
    fail("--top and --labels need an output with a score for each class, but {} gives {}",
         prediction.input, compact(prediction.outputs[0].shape()));
  }
}

Report run(const Arguments& arguments) {
  check_options(arguments);
  apply_threads_option(arguments);
  const ImageInput images(arguments);
  const Scaling scaling(arguments);
  Ranking ranking;
  ranking.top = arguments.integer("--top", 1).value_or(ranking.top);
  if (const auto labels = arguments.word("--labels")) {
    ranking.labels = parse_file(
        *labels, [](ByteView bytes) { return data::parse_class_names(chars_of(bytes)); });
  }

  const Path named = arguments.all("MODEL")[0];
  const std::optional<std::string> params = arguments.word("--params");
  const formats::CheckpointFiles files =
      params ? formats::CheckpointFiles{symbol_beside_params(named), *params}
             : formats::find_checkpoint(named);
  const Model model(files.symbol, files.params);
  if (const auto missing = formats::missing_parameters(model.checkpoint()); !missing.empty()) {
    fail("{} lacks weights that {} needs: {}", files.params.string(), files.symbol.string(),
         formats::listing(missing));
  }

  const std::vector<Prediction> predictions = predict_all(arguments, images, scaling, model);
  for (const Prediction& prediction : predictions) check_ranking(arguments, ranking, prediction);
  const std::vector<std::string> names = model.symbol().outputs();
  Report report = describe(predictions, names, ranking);
  report.json.insert(report.json.begin(),
                     {{"symbol", files.symbol.string()}, {"params", files.params.string()}});
  if (const auto out = arguments.word("--out")) {
    save_arrays(*out, gathered(predictions, names));
    report.json.emplace_back("out", *out);
    report.text += text("Saved {}\n", formats::printable(*out));
  }
  return report;
}

}  // namespace

Command predict_command() {
  std::vector<Option> options = {
      {"MODEL", "PATH", "A checkpoint's prefix, for its latest epoch, or either of its files"},
      {"INPUT", "FILE", "JPEG, PNG or .npy; or .npz with an array for each of the model's inputs",
       true},
      {"--top", "N", "How many of the best classes to show (default: 5)"},
      {"--labels", "FILE", "The names of the classes, one to a line"},
      {"--out", "FILE.npz", "Save every output, under its name"}};
  std::ranges::move(scaling_options(), std::back_inserter(options));
  std::ranges::move(image_options(), std::back_inserter(options));
  options.push_back({"--batch-size", "N", "Run an array this many samples at a time"});
  options.push_back(params_option());
  options.push_back(threads_option());
  return {.name = "predict",
          .summary = "Run an MXNet checkpoint on images or arrays",
          .examples =
              "  emmex predict checkpoints/convnet shoe.png\n"
              "  emmex predict resnet-0000.params cat.jpg --labels synset.txt \\\n"
              "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
              "  emmex predict model-symbol.json batch.npy --out outputs.npz",
          .options = std::move(options),
          .run = run};
}

}  // namespace emmex::cli
