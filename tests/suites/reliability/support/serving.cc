#include "suites/reliability/support/serving.h"

#include <array>
#include <cmath>

#include "emmex/function.h"

namespace emmex::testing {
namespace {

using c_calls::check;
using c_calls::kCpu;
using c_calls::Owned;

constexpr std::array<uint32_t, 2> kShapeStarts = {0, 4};

Floats waves(std::int64_t count, float middle) {
  Floats values(count);
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = middle + std::sin(static_cast<float>(i + count)) / 4;
  return values;
}

}  // namespace

Checkpoint classifier() {
  Symbol x = Symbol::variable("data");
  x = compose("Convolution", {x}, {{"kernel", "(3,3)"}, {"pad", "(1,1)"}, {"num_filter", "16"}},
              "conv");
  x = compose("tanh", {compose("BatchNorm", {x}, {}, "norm")});
  x = compose("Convolution", {x}, {{"kernel", "(3,3)"}, {"num_filter", "16"}, {"num_group", "2"}},
              "grouped");
  x = compose("Pooling", {x}, {{"global_pool", "true"}, {"pool_type", "avg"}});
  x = compose("FullyConnected", {x}, {{"num_hidden", std::to_string(kClasses)}}, "head");
  Checkpoint model = {compose("softmax", {x})};

  const Inferred<Shape> shapes = model.symbol.infer_shapes({{"data", {1, kChannels, 8, 8}}});
  const auto add = [&](const auto& names, const std::vector<Shape>& found, float middle) {
    for (std::size_t i = 0; i < names.size(); ++i)
      model.arrays[names[i]] = NDArray::from(found[i], waves(found[i].size(), middle));
  };
  add(model.symbol.arguments(), shapes.arguments, 0);
  add(model.symbol.auxiliary_states(), shapes.auxiliary_states, 0.5F);
  model.arrays.erase("data");
  return model;
}

Images::Images(int count, int height, int width)
    : shape{static_cast<uint32_t>(count), kChannels, static_cast<uint32_t>(height),
            static_cast<uint32_t>(width)},
      pixels(waves(count * kChannels * height * width, 0.1F)) {}

SharedModel::SharedModel(const Checkpoint& model) {
  void* handle = nullptr;
  check(MXSymbolCreateFromJSON(to_json(model.symbol).c_str(), &handle));
  const Owned symbol(handle, MXSymbolFree);
  check(MXCreateCachedOp(symbol.get(), &handle));
  function_.reset(handle);
  uint32_t count = 0;
  const char** names = nullptr;
  check(NNSymbolListInputNames(symbol.get(), 0, &count, &names));
  for (const std::string& name : std::vector<std::string>(names + 1, names + count)) {
    const NDArray& weight = model.arrays.at(name);
    weights_.push_back(
        c_calls::array_with({weight.shape().begin(), weight.shape().end()}, weight.to_vector()));
  }
}

Floats SharedModel::operator()(const Images& images) const {
  const Owned data = c_calls::array_with(images.shape, images.pixels);
  std::vector<void*> inputs = {data.get()};
  for (const Owned& weight : weights_) inputs.push_back(weight.get());
  int count = 0;
  void** outputs = nullptr;
  check(MXInvokeCachedOp(function_.get(), static_cast<int>(inputs.size()), inputs.data(), &count,
                         &outputs));
  const Owned output(outputs[0], MXNDArrayFree);
  return c_calls::values_of(output.get(), images.shape[0] * kClasses);
}

Predictor::Predictor(const Checkpoint& model) {
  ArrayList list;
  for (const auto& [name, array] : model.arrays) {
    list.names.push_back((name.find("moving") == std::string::npos ? "arg:" : "aux:") + name);
    list.arrays.push_back(array);
  }
  const std::vector<std::byte> params = to_bytes(list);
  const char* input = "data";
  void* handle = nullptr;
  check(MXPredCreate(to_json(model.symbol).c_str(), params.data(), static_cast<int>(params.size()),
                     kCpu, 0, 1, &input, kShapeStarts.data(), shape_.data(), &handle));
  handle_.reset(handle);
}

Floats Predictor::operator()(const Images& images) {
  const char* input = "data";
  if (images.shape != shape_) {
    void* reshaped = nullptr;
    check(MXPredReshape(1, &input, kShapeStarts.data(), images.shape.data(), handle_.get(),
                        &reshaped));
    handle_.reset(reshaped);
    shape_ = images.shape;
  }
  check(MXPredSetInput(handle_.get(), input, images.pixels.data(), images.pixels.size()));
  check(MXPredForward(handle_.get()));
  Floats scores(images.shape[0] * kClasses);
  check(MXPredGetOutput(handle_.get(), 0, scores.data(), scores.size()));
  return scores;
}

}  // namespace emmex::testing
