#include "interop/onnx/import/imported_model.h"

#include <algorithm>

#include "base/collections.h"
#include "io/formats/listing.h"
#include "ops/inference.h"
#include "passes/traced_checkpoint.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kOldestOpset = 6;
constexpr std::int64_t kNewestOpset = 29;
}  // namespace

ImportedModel::ImportedModel(Model model)
    : model_(std::make_shared<const Model>(std::move(model))) {
  if (const std::set<std::string> missing = missing_operators(*model_); !missing.empty()) {
    fail(ErrorKind::kNotImplemented, "the model needs ONNX operators that Emmex lacks: {}",
         formats::listing(missing, 100));
  }
  if (model_->opset < kOldestOpset || model_->opset > kNewestOpset) {
    fail(ErrorKind::kNotImplemented, "the model has opset {}, but Emmex reads those from {} to {}",
         model_->opset, kOldestOpset, kNewestOpset);
  }
  Names names = map_to_vector(model_->graph.inputs, &Port::name);
  ByName<bool> weights;
  for (const auto& [name, array] : model_->graph.initializers)
    weights[names.emplace_back(name)] = KnownValues::is_small(array.shape());
  runner_.emplace(Runner::Context{model_}, model_->graph, names, weights);
}

std::shared_ptr<const ImportedModel> ImportedModel::load(const Path& path) {
  return parse_file(path, [&](ByteView bytes) {
    return std::make_shared<const ImportedModel>(read_model(bytes, folder_of(path)));
  });
}

std::vector<NDArray> ImportedModel::with_initializers(std::vector<NDArray> inputs) const {
  if (inputs.size() != model_->graph.inputs.size())
    fail(ErrorKind::kType, "the model takes {} inputs, but got {}", model_->graph.inputs.size(),
         inputs.size());
  for (const Initializer& given : model_->graph.initializers) inputs.push_back(given.array);
  return inputs;
}

std::vector<bool> ImportedModel::learned() const {
  std::set<std::string_view> settings;
  for (const Node& node : model_->graph.nodes) {
    if (node.op != "BatchNormalization" && node.op != "Resize" && node.op != "Upsample") continue;
    for (std::size_t i = node.op == "BatchNormalization" ? 3 : 1; i < node.inputs.size(); ++i)
      settings.insert(node.inputs[i]);
  }
  std::vector<bool> flags;
  flags.reserve(model_->graph.initializers.size());
  for (const auto& [name, array] : model_->graph.initializers)
    flags.push_back(is_floating(array.dtype()) && array.shape().rank() > 0 &&
                    !settings.contains(name));
  return flags;
}

void ImportedModel::check_inputs(const std::vector<NDArray>& arrays) const {
  for (std::size_t i = 0; const Port& input : model_->graph.inputs) {
    const NDArray& array = arrays.at(i++);
    if (input.dtype != DType::kUnknown && array.dtype() != input.dtype)
      fail(ErrorKind::kType, "'{}' is {}, but the model takes {}", input.name, array.dtype(),
           input.dtype);
    if (!ops::merged(input.shape, array.shape()))
      fail(ErrorKind::kValue, "'{}' is {}, but the model takes {}", input.name, array.shape(),
           input.shape);
  }
}

Proxies ImportedModel::proxies_of(const std::vector<NDArray>& arrays) const {
  Proxies proxies;
  for (const NDArray& array : arrays)
    proxies.push_back(Proxy::of(array, proxies.size() >= model_->graph.inputs.size()));
  return proxies;
}

std::vector<NDArray> ImportedModel::run(const std::vector<NDArray>& arrays) const {
  check_inputs(arrays);
  std::vector<NDArray> outputs = runner_->run(arrays);
  // An output is the caller's own, even where the graph passes an input on.
  for (NDArray& output : outputs) {
    if (std::ranges::any_of(arrays,
                            [&](const NDArray& x) { return &x.state() == &output.state(); }))
      output = output.copy();
  }
  return outputs;
}

Checkpoint ImportedModel::to_checkpoint(const std::vector<NDArray>& arrays, const Names& names,
                                        const CheckpointOptions& options) const {
  passes::TracedFunction function = {.types = graph::EntryTypes::kClassic};
  for (std::size_t i = 0; i < arrays.size(); ++i)
    (i < model_->graph.inputs.size() ? function.inputs : function.weights)
        .push_back({names[i], arrays[i]});
  function.trace = [&](const Proxies& inputs) {
    Proxies all = proxies_of(arrays);
    std::ranges::copy(inputs, all.begin());
    try {
      return Interpreter(*model_, Interpreter::Mode::kExport).trace(model_->graph, all);
    } catch (const NeedsData& need) {
      const auto input = std::ranges::find(inputs, need.source) - inputs.begin();
      fail(ErrorKind::kNotImplemented,
           "{} '{}': a shape or a branch depends on {}, which a fixed graph can't express",
           need.node->op,
           need.node->name.empty() && !need.node->outputs.empty() ? need.node->outputs[0]
                                                                  : need.node->name,
           input < std::ssize(inputs)
               ? text("the elements of '{}'", model_->graph.inputs[input].name)
               : "what the model computes");
    }
  };
  return passes::checkpoint_of(function, options);
}

}  // namespace emmex::onnx
