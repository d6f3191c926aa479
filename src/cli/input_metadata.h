#pragma once

// Keeps a checkpoint's input attributes (image shape, pixel divisor, dtype) through conversion: as
// JSON, in an ONNX file's metadata or in an extra file of a TorchScript archive.

#include "cli/model_files.h"

namespace emmex::cli {

/// The attributes that `result` needs so that it is fed as `source` is. `source_inputs` has the
/// source's name for each of the result's inputs, and `samples` what they were converted with.
ByName<Attrs> attributes_to_keep(const Model& source, const Model& result,
                                 const std::vector<std::string>& source_inputs,
                                 const ByName<NDArray>& samples);

/// The file with the attributes of its inputs added, by the inputs' names.
Bytes with_input_attributes(Bytes file, ModelKind kind, const ByName<Attrs>& attributes);
/// Annotates the model's inputs with the file's attributes, and with the dtypes that PyTorch
/// traced.
void read_input_attributes(ByteView file, ModelKind kind, Model& model);

/// Model::to_checkpoint, with the model's InputNote on the input variable.
Checkpoint noted_checkpoint(const Model& model, const ByName<NDArray>& samples,
                            const CheckpointOptions& options);

}  // namespace emmex::cli
