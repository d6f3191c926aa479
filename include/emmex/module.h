#pragma once

// Module, a TorchScript module: parameters, buffers and methods.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/dynamic.h"
#include "emmex/io.h"

namespace emmex {

namespace torchscript {
struct Object;
}

/// A member of a module, or of one below it: then the name is a path, such as "layer1.0.bias".
template <class T>
struct Named {
  std::string name;
  T value;
};

/// One argument of a method.
struct Argument {
  std::string name;
  /// As scripts spell it, such as "Optional[Tensor]".
  std::string type = "Tensor";
  bool has_default = false;
};

struct DumpOptions {
  bool method_bodies = true;
  bool attribute_values = true;
  bool parameter_values = false;
};

struct CheckpointOptions {
  std::string method = "forward";
  /// Whether the graph must also serve other sizes of its inputs' first axis. Those inputs whose
  /// first dimension equals the first input's count as batched.
  bool dynamic_batch = true;
  /// The shapes of inputs that have other open dimensions, with -1 for each of those.
  ByName<Shape> shapes{};
};

/// A handle to a tree of parameters, buffers and attributes, with methods that compute on them.
/// Many threads may call methods that change nothing; anything else needs the module to itself.
class Module {
 public:
  using Function = std::function<Dynamic(const Module& self, const std::vector<Dynamic>& inputs)>;
  using Exporter = std::function<Checkpoint(
      const Module& self, const std::vector<Dynamic>& examples, const CheckpointOptions& options)>;

  /// An empty module, in training mode.
  explicit Module(std::string name);
  explicit Module(std::shared_ptr<torchscript::Object> object) : object_(std::move(object)) {}

  /// Reads a TorchScript archive onto the CPU. Throws if `forward` can reach a missing operator.
  static Module load(const std::filesystem::path& path);
  static Module from_bytes(std::span<const std::byte> bytes);
  /// Writes a TorchScript archive, whole or not at all.
  void save(const std::filesystem::path& path) const;
  std::vector<std::byte> to_bytes() const;

  /// A module in evaluation mode that shares the arrays, and whose `forward` is the graph. It takes
  /// `inputs`, or by default the variables that have no array, output layers' labels aside.
  static Module from_checkpoint(const Checkpoint& checkpoint, std::vector<std::string> inputs = {},
                                std::string name = "Model");
  /// What a method computes for such inputs, as a graph whose outputs are the result's tensors().
  /// A tensor input becomes a variable named as its argument (NAME_0, NAME_1... within a container)
  /// with a `__dtype__`; other inputs are fixed. The arrays are shared, under their paths. Throws
  /// if the method branches on its inputs' elements, changes its inputs or members, or is C++.
  Checkpoint to_checkpoint(const std::vector<Dynamic>& examples,
                           const CheckpointOptions& options = {}) const;

  const std::string& name() const;

  // Each replaces a member of the same name and role. The module shares what it is given.
  void register_parameter(const std::string& name, const NDArray& array) const;
  void register_buffer(const std::string& name, const NDArray& array) const;
  /// `type` is needed only where the value doesn't tell it, as for "List[int]" with no items.
  void register_attribute(const std::string& name, const Dynamic& value,
                          std::string_view type = {}) const;
  void register_module(const std::string& name, const Module& child) const;

  // In the order of their registration, a module's own before its children's.
  std::vector<Named<NDArray>> named_parameters(bool recursive = true) const;
  std::vector<Named<NDArray>> named_buffers(bool recursive = true) const;
  /// Everything but modules: parameters and buffers too.
  std::vector<Named<Dynamic>> named_attributes(bool recursive = true) const;
  /// This module, under an empty name, and all below it.
  std::vector<Named<Module>> named_modules() const;
  std::vector<Named<Module>> named_children() const;
  /// A parameter, buffer or attribute, by name or path.
  Dynamic attribute(std::string_view path) const;
  Module child(std::string_view path) const;

  /// The arrays of named_parameters(); attach gradients to them to train the module.
  std::vector<NDArray> parameters() const;
  /// Puts arrays of the same shapes in their places, and wherever else the module holds them.
  void set_parameters(const std::vector<NDArray>& arrays) const;

  /// Sets `training` here and below. That alone decides how Dropout and BatchNorm behave.
  void train(bool on = true) const;
  void eval() const { train(false); }
  bool is_training() const;
  /// Moves every array, in this module itself.
  void to(Context context) const;
  /// A copy that shares nothing; arrays that were tied stay tied to each other.
  Module clone() const;
  std::string dump(const DumpOptions& options = {}) const;

  /// Compiles methods in the TorchScript language. An error adds none of them.
  void define(std::string_view source) const;
  /// Adds a method that runs a graph. Variables other than `inputs` are the module's members of
  /// their names. It returns a tensor, or a tuple for several outputs.
  void define(const std::string& name, const std::vector<std::string>& inputs,
              const Symbol& graph) const;
  /// Adds a method that calls a function, which takes values of any types and must not change
  /// them. It can't be saved; to_checkpoint() calls `exporter` for it.
  void define(const std::string& name, const std::vector<std::string>& inputs, Function function,
              Exporter exporter = {}) const;

  std::vector<std::string> method_names() const;
  /// Without `self`.
  std::vector<Argument> arguments(std::string_view method = "forward") const;
  /// Calls a method; autograd records it like an operator.
  Dynamic run(std::string_view method, const std::vector<Dynamic>& inputs = {}) const;
  Dynamic forward(const std::vector<Dynamic>& inputs = {}) const { return run("forward", inputs); }

  /// The library's own view of the module.
  const std::shared_ptr<torchscript::Object>& object() const { return object_; }

 private:
  std::shared_ptr<torchscript::Object> object_;
};

}  // namespace emmex
