// emmex convert: a model or weights in another format, checked before anything is written.

#include <algorithm>
#include <cmath>

#include "base/unicode.h"
#include "cli/input_metadata.h"
#include "cli/input_shapes.h"
#include "cli/model_files.h"
#include "cli/outputs.h"
#include "emmex/onnx.h"
#include "emmex/runtime.h"
#include "graph/open_dimensions.h"
#include "interop/onnx/import/imported_model.h"
#include "io/formats/checkpoint.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/listing.h"
#include "ops/inference.h"

namespace emmex::cli {
namespace {

// Relative to the largest output. Rounding in float32 stays far below it.
constexpr double kSuspiciousDifference = 1e-3;

struct Difference {
  double largest = 0;
  double largest_value = 0;
};

Difference compared(const std::vector<NDArray>& before, const std::vector<NDArray>& after) {
  if (before.size() != after.size())
    fail("the result has {} outputs in place of {}", after.size(), before.size());
  Difference difference;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i].is_none()) continue;
    // A checkpoint's scalar has the shape (1,).
    if (before[i].shape() != after[i].shape() && (before[i].size() != 1 || after[i].size() != 1))
      fail("output {} of the result is {} in place of {}", i, after[i].shape(), before[i].shape());
    const std::vector<double> theirs = after[i].to_vector<double>();
    for (std::size_t position = 0; const double x : before[i].to_vector<double>()) {
      const double y = theirs[position++];
      if (std::isfinite(x))
        difference.largest_value = std::max(difference.largest_value, std::abs(x));
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      difference.largest =
          std::isnan(x - y) ? INFINITY : std::max(difference.largest, std::abs(x - y));
    }
  }
  return difference;
}

Report report_of(const std::vector<std::string>& files, const Difference& difference) {
  return {.json = {{"files", Json::Array(files.begin(), files.end())},
                   {"largest_difference", difference.largest},
                   {"largest_value", difference.largest_value}},
          .text = text("Saved {}\nLargest difference: {:.3g}, among values up to {:.3g}\n",
                       printable(formats::listing(files)), difference.largest,
                       difference.largest_value)};
}

void refuse_options(const Arguments& arguments, std::initializer_list<const char*> options,
                    std::string_view reason) {
  for (const char* option : options) {
    if (arguments.has(option)) throw UsageError(text("{} applies only to {}", option, reason));
  }
}

std::optional<ArrayFormat> array_format_of(const Path& path) {
  if (path.extension() == ".params") return ArrayFormat::kParams;
  if (path.extension() == ".npz") return ArrayFormat::kNpz;
  return path.extension() == ".safetensors" ? std::optional(ArrayFormat::kSafetensors)
                                            : std::nullopt;
}

Report convert_weights(const Arguments& arguments, const Path& in, const Path& out,
                       ArrayFormat format) {
  refuse_options(arguments, {"--shape", "--dtype", "--batch-axis", "--fixed-batch"},
                 "a model; OUT is a file of weights");
  const bool is_arrays = kind_of(in) == ModelKind::kCheckpoint && formats::is_weights(in) &&
                         !arguments.has("--params");
  const std::unique_ptr<Model> model = is_arrays ? nullptr : open_model(in, arguments, true);
  check_outputs(arguments, {out}, model ? model->files() : std::vector{in});
  const ArrayList list = model ? model->weights() : load_arrays(in);
  const Bytes bytes = to_bytes(list, format);
  ArrayList read = arrays_from_bytes(bytes);
  if (read.names != list.names &&
      read.names.size() == list.names.size()) {  // The format chose the order.
    const ArrayList reordered = read;
    for (std::size_t i = 0; i < list.names.size(); ++i)
      read.arrays[i] = reordered.arrays.at(std::ranges::find(reordered.names, list.names[i]) -
                                           reordered.names.begin());
  }
  const Difference difference = compared(list.arrays, read.arrays);
  write_file(out, bytes);
  return report_of({out.string()}, difference);
}

Path prefix_of(const Path& out) {
  return out.extension() == ".json" ? formats::prefix_of_symbol(out) : out;
}

void check_checkpoint_name(const Path& out) {
  if (!out.has_filename() || (out.has_extension() && !out.string().ends_with("-symbol.json"))) {
    throw UsageError(
        text("OUT must end in .onnx, .pt, -symbol.json, .params, .npz or .safetensors, or be a "
             "checkpoint's prefix without a dot, not '{}'",
             out.string()));
  }
}

