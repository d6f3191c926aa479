#include "c_api/support/host_operators.h"

#include <algorithm>
#include <numeric>

#include "array/custom.h"
#include "array/sparse/parts.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"
#include "c_api/support/guard.h"
#include "c_api/support/results.h"
#include "emmex/autograd.h"
#include "extension/library.h"

namespace emmex::c_api {
namespace {

class Callbacks {
 public:
  Callbacks(const MXCallbackList& list, int delete_slot, std::string owner)
      : owner_(std::move(owner)) {
    const auto functions = list_of(list.callbacks, list.num_callbacks, "callbacks");
    const auto contexts = list_of(list.contexts, list.num_callbacks, "contexts");
    for (std::size_t i = 0; i < functions.size(); ++i)
      slots_.push_back({functions[i], contexts[i]});
    if (!has(delete_slot)) return;
    lifetime_ = host_object([slot = slots_[delete_slot]] { slot.call<CustomOpDelFunc>(); });
  }

  bool has(int slot) const { return slot < std::ssize(slots_) && slots_[slot].function != nullptr; }

  template <class Function, class... Arguments>
  void call(int slot, const char* what, Arguments... arguments) const {
    if (!has(slot)) fail("{} has no callback for {}", owner_, what);
    if (slots_[slot].call<Function>(arguments...) == 0) fail("{} failed in {}", owner_, what);
  }

 private:
  struct Slot {
    MXGenericCallback function;
    void* context;

    template <class Function, class... Arguments>
    int call(Arguments... arguments) const {
      // The C API stores callbacks of all signatures under one.
      return reinterpret_cast<Function>(reinterpret_cast<void (*)()>(function))(arguments...,
                                                                                context);
    }
  };

  std::string owner_;
  std::vector<Slot> slots_;
  std::shared_ptr<void> lifetime_;
};

enum Tag { kInput = 0, kOutput = 1, kInputGradient = 2, kOutputGradient = 3, kState = 4 };
constexpr int kWrite = static_cast<int>(GradReq::kWrite);

struct TaggedHandles {
  std::vector<void*> handles;
  std::vector<int> tags;

  void add(Tag tag, const std::vector<NDArray>& arrays) {
    for (const NDArray& array : arrays) handles.push_back(lent_handle(array));
    tags.resize(handles.size(), tag);
  }
};

class HostOperator : public custom::Operator {
 public:
  explicit HostOperator(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  void forward(const custom::Arrays& arrays, bool training) override {
    TaggedHandles given;
    given.add(kInput, arrays.inputs);
    given.add(kOutput, arrays.outputs);
    given.add(kState, arrays.states);
    call(kCustomOpForward, "forward", given, std::vector<int>(arrays.outputs.size(), kWrite),
         training);
  }

  void backward(const custom::Arrays& arrays, const std::vector<NDArray>& arriving,
                const std::vector<NDArray>& leaving, const std::vector<bool>& wanted,
                bool training) override {
    TaggedHandles given;
    given.add(kOutputGradient, arriving);
    given.add(kInput, arrays.inputs);
    given.add(kOutput, arrays.outputs);
    given.add(kInputGradient, leaving);
    given.add(kState, arrays.states);
    std::vector<int> requests(leaving.size());
    for (std::size_t i = 0; i < leaving.size(); ++i) requests[i] = wanted[i] ? kWrite : 0;
    call(kCustomOpBackward, "backward", given, requests, training);
  }

 private:
  void call(int slot, const char* what, TaggedHandles& given, const std::vector<int>& requests,
            bool training) const {
    callbacks_.call<CustomOpFBFunc>(slot, what, static_cast<int>(given.handles.size()),
                                    given.handles.data(), given.tags.data(), requests.data(),
                                    training ? 1 : 0);
  }

  Callbacks callbacks_;
};

class HostProperty : public custom::Property {
 public:
  HostProperty(const MXCallbackList& list, const std::string& place)
      : place_(place), callbacks_(list, kCustomOpPropDelete, place) {
    input_names = names(kCustomOpPropListArguments, "list_arguments");
    output_names = names(kCustomOpPropListOutputs, "list_outputs");
    state_names = names(kCustomOpPropListAuxiliaryStates, "list_auxiliary_states");
  }

  void infer_shapes(std::vector<Shape>& shapes) const override {
    std::ranges::transform(shapes, shapes.begin(), to_frontend);
    ShapeList<int, int> list;
    list.assign(shapes);
    callbacks_.call<CustomOpInferShapeFunc>(kCustomOpPropInferShape, "infer_shape",
                                            static_cast<int>(shapes.size()), list.ranks(),
                                            list.dimensions());
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const int rank = list.ranks()[i];
      shapes[i] = rank < 0 ? Shape::unknown() : from_frontend(shape_of(list.dimensions()[i], rank));
    }
  }

  void infer_types(std::vector<DType>& types) const override {
    if (!callbacks_.has(kCustomOpPropInferType)) {
      std::ranges::fill(types, input_names.empty() ? DType::kFloat32 : types[0]);
      return;
    }
    std::vector<int> codes = codes_of(types);
    callbacks_.call<CustomOpInferTypeFunc>(kCustomOpPropInferType, "infer_type",
                                           static_cast<int>(codes.size()), codes.data());
    types = dtypes_of(codes.data(), std::ssize(codes));
  }

  void infer_storages(std::vector<Storage>& storages) const override {
    if (!callbacks_.has(kCustomOpPropInferStorageType)) return;
    std::vector<int> codes = codes_of(storages);
    callbacks_.call<CustomOpInferStorageTypeFunc>(kCustomOpPropInferStorageType,
                                                  "infer_storage_type",
                                                  static_cast<int>(codes.size()), codes.data());
    std::ranges::transform(codes, storages.begin(), sparse::storage_from_code);
  }

