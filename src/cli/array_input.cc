#include "cli/array_input.h"

#include <algorithm>

#include "cli/table.h"
#include "io/formats/listing.h"

namespace emmex::cli {
namespace {

// The array as it is if that fits; else with the batch axis or a grey image's channel axis added.
NDArray as_batch(const NDArray& array, const Model& model) {
  // An unknown input dtype is probed with floats, so the probe can't check an array of indices.
  if (model.dtype_of(model.inputs()[0]) == DType::kUnknown && !holds_reals(array)) return array;
  const std::optional<std::string> mismatch = model.shape_error(array.shape());
  if (!mismatch) return array;
  std::vector<Shape> shapes = {array.shape().with_inserted(0, 1)};
  if (array.shape().rank() == 2) shapes.push_back(shapes[0].with_inserted(1, 1));
  // An HWC image must not be mistaken for a batch of grey images that are a few pixels wide.
  if (array.shape().rank() == 3 && array.shape().back() > 4)
    shapes.push_back(array.shape().with_inserted(1, 1));
  for (const Shape& shape : shapes) {
    if (!model.shape_error(shape)) return array.view(shape);
  }
  const std::optional<ImageForm> form = model.stated_image_form();
  fail("the shape {} doesn't fit the model's input{}: {}", array.shape(),
       form ? text(" of Nx{}", compact(form->input_shape.without(0))) : "", *mismatch);
}

int channel_axis_of(const Shape& shape, const Model& model) {
  if (shape.rank() != 4) return 1;
  return model.image_form_at(shape[1], shape[2]).value_or(ImageForm{}).is_channels_last ? 3 : 1;
}

}  // namespace

bool holds_reals(const NDArray& array) {
  return is_floating(array.dtype()) || array.dtype() == DType::kUint8;
}

ByName<NDArray> inputs_from(const ArrayList& list, const Model& model, const Scaling& scaling) {
  if (std::ranges::any_of(list.arrays, &NDArray::is_none))
    fail("one of its records holds no array");
  if (list.arrays.size() == 1 && model.inputs().size() == 1) {
    const NDArray batch = as_batch(list.arrays[0], model);
    const int channel_axis = scaling.is_given() ? channel_axis_of(batch.shape(), model) : 1;
    return {{model.inputs()[0], scaling.apply(batch, channel_axis, model)}};
  }
  if (list.arrays.empty() && model.inputs().empty()) return {};
  if (list.names.empty() || !std::ranges::is_permutation(list.names, model.inputs())) {
    fail(
        "the model needs a .npz file with the arrays {}, but this file holds {}",
        formats::listing(model.inputs()),
        list.names.empty() ? text("{} unnamed", list.arrays.size()) : formats::listing(list.names));
  }
  if (scaling.is_given()) fail("--mean and --std need a model of one input");
  ByName<NDArray> inputs;
  for (std::size_t i = 0; i < list.names.size(); ++i) inputs.emplace(list.names[i], list.arrays[i]);
  return inputs;
}

}  // namespace emmex::cli
