#pragma once

// Opens the model that a path on the command line names.

#include "cli/model.h"

namespace emmex {
class Module;
}  // namespace emmex

namespace emmex::cli {

enum class ModelKind { kCheckpoint, kOnnx, kTorchScript };

/// Decides by the extension; any but .onnx, .pt and .pth means a checkpoint.
ModelKind kind_of(const Path& path);

Option params_option();
/// Without `needs_weights`, a checkpoint's graph may come alone.
std::unique_ptr<Model> open_model(const Path& path, const Arguments& arguments, bool needs_weights);

std::unique_ptr<Model> model_of(Checkpoint checkpoint);
std::unique_ptr<Model> model_of(const std::shared_ptr<const onnx::ImportedModel>& imported);
std::unique_ptr<Model> model_of(const Module& module);

}  // namespace emmex::cli