  std::vector<Storage> gradient_storages(const custom::Arrays& arrays) const override {
    if (!callbacks_.has(kCustomOpPropBackwardInferStorageType))
      return Property::gradient_storages(arrays);
    constexpr int kUndecided = -1;
    std::vector<int> codes;
    std::vector<int> tags;
    const auto add = [&](Tag tag, const std::vector<NDArray>& list, std::optional<int> code = {}) {
      for (const NDArray& array : list)
        codes.push_back(code.value_or(static_cast<int>(storage_of(array))));
      tags.resize(codes.size(), tag);
    };
    add(kOutputGradient, arrays.outputs, static_cast<int>(Storage::kDense));
    add(kInput, arrays.inputs);
    add(kOutput, arrays.outputs);
    const std::size_t first = codes.size();
    add(kInputGradient, arrays.inputs, kUndecided);
    add(kState, arrays.states);
    callbacks_.call<CustomOpBackwardInferStorageTypeFunc>(
        kCustomOpPropBackwardInferStorageType, "infer_storage_type_backward",
        static_cast<int>(codes.size()), codes.data(), tags.data());
    return map_to_vector(std::span(codes).subspan(first, arrays.inputs.size()),
                         sparse::storage_from_code);
  }

  std::unique_ptr<custom::Operator> create(Context context,
                                           const std::vector<NDArray>& inputs) const override {
    if (std::ranges::any_of(inputs, sparse::is_sparse)) declare_dependencies();
    const std::vector<DType> types = map_to_vector(inputs, &NDArray::dtype);
    ShapeList<int, unsigned> list;
    list.assign(map_to_vector(inputs, &NDArray::shape));
    MXCallbackList made = {};
    callbacks_.call<CustomOpCreateFunc>(kCustomOpPropCreateOperator, "create_operator",
                                        to_string(context).c_str(), static_cast<int>(inputs.size()),
                                        list.dimensions(), list.ranks(), codes_of(types).data(),
                                        &made);
    return std::make_unique<HostOperator>(Callbacks(made, kCustomOpDelete, place_));
  }

 private:
  std::vector<std::string> names(int slot, const char* what) const {
    char** list = nullptr;
    callbacks_.call<CustomOpListFunc>(slot, what, &list);
    std::vector<std::string> found;
    for (; list != nullptr && *list != nullptr; ++list) found.emplace_back(*list);
    return found;
  }

  // The answer isn't needed. But Python takes the arrays that it doesn't list for dense ones.
  void declare_dependencies() const {
    const std::size_t outputs = output_names.size();
    std::vector<int> numbers((2 * outputs) + input_names.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    int count = 0;
    int* needed = nullptr;
    callbacks_.call<CustomOpBwdDepFunc>(
        kCustomOpPropDeclareBackwardDependency, "declare_backward_dependency", numbers.data(),
        numbers.data() + outputs, numbers.data() + outputs + input_names.size(), &count, &needed);
  }

  std::string place_;
  Callbacks callbacks_;
};

}  // namespace

void register_host_operator(const char* op_type, const PropertyCreator& creator) {
  const std::string name = string_of(op_type, "op_type");
  custom::register_type(name, [name, creator](const Attrs& parameters) {
    extension::AttrList given(parameters);
    const std::string place = text("custom operator '{}'", name);
    MXCallbackList list = {};
    // When the constructor raises, ctypes returns an arbitrary status and leaves the list empty.
    const int status =
        creator(name.c_str(), given.count, given.keys.data(), given.values.data(), &list);
    if (status == 0 || list.num_callbacks == 0) fail("{} refused its parameters", place);
    return std::make_unique<HostProperty>(list, place);
  });
}

void record_host_function(const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs,
                          const MXCallbackList& callbacks) {
  const Callbacks function(callbacks, kCustomFunctionDelete, "the autograd function");
  if (!autograd::is_recording()) fail("a function can be recorded only while autograd records");
  if (outputs.empty()) fail("an autograd function needs an output");
  if (std::ranges::any_of(outputs, autograd::has_history))
    fail("an autograd function must return new arrays, but one has history already; copy it");
  if (std::ranges::none_of(inputs, is_recorded)) return;

  std::vector<std::pair<ir::Type, Context>> kinds;
  kinds.reserve(inputs.size());
  for (const NDArray& input : inputs) kinds.emplace_back(input.state().type, input.context());
  const auto backward = [function, kinds](const std::vector<NDArray>& arriving, bool training) {
    std::vector<NDArray> leaving;
    leaving.reserve(kinds.size());
    for (const auto& [type, context] : kinds)
      leaving.push_back(NDArray::zeros(type.shape, type.dtype, context));
    TaggedHandles given;
    given.add(kOutputGradient, arriving);
    given.add(kInputGradient, leaving);
    // Python stops at the first gradient that isn't wanted, so all are asked for.
    const std::vector<int> requests(leaving.size(), kWrite);
    function.call<CustomFunctionBwdFunc>(
        kCustomFunctionBackward, "backward", static_cast<int>(arriving.size()),
        static_cast<int>(leaving.size()), given.handles.data(), requests.data(), training ? 1 : 0);
    return leaving;
  };
  // The function may have kept any of these handles for its backward pass.
  autograd::OpaqueRecording recording = {.backward = backward, .saved = inputs};
  recording.saved.insert(recording.saved.end(), outputs.begin(), outputs.end());
  autograd::record(std::move(recording), inputs, outputs);
}

}  // namespace emmex::c_api
