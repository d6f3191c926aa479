// The passes of a library's operator. They run on the caller's thread, between Plans.

#include <random>

#include "array/sparse/entries.h"
#include "array/state.h"
#include "base/collections.h"
#include "base/error.h"
#include "engine/random_keys.h"
#include "extension/definition.h"
#include "extension/tensors.h"

namespace emmex::extension {
namespace {

using Arrays = std::vector<NDArray>;
using Tensors = std::deque<Tensor>;

// The library takes an array of them, one for each of its threads.
constexpr std::size_t kGeneratorCount = 1024;

// Seeding them all takes milliseconds, so they go on from call to call until the user seeds anew.
std::mt19937* generators(Context context) {
  thread_local std::vector<std::mt19937> all;
  thread_local engine::RandomKey last;
  const engine::RandomKey key = engine::next_random_key(context);
  if (all.empty() || key.seed != last.seed || key.counter <= last.counter) {
    std::seed_seq seeds = {key.seed, key.seed >> 32, key.counter, key.counter >> 32};
    std::mt19937 source(seeds);
    all.clear();
    while (all.size() < kGeneratorCount) all.emplace_back(source());
  }
  last = key;
  return all.data();
}

void* allocate_on_cpu(void* context, int size_bytes) {
  if (size_bytes < 0) fail("it asked for {} bytes", size_bytes);
  return static_cast<std::deque<engine::Memory>*>(context)->emplace_back(size_bytes).data();
}

void* allocate_on_gpu(void* /*context*/, int /*size_bytes*/) {
  fail("its function for the CPU asked for a GPU's memory");
}

void allocate_sparse(void* context, int output, int index_count, int row_start_count, void** values,
                     std::int64_t** indices, std::int64_t** row_starts) {
  Tensors& outputs = *static_cast<Tensors*>(context);
  if (output < 0 || output >= std::ssize(outputs) || outputs[output].storage == Storage::kDense)
    fail("it has no sparse output {} to allocate", output);
  Tensor& tensor = outputs[output];
  tensor.allocate(index_count, row_start_count);
  *values = tensor.values.data();
  *indices = tensor.indices.data();
  if (tensor.storage == Storage::kCsr) *row_starts = tensor.row_starts.data();
}

// The library's own state, for inputs of certain types.
struct Instance {
  std::vector<ir::Type> types;
  std::shared_ptr<void> state;
};

std::shared_ptr<void> new_state(const Use& use, const std::vector<ir::Type>& types) {
  const Library& library = *use.definition->library;
  ShapeList list(map_to_vector(types, &ir::Type::shape));
  const auto dtypes = map_to_vector(types, [](const auto& x) { return static_cast<int>(x.dtype); });
  const AttrList attrs(use.attrs);
  void* state = nullptr;
  library.check("creation of a state", [&] {
    return library.create_state(use.definition->create_state, attrs.keys.data(),
                                attrs.values.data(), attrs.count, "cpu", 0, list.pointers.data(),
                                list.ranks.data(), static_cast<int>(types.size()), dtypes.data(),
                                &state) != 0 &&
           state != nullptr;
  });
  return {state, library.destroy_state};
}

std::shared_ptr<void> state_for(const Use& use, ops::OpaqueInputs& in) {
  if (use.definition->create_state == nullptr) return nullptr;
  const auto types = map_to_vector(in.arrays, [](const NDArray& x) { return x.state().type; });
  if (in.state == nullptr || static_cast<Instance*>(in.state.get())->types != types)
    in.state = std::make_shared<Instance>(Instance{types, new_state(use, types)});
  return static_cast<Instance*>(in.state.get())->state;
}

// Without a rule for storage types, an operator knows only dense arrays.
Tensors copies_of(const Use& use, const Arrays& arrays) {
  Tensors tensors;
  const bool takes_sparse = use.definition->infer_storages != nullptr;
  for (const NDArray& array : arrays)
    tensors.emplace_back(takes_sparse ? array : sparse::converted(array, Storage::kDense));
  return tensors;
}

Arrays computed(const Use& use, void* state, bool is_forward, Tensors& inputs, Tensors outputs,
                Context context) {
  const Definition& definition = *use.definition;
  const Library& library = *definition.library;
  const Callback function = is_forward ? definition.forward : definition.backward;
  const char* const pass = is_forward ? "forward pass" : "backward pass";
  if (state == nullptr && function == nullptr)
    fail(ErrorKind::kNotImplemented, "the library's operator has no {} for the CPU", pass);
  TensorList in(inputs);
  TensorList out(outputs);
  std::deque<engine::Memory> scratch;
  const auto call = [&](auto entry_point, auto... which) {
    return entry_point(
        which..., in.shapes.data(), in.ranks.data(), in.data.data(), in.dtypes.data(),
        in.versions.data(), in.devices.data(), in.device_ids.data(), in.count, out.shapes.data(),
        out.ranks.data(), out.data.data(), out.dtypes.data(), out.versions.data(),
        out.devices.data(), out.device_ids.data(), out.count, allocate_on_cpu, &scratch,
        allocate_on_gpu, nullptr, nullptr, allocate_sparse, &outputs, in.storages.data(),
        out.storages.data(), in.indices.data(), out.indices.data(), in.row_starts.data(),
        out.row_starts.data(), in.index_counts.data(), out.index_counts.data(),
        in.row_start_counts.data(), out.row_start_counts.data(), generators(context), nullptr);
  };
  const AttrList attrs(use.attrs);
  library.check(pass, [&] {
    return state != nullptr ? call(library.compute_with_state, is_forward ? 1 : 0, state)
                            : call(library.compute, function, attrs.keys.data(),
                                   attrs.values.data(), attrs.count);
  });
  return map_to_vector(outputs, [&](const Tensor& output) { return output.array(context); });
}

}  // namespace

ops::OpaqueResult run(const Use& use, ops::OpaqueInputs& in) {
  Tensors outputs;
  for (const Storage storage : infer_storages(use, map_to_vector(in.arrays, storage_of))) {
    const ir::Type& type = in.output_types[outputs.size()];
    if (!type.shape.is_known() || type.dtype == DType::kUnknown)
      fail("the library leaves the shape or dtype of output {} unknown", outputs.size());
    outputs.emplace_back(type, storage);
  }
  const std::shared_ptr<void> state = state_for(use, in);
  Tensors inputs = copies_of(use, in.arrays);
  const Arrays results = computed(use, state.get(), true, inputs, std::move(outputs), in.context);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (use.inputs[i].role == ops::InputRole::kState)
      inputs[i].array(in.context).copy_to(in.arrays[i]);
  }
  // The backward pass takes the outputs' gradients, the inputs, and the outputs.
  Arrays saved = in.arrays;
  for (const NDArray& result : results) saved.push_back(result.detach());
  const auto backward = [use, state, saved, context = in.context](Arrays all, bool /*training*/) {
    all.insert(all.end(), saved.begin(), saved.end());
    Tensors given = copies_of(use, all);
    Tensors gradients;
    for (const NDArray& input : std::span(saved).first(use.inputs.size()))
      gradients.emplace_back(ir::Type{input.dtype(), input.shape()}, Storage::kDense);
    return computed(use, state.get(), false, given, std::move(gradients), context);
  };
  return {results, backward, saved};
}

}  // namespace emmex::extension
