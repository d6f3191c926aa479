#include "cli/model_files.h"

#include "cli/input_metadata.h"
#include "emmex/module.h"
#include "interop/onnx/import/imported_model.h"
#include "io/formats/checkpoint.h"
#include "io/formats/checkpoint_files.h"
#include "io/formats/listing.h"

namespace emmex::cli {
namespace {

std::unique_ptr<Model> open_checkpoint(const Path& path, std::optional<Path> params,
                                       bool needs_weights) {
  if (params && formats::holds_arrays(path))
    throw UsageError(text("with --params, name the graph instead of {}", path.string()));
  Path symbol;
  if (needs_weights && !params) {
    formats::CheckpointFiles files = formats::find_checkpoint(path);
    symbol = std::move(files.symbol);
    params = std::move(files.params);
  } else {
    symbol = formats::find_symbol(path);
    if (!params) params = formats::is_weights(path) ? path : formats::params_named_for(symbol);
  }
  const Checkpoint checkpoint =
      params ? load_checkpoint(symbol, *params) : Checkpoint{load_symbol(symbol)};
  if (checkpoint.symbol.output_count() == 0) fail("{}: the graph has no output", symbol.string());
  std::unique_ptr<Model> model = model_of(checkpoint);
  if (const auto missing = formats::missing_parameters(model->to_checkpoint({}, {}));
      needs_weights && !missing.empty())
    fail("{} lacks weights that {} needs: {}", params.value_or("").string(), symbol.string(),
         formats::listing(missing));
  model->graph_path = symbol;
  model->weights_path = params;
  return model;
}

}  // namespace

ModelKind kind_of(const Path& path) {
  if (path.extension() == ".onnx") return ModelKind::kOnnx;
  return path.extension() == ".pt" || path.extension() == ".pth" ? ModelKind::kTorchScript
                                                                 : ModelKind::kCheckpoint;
}

Option params_option() {
  return {"--params", "FILE", "The weights, where the files' names don't pair them with the graph"};
}

std::unique_ptr<Model> open_model(const Path& path, const Arguments& arguments,
                                  bool needs_weights) {
  const std::optional<Path> params = arguments.word("--params");
  if (kind_of(path) == ModelKind::kCheckpoint) return open_checkpoint(path, params, needs_weights);
  if (params)
    throw UsageError(
        text("--params applies to checkpoints, but {} holds its own weights", path.string()));
  std::unique_ptr<Model> model = parse_file(path, [&](ByteView bytes) {
    std::unique_ptr<Model> read = kind_of(path) == ModelKind::kOnnx
                                      ? model_of(std::make_shared<const onnx::ImportedModel>(
                                            onnx::read_model(bytes, folder_of(path))))
                                      : model_of(Module::from_bytes(bytes));
    read_input_attributes(bytes, kind_of(path), *read);
    return read;
  });
  model->graph_path = path;
  model->weights_path = path;
  return model;
}

}  // namespace emmex::cli
