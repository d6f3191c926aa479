// emmex inspect: a model's layers, shapes, parameters and FLOPs, or a file's arrays.

#include <algorithm>
#include <array>

#include "cli/command.h"
#include "cli/input_shapes.h"
#include "cli/layers.h"
#include "cli/model_files.h"
#include "cli/table.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/listing.h"
#include "io/formats/variables.h"

namespace emmex::cli {
namespace {

using Count = std::optional<std::int64_t>;

Json json_of(Count count) { return count ? Json(*count) : Json(); }
std::string text_of(Count count) { return count ? with_commas(*count) : "?"; }
std::string cell_of(Count count) { return count == 0 ? "" : text_of(count); }

Report inspect_arrays(const Path& path) {
  const ArrayList list = load_arrays(path);
  std::vector<TableRow> rows = {{"Array", "Shape", "Type", "Elements"}};
  Json::Array arrays;
  std::int64_t elements = 0;
  std::size_t size_bytes = 0;
  for (std::size_t i = 0; i < list.arrays.size(); ++i) {
    const NDArray& array = list.arrays[i];
    const Shape shape = array.is_none() ? Shape::unknown() : array.shape();
    const std::string dtype(array.is_none() ? "none" : name_of(array.dtype()));
    const std::int64_t size = array.is_none() ? 0 : array.size();
    rows.push_back({list.names.empty() ? text("[{}]", i) : list.names[i], compact(shape), dtype,
                    with_commas(size)});
    arrays.emplace_back(Json::Object{
        {"name", list.names.empty() ? Json() : list.names[i]}, {"shape", shape}, {"dtype", dtype}});
    elements += size;
    size_bytes += array.is_none() ? 0 : array.size_bytes();
  }
  const std::vector<TableRow> totals = {
      {"Arrays", with_commas(std::ssize(list.arrays))},
      {"Elements", with_commas(elements)},
      {"Size", with_prefix(static_cast<double>(size_bytes)) + "B"}};
  return {.json = {{"arrays", std::move(arrays)}, {"elements", elements}, {"bytes", size_bytes}},
          .text = table(rows, "lllr") + "\n" + table(totals, "ll")};
}

Json json_of(const Layer& layer) {
  Json::Array sources;
  for (const Layer::Input& source : layer.inputs) sources.emplace_back(source.layer);
  return Json::Object{{"name", layer.name},
                      {"op", layer.op.empty() ? Json() : layer.op},
                      {"inputs", std::move(sources)},
                      {"shapes", Json::Array(layer.outputs.begin(), layer.outputs.end())},
                      {"parameters", json_of(layer.parameters)},
                      {"flops", json_of(layer.flops)}};
}

TableRow row_of(const Layer& layer) {
  std::vector<std::string> shapes(layer.outputs.size());
  std::ranges::transform(layer.outputs, shapes.begin(), compact);
  return {layer.name, layer.op.empty() ? "input" : layer.op, formats::listing(shapes, 3),
          cell_of(layer.parameters), cell_of(layer.flops)};
}

Report inspect_model(const Arguments& arguments, Model& model) {
  const Path& symbol = model.graph_path;
  const std::optional<Path>& params = model.weights_path;
  const std::vector<Layer> layers = model.layers(input_types(arguments, model));
  std::vector<TableRow> rows = {{"Layer", "Operator", "Output", "Parameters", "FLOPs"}};
  Json::Array listed;
  for (const Layer& layer : layers) {
    rows.push_back(row_of(layer));
    listed.push_back(json_of(layer));
  }
  const Count parameters = total(layers, &Layer::parameters);
  const Count auxiliary = total(layers, &Layer::auxiliary);
  const Count flops = total(layers, &Layer::flops);
  const std::vector<std::string> outputs = model.output_names();
  const std::vector<TableRow> totals = {
      {"Graph", symbol.string()},
      {"Weights", params ? params->string() : "none found by name; --params gives them"},
      {"Inputs", formats::listing(model.inputs())},
      {"Outputs", formats::listing(outputs)},
      {"Parameters", text_of(parameters)},
      {"Auxiliary", text_of(auxiliary)},
      {"FLOPs",
       flops ? with_prefix(static_cast<double>(*flops)) : "? (--shape gives an input's shape)"}};

  Report report{.json = {{"symbol", symbol.string()},
                         {"params", params ? params->string() : Json()},
                         {"inputs", Json::Array(model.inputs().begin(), model.inputs().end())},
                         {"outputs", Json::Array(outputs.begin(), outputs.end())},
                         {"layers", std::move(listed)},
                         {"parameters", json_of(parameters)},
                         {"auxiliary", json_of(auxiliary)},
                         {"flops", json_of(flops)}},
                .text = table(rows, "lllrr") + "\n" + table(totals, "ll")};
  if (arguments.has("--dot")) {
    report.text = dot_of(layers);
    report.json.emplace_back("dot", report.text);
  }
  return report;
}

Report run_inspect(const Arguments& arguments) {
  const Path path = arguments.all("FILE")[0];
  const bool wants_layers =
      std::ranges::any_of(std::array{"--dot", "--shape", "--dtype", "--params"},
                          [&](const char* option) { return arguments.has(option); });
  if (kind_of(path) == ModelKind::kCheckpoint && formats::is_weights(path) && !wants_layers)
    return inspect_arrays(path);
  return inspect_model(arguments, *open_model(path, arguments, false));
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "Show a model's layers, shapes, parameters and FLOPs, or a file's arrays",
      .examples =
          "  emmex inspect checkpoints/convnet\n"
          "  emmex inspect resnet-symbol.json --shape 1,3,224,224\n"
          "  emmex inspect resnet-0000.params\n"
          "  emmex inspect checkpoints/convnet --dot | dot -Tsvg > convnet.svg",
      .options = {{"FILE", "PATH",
                   "A .onnx or .pt file, a graph or a checkpoint's prefix; or a file of arrays"},
                  shape_option(),
                  dtype_option(),
                  {"--dot", "", "Print the graph in Graphviz's language instead"},
                  params_option()},
      .run = run_inspect};
}

}  // namespace emmex::cli
