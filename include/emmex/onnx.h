#pragma once

// ONNX models, in and out.

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "emmex/trace.h"

namespace emmex {

/// A module in evaluation mode whose members are the model's initializers. `forward` takes a tensor
/// for each input, and returns a tensor, or a tuple for several outputs. Throws with a list of the
/// operators that Emmex lacks.
Module load_onnx(const std::filesystem::path& path);
/// Like load_onnx(), from the bytes of a model that keeps no tensor in another file.
Module module_from_onnx(std::span<const std::byte> bytes);

struct OnnxOptions {
  /// Whether the model must take any batch size.
  bool dynamic_batch = true;
  /// The inputs' shapes, where no graph or example tells them. -1 leaves a dimension open.
  ByName<Shape> shapes{};
  /// -1 for an input without one. By default it is 0, or 1 for what an RNN reads directly.
  ByName<int> batch_axes{};
  /// The inputs that come first. The others follow in the order in which the graph reads them.
  std::vector<std::string> input_order{};
};

/// The graph in inference. Variables without an array are inputs, output layers' labels aside.
std::vector<std::byte> to_onnx(const Checkpoint& checkpoint, const OnnxOptions& options = {});
/// By default, the inputs whose first dimension equals the first input's have their batch axis
/// there.
std::vector<std::byte> to_onnx(const Graph& graph, const OnnxOptions& options = {});
/// What `forward` computes for such inputs; see Module::to_checkpoint.
std::vector<std::byte> to_onnx(const Module& module, const std::vector<Dynamic>& examples,
                               const OnnxOptions& options = {});

// Each writes what to_onnx() returns, whole or not at all.
void save_onnx(const std::filesystem::path& path, const Checkpoint& checkpoint,
               const OnnxOptions& options = {});
void save_onnx(const std::filesystem::path& path, const Module& module,
               const std::vector<Dynamic>& examples, const OnnxOptions& options = {});

/// The graph for the shapes that it had, in ONNX's textual syntax. Large arrays show no elements.
std::string to_onnx_text(const Graph& graph);

}  // namespace emmex
