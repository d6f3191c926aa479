// emmex quantize: calibrates a classifier, converts it to int8 and compares the accuracy.

#include <algorithm>

#include "base/unicode.h"
#include "cli/command.h"
#include "cli/data_notes.h"
#include "cli/input_metadata.h"
#include "cli/model_files.h"
#include "cli/outputs.h"
#include "cli/preprocessing.h"
#include "cli/table.h"
#include "io/data/splits.h"
#include "io/formats/checkpoint_files.h"
#include "passes/int8/calibration.h"

namespace emmex::cli {
namespace {

constexpr std::int64_t kBatchSize = 32;
constexpr std::int64_t kCalibrationSamples = 512;

// A data set, with its batches preprocessed as `predict` would do it.
class Feeder {
 public:
  Feeder(const Model& model, const Arguments& arguments)
      : model_(model),
        scaling_(arguments),
        dataset_(data::load_splits(arguments.all("--data")[0], options_for(arguments))),
        holds_pixels_(dataset_.train.divisor == data::kPixelDivisor) {
    dataset_.train.divisor = dataset_.test.divisor = 1;
  }

  const data::Splits& dataset() const { return dataset_; }

  ByName<NDArray> inputs(const data::ImageBatch& batch) const {
    const Shape sample = batch.images.shape().without(0);
    const Shape wanted =
        train::sample_shape(model_.only_input(), sample).with_inserted(0, batch.images.shape()[0]);
    if (const std::optional<std::string> mismatch = model_.shape_error(wanted))
      fail("the data's samples of {} don't fit the model: {}", compact(sample), *mismatch);
    const NDArray given = holds_pixels_ ? batch.images.as_type(DType::kUint8) : batch.images;
    return {{model_.only_input().name,
             scaling_.apply(given, 1, model_).as_type(DType::kFloat32).view(wanted)}};
  }

 private:
  data::SplitOptions options_for(const Arguments& arguments) const {
    data::SplitOptions options = {.size = size_option(arguments),
                                  .channels = model_.likely_channels(),
                                  .label_column = arguments.word("--label-column")};
    if (const std::optional<train::InputNote> note = train::read_note(model_.only_input())) {
      options.channels = note->image_shape[0];
      options.default_size = note->image_shape.axes(1, 3);
    } else if (const std::optional<ImageForm> form = model_.stated_image_form()) {
      options.channels = form->channels;
      options.default_size = {form->height, form->width};
    }
    return options;
  }

