#include "interop/onnx/import/imported_model.h"

#include <algorithm>

#include "base/fork.h"
#include "io/formats/binary.h"
#include "io/formats/listing.h"
#include "ops/inference.h"
#include "passes/traced_checkpoint.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kOldestOpset = 6;
constexpr std::int64_t kNewestOpset = 29;
constexpr std::size_t kMostSpecializations = 64;

LeafMutex& cache_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

std::vector<ir::Type> types_of(const std::vector<NDArray>& arrays) {
  std::vector<ir::Type> types;
  types.reserve(arrays.size());
  for (const NDArray& array : arrays) types.push_back({array.dtype(), array.shape()});
  return types;
}

Bytes elements_at(const std::vector<NDArray>& arrays, const std::vector<int>& positions) {
  Bytes bytes;
  for (const int position : positions) formats::append_elements(bytes, arrays[position]);
  return bytes;
}

}  // namespace

/// The model for arrays of certain types, of which the guarded ones have certain elements too.
struct ImportedModel::Specialization {
  std::shared_ptr<const graph::Program> program;
  /// The Program's inputs: each a position among the model's arrays, or a constant.
  std::vector<std::variant<int, NDArray>> inputs;
  std::vector<ir::Type> types;
  std::vector<int> guarded{};
  Bytes guarded_elements{};
};

ImportedModel::ImportedModel(Model model) : model_(std::move(model)) {
  if (const std::set<std::string> missing = missing_operators(model_); !missing.empty()) {
    fail(ErrorKind::kNotImplemented, "the model needs ONNX operators that Emmex lacks: {}",
         formats::listing(missing, 100));
  }
  if (model_.opset < kOldestOpset || model_.opset > kNewestOpset) {
    fail(ErrorKind::kNotImplemented, "the model has opset {}, but Emmex reads those from {} to {}",
         model_.opset, kOldestOpset, kNewestOpset);
  }
}

std::shared_ptr<const ImportedModel> ImportedModel::load(const Path& path) {
  return parse_file(path, [&](ByteView bytes) {
    return std::make_shared<const ImportedModel>(read_model(bytes, folder_of(path)));
  });
}

std::vector<NDArray> ImportedModel::with_initializers(std::vector<NDArray> inputs) const {
  if (inputs.size() != model_.graph.inputs.size())
    fail(ErrorKind::kType, "the model takes {} inputs, but got {}", model_.graph.inputs.size(),
         inputs.size());
  for (const Initializer& given : model_.graph.initializers) inputs.push_back(given.array);
  return inputs;
}

std::vector<bool> ImportedModel::learned() const {
  std::set<std::string_view> settings;
  for (const Node& node : model_.graph.nodes) {
    if (node.op != "BatchNormalization" && node.op != "Resize" && node.op != "Upsample") continue;
    for (std::size_t i = node.op == "BatchNormalization" ? 3 : 1; i < node.inputs.size(); ++i)
      settings.insert(node.inputs[i]);
  }
  std::vector<bool> flags;
  flags.reserve(model_.graph.initializers.size());
  for (const auto& [name, array] : model_.graph.initializers)
    flags.push_back(is_floating(array.dtype()) && array.shape().rank() > 0 &&
                    !settings.contains(name));
  return flags;
}

void ImportedModel::check_inputs(const std::vector<NDArray>& arrays) const {
  for (std::size_t i = 0; const Port& input : model_.graph.inputs) {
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
    proxies.push_back(Proxy::of(array, proxies.size() >= model_.graph.inputs.size()));
  return proxies;
}

std::vector<NDArray> ImportedModel::run(const std::vector<NDArray>& arrays) const {
  std::vector<ir::Type> types = types_of(arrays);
  auto known = [&] {
    const std::scoped_lock lock(cache_mutex());
    return cache_;
  }();
  for (const auto& entry : known) {
    if (entry->types != types || entry->guarded_elements != elements_at(arrays, entry->guarded))
      continue;
    std::vector<NDArray> inputs;
    inputs.reserve(entry->inputs.size());
    for (const auto& input : entry->inputs)
      inputs.push_back(input.index() == 0 ? arrays[std::get<0>(input)] : std::get<1>(input));
    return emmex::run(*entry->program, std::move(inputs), {}, {});
  }

  check_inputs(arrays);
  Interpreter interpreter(model_, proxies_of(arrays));
  const tracer::Work work(interpreter.trace());
  if (const std::optional<std::set<int>> inspected = interpreter.inspected()) {
    Specialization made = {
        work.program(), {}, std::move(types), {inspected->begin(), inspected->end()}};
    made.guarded_elements = elements_at(arrays, made.guarded);
    for (const Proxy& source : work.sources()) {
      const std::optional<int> position = interpreter.position_of(source);
      position ? made.inputs.emplace_back(*position)
               : made.inputs.emplace_back(source.slot().array);
    }
    known.push_front(std::make_shared<const Specialization>(std::move(made)));
    known.resize(std::min(known.size(), kMostSpecializations));
    const std::scoped_lock lock(cache_mutex());
    cache_.swap(known);  // What is dropped dies after the lock is released.
  }
  return work.run({});
}

Checkpoint ImportedModel::to_checkpoint(const std::vector<NDArray>& arrays, const Names& names,
                                        bool dynamic_batch) const {
  passes::TracedFunction function = {.types = graph::EntryTypes::kClassic};
  for (std::size_t i = 0; i < arrays.size(); ++i)
    (i < model_.graph.inputs.size() ? function.inputs : function.weights)
        .push_back({names[i], arrays[i]});
  function.trace = [&](const Proxies& inputs) {
    Proxies all = proxies_of(arrays);
    std::ranges::copy(inputs, all.begin());
    return Interpreter(model_, std::move(all)).trace();
  };
  return passes::checkpoint_of(function, dynamic_batch);
}

}  // namespace emmex::onnx
