#pragma once

// An ONNX model that is ready to run, or to be exported.

#include <memory>

#include "emmex/io.h"
#include "emmex/module.h"
#include "interop/onnx/import/interpreter.h"
#include "interop/onnx/import/runner.h"

namespace emmex::onnx {

/// An ONNX model as a function of arrays: one for each input, and then one for each initializer.
/// Many threads may run it.
class ImportedModel {
 public:
  /// Throws with a list of the operators that Emmex lacks.
  explicit ImportedModel(Model model);
  static std::shared_ptr<const ImportedModel> load(const Path& path);

  const Model& model() const { return *model_; }
  const Runner& runner() const { return *runner_; }
  /// The inputs, and then the arrays of the file.
  std::vector<NDArray> with_initializers(std::vector<NDArray> inputs) const;
  /// For each initializer, whether training should change it.
  std::vector<bool> learned() const;

  /// Throws unless the inputs have the types that the model declares.
  void check_inputs(const std::vector<NDArray>& arrays) const;
  /// Autograd records it like an operator.
  std::vector<NDArray> run(const std::vector<NDArray>& arrays) const;
  /// The arrays as an Interpreter takes them.
  Proxies proxies_of(const std::vector<NDArray>& arrays) const;
  /// The model in MXNet's operators, for arrays of these types and with a variable of each name.
  Checkpoint to_checkpoint(const std::vector<NDArray>& arrays, const Names& names,
                           const CheckpointOptions& options) const;

 private:
  std::shared_ptr<const Model> model_;
  std::optional<Runner> runner_;
};

/// The module that load_onnx returns for it.
Module module_of(const std::shared_ptr<const ImportedModel>& imported);

}  // namespace emmex::onnx