// The converted model, read back from memory, and a function that saves it.
struct Converted {
  std::unique_ptr<Model> model;
  std::function<std::vector<std::string>()> save;
  // The source's name for each input, since an archive may have had to rename them.
  std::vector<std::string> source_inputs{};
};

ByName<int> batch_axes(const Arguments& arguments, const Model& source) {
  ByName<int> axes;
  for (const auto& [name, value] : values_by_input(arguments, "--batch-axis", source))
    axes[name] = static_cast<int>(
        Arguments({{"--batch-axis", {value}}}).integer("--batch-axis", -1, 63).value_or(0));
  return axes;
}

// Only a checkpoint can be tried on any batch axis. The other kinds were traced along the first.
Bytes onnx_of(const Graph& graph, bool was_traced, OnnxOptions options) {
  if (was_traced) return to_onnx(graph, options);
  for (const Graph::Value& input : graph.inputs) options.shapes.emplace(input.name, input.shape);
  return to_onnx(graph.checkpoint, options);
}

Converted converted(const Model& source, const ByName<NDArray>& samples, const Path& out,
                    OnnxOptions options) {
  Graph graph = {
      .checkpoint = noted_checkpoint(
          source, samples, {.dynamic_batch = options.dynamic_batch, .shapes = options.shapes})};
  const Checkpoint& checkpoint = graph.checkpoint;
  const std::vector<std::string> variables = checkpoint.symbol.arguments();
  std::vector<std::string> inputs = source.inputs();
  std::erase_if(inputs,
                [&](const std::string& name) { return std::ranges::count(variables, name) == 0; });
  const auto in_one_file = [&](std::unique_ptr<Model> model, Bytes bytes,
                               const std::vector<std::string>& names) -> Converted {
    const ByName<Attrs> kept = attributes_to_keep(source, *model, names, samples);
    bytes = with_input_attributes(std::move(bytes), kind_of(out), kept);
    read_input_attributes(bytes, kind_of(out), *model);
    return {std::move(model),
            [out, bytes = std::move(bytes)] {
              write_file(out, bytes);
              return std::vector{out.string()};
            },
            names};
  };
  if (kind_of(out) == ModelKind::kOnnx) {
    for (const std::string& name : inputs) {
      const Shape& shape = samples.at(name).shape();
      graph.inputs.push_back({.name = name, .shape = ops::at_least_vector(shape)});
      if (shape.rank() == 0 && options.dynamic_batch) options.batch_axes.emplace(name, -1);
    }
    Bytes bytes = onnx_of(graph, kind_of(source.graph_path) != ModelKind::kCheckpoint, options);
    auto model = model_of(std::make_shared<const onnx::ImportedModel>(onnx::read_model(bytes, {})));
    const std::vector<std::string> names = model->inputs();
    return in_one_file(std::move(model), std::move(bytes), names);
  }
  if (kind_of(out) == ModelKind::kTorchScript) {
    Bytes bytes = Module::from_checkpoint(checkpoint, inputs).to_bytes();
    auto model = model_of(Module::from_bytes(bytes));
    return in_one_file(std::move(model), std::move(bytes), inputs);
  }
  return {model_of({symbol_from_json(to_json(checkpoint.symbol)), checkpoint.arrays}),
          [checkpoint, prefix = prefix_of(out)] {
            return std::vector{formats::symbol_path(prefix).string(),
                               save_checkpoint(prefix, 0, checkpoint).string()};
          }};
}

ByName<NDArray> samples_for(const Converted& result, const ByName<NDArray>& samples) {
  ByName<NDArray> inputs;
  for (std::size_t i = 0; const std::string& name : result.model->inputs()) {
    const NDArray& sample =
        samples.at(result.source_inputs.empty() ? name : result.source_inputs.at(i));
    inputs.emplace(name, sample.shape().rank() > 0 ? sample : sample.view({1}));
    ++i;
  }
  return inputs;
}

struct Sample {
  ByName<NDArray> inputs;
  std::vector<NDArray> outputs;
};