  const Model& model_;
  Scaling scaling_;
  data::Splits dataset_;
  bool holds_pixels_;
};

// The predicted class of each image. The first of equal scores wins.
std::vector<int> predictions(Model& model, const Feeder& feeder,
                             const data::LabeledImages& images) {
  const data::ImageBatches batches(images, kBatchSize);
  std::vector<int> classes;
  for (std::int64_t number = 0; number < batches.size(); ++number) {
    const data::ImageBatch batch = batches[number];
    const NDArray output = model.run(feeder.inputs(batch))[0];
    if (output.shape().rank() < 2 || output.size() != kBatchSize * output.shape()[1]) {
      fail("the model must return a score for each class, but returns {} for {} samples",
           compact(output.shape()), kBatchSize);
    }
    const std::vector<float> scores = output.to_vector();
    const std::int64_t width = output.shape()[1];
    for (std::int64_t row = 0; row < kBatchSize - batch.pad; ++row) {
      if (batch.labels[row] >= width)
        fail("the data has class {}, but the model only {} classes", batch.labels[row], width);
      const std::span own = std::span(scores).subspan(row * width, width);
      classes.push_back(static_cast<int>(std::ranges::max_element(own) - own.begin()));
    }
  }
  return classes;
}

double share_of_equal(const std::vector<int>& first, const std::vector<int>& second) {
  double equal = 0;
  for (std::size_t i = 0; i < first.size(); ++i) equal += first[i] == second[i] ? 1 : 0;
  return equal / static_cast<double>(first.size());
}

Report run_quantize(const Arguments& arguments) {
  apply_threads_option(arguments);
  if (!arguments.has("--data"))
    throw UsageError("--data is required, to calibrate on and to measure the accuracy");
  const std::string method =
      arguments.choice("--calibration", {"minmax", "entropy"}).value_or("minmax");
  const std::int64_t wanted = arguments.integer("--samples", 1).value_or(kCalibrationSamples);
  const std::unique_ptr<Model> model = open_model(arguments.all("MODEL")[0], arguments, true);
  const Path prefix = arguments.word("--out").value_or(
      formats::prefix_of_symbol(model->graph_path).string() + "-int8");
  std::vector<Path> inputs = model->files();
  inputs.emplace_back(arguments.all("--data")[0]);
  check_checkpoint_output(arguments, prefix, inputs);

  const Feeder feeder(*model, arguments);
  const data::Splits& dataset = feeder.dataset();
  note_choices(dataset);
  const std::int64_t batch_size = std::min({kBatchSize, wanted, dataset.train.size()});
  data::ImageBatches samples(dataset.train, batch_size);
  samples.shuffle(0);
  const passes::CalibrationData calibration = {
      std::min(wanted, dataset.train.size()) / batch_size,
      [&](std::int64_t number) { return feeder.inputs(samples[number]); }};
  const Checkpoint quantized = passes::quantized_model(
      noted_checkpoint(*model, calibration.batch(0), {}), calibration,
      method == "entropy" ? passes::Calibration::kEntropy : passes::Calibration::kMinMax,
      arguments.all("--exclude"));

  const std::vector<int> before = predictions(*model, feeder, dataset.test);
  const std::vector<int> after = predictions(*model_of(quantized), feeder, dataset.test);
  const Path params = save_checkpoint(prefix, 0, quantized);
  const double old_accuracy = share_of_equal(before, dataset.test.labels);
  const double new_accuracy = share_of_equal(after, dataset.test.labels);
  const double agreement = share_of_equal(before, after);
  const std::int64_t used = calibration.batches * batch_size;
  const auto percent = [](double share) { return text("{:.2f}%", 100 * share); };
  return {{{"symbol", formats::symbol_path(prefix).string()},
           {"params", params.string()},
           {"calibration", method},
           {"calibration_samples", used},
           {"test_samples", dataset.test.size()},
           {"accuracy_before", old_accuracy},
           {"accuracy_after", new_accuracy},
           {"agreement", agreement}},
          text("Calibrated by {} on {} samples, and tested on {}:\n{}Saved {}\n", method,
               with_commas(used), with_commas(dataset.test.size()),
               table({{"accuracy in float32", percent(old_accuracy)},
                      {"accuracy in int8", percent(new_accuracy)},
                      {"same class in both", percent(agreement)}},
                     "lr", "  "),
               printable(params.string()))};
}

}  // namespace

Command quantize_command() {
  std::vector<Option> options = {
      {"MODEL", "PATH", "A classifier: a .onnx or .pt file, or a checkpoint"},
      {"--data", "PATH", "A folder of class folders or of MNIST files, a .rec file or a CSV file"},
      {"--out", "PREFIX", "Of the checkpoint to save (default: the model's, with -int8)"},
      {"--calibration", "NAME", "minmax (default), or entropy, which clips rare large values"},
      {"--samples", "N",
       text("The most training samples to calibrate on (default: {})", kCalibrationSamples)},
      {"--exclude", "LAYER", "Keep this Convolution or FullyConnected in float32", true},
      {"--size", "H[,W]", "Resize image files to this (default: the model's size)"},
      {"--label-column", "NAME", "A CSV file's column of labels, by name or counted from 1"}};
  std::ranges::move(scaling_options(), std::back_inserter(options));
  options.push_back(overwrite_option());
  options.push_back(params_option());
  options.push_back(threads_option());
  return {.name = "quantize",
          .summary = "Convert a classifier to int8, and report its accuracy before and after",
          .examples =
              "  emmex quantize checkpoints/convnet --data fashion-mnist\n"
              "  emmex quantize resnet.onnx --data photos --calibration entropy \\\n"
              "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
          .options = std::move(options),
          .run = run_quantize};
}

}  // namespace emmex::cli