// With sizes that the model takes for the open dimensions.
Sample sample_of(Model& model, InputTypes types) {
  std::vector<graph::OpenInput> inputs;
  for (const auto& [name, shape] : types.shapes) {
    // Most likely the batch, and then one item spares time.
    const bool is_batch = shape.rank() > 2 && shape[0] == kUnknownDimension;
    inputs.push_back({name, shape, is_batch ? 0 : -1});
  }
  Sample sample;
  with_sample_shapes(inputs, [&](const std::vector<Shape>& shapes) {
    for (std::size_t i = 0; i < inputs.size(); ++i) types.shapes[inputs[i].name] = shapes[i];
    seed(0);
    sample.inputs = model.samples(types);
    sample.outputs = model.run(sample.inputs);
  });
  return sample;
}

Report convert_model(const Arguments& arguments, const Path& in, const Path& out) {
  if (kind_of(in) != ModelKind::kCheckpoint || kind_of(out) != ModelKind::kOnnx)
    refuse_options(arguments, {"--batch-axis"}, "a checkpoint that becomes an ONNX file");
  if (arguments.has("--fixed-batch"))
    refuse_options(arguments, {"--batch-axis"}, "a dynamic batch");
  const std::unique_ptr<Model> source = open_model(in, arguments, true);
  if (kind_of(out) == ModelKind::kCheckpoint) {
    check_checkpoint_output(arguments, prefix_of(out), source->files());
  } else {
    check_outputs(arguments, {out}, source->files());
  }
  const InputTypes types = input_types(arguments, *source, /*takes_open=*/true);
  const auto [samples, before] = sample_of(*source, types);
  const bool has_batch = !samples.empty() && samples.at(source->inputs()[0]).shape().rank() > 0;
  OnnxOptions options = {.dynamic_batch = has_batch && !arguments.has("--fixed-batch"),
                         .batch_axes = batch_axes(arguments, *source)};
  for (const auto& [name, shape] : types.shapes) {
    if (!shape.is_known()) options.shapes.emplace(name, shape);
  }
  Converted result;
  try {
    result = converted(*source, samples, out, options);
  } catch (const Error& error) {
    if (!std::exchange(options.dynamic_batch, false) || !options.batch_axes.empty()) throw;
    result = converted(*source, samples, out, options);
    note(text("the result takes only the sample's batch size: {}", error.what()));
  }
  const Difference difference = compared(before, result.model->run(samples_for(result, samples)));
  if (difference.largest > kSuspiciousDifference * difference.largest_value)
    note(
        "the two models disagree on the sample; unless it is by low precision or the order of "
        "equal scores, the result is wrong");
  Report report = report_of(result.save(), difference);
  report.json.emplace_back("dynamic_batch", options.dynamic_batch);
  return report;
}

Report run_convert(const Arguments& arguments) {
  apply_threads_option(arguments);
  const Path in = arguments.all("IN")[0];
  const Path out = arguments.all("OUT")[0];
  if (const std::optional<ArrayFormat> format = array_format_of(out))
    return convert_weights(arguments, in, out, *format);
  if (kind_of(out) == ModelKind::kCheckpoint) check_checkpoint_name(out);
  return convert_model(arguments, in, out);
}

}  // namespace

Command convert_command() {
  return {
      .name = "convert",
      .summary = "Convert a model among MXNet, ONNX and TorchScript, or a file of weights",
      .examples =
          "  emmex convert resnet-symbol.json resnet.onnx --shape data=1,3,224,224\n"
          "  emmex convert resnet.pt resnet-symbol.json\n"
          "  emmex convert resnet-0000.params resnet.safetensors",
      .options = {{"IN", "PATH", "A .onnx or .pt file, a checkpoint, or a file of weights"},
                  {"OUT", "PATH",
                   ".onnx, .pt, or a checkpoint's prefix or PREFIX-symbol.json; for weights, "
                   ".params, .npz or .safetensors"},
                  {"--shape", "[NAME=]N,C,H,W",
                   "An input's shape, with -1 for an open dimension; repeat it for each input",
                   true},
                  dtype_option(),
                  {"--batch-axis", "[NAME=]AXIS",
                   "From a checkpoint to ONNX: an input's batch axis, or -1 for none", true},
                  {"--fixed-batch", "", "Make a model that need take only the sample's batch size"},
                  overwrite_option(),
                  params_option(),
                  threads_option()},
      .run = run_convert};
}

}  // namespace emmex::cli
