#include "cli/input_shapes.h"

#include <algorithm>

#include "cli/table.h"
#include "io/formats/listing.h"
#include "io/formats/variables.h"

namespace emmex::cli {
namespace {

void note_assumption(const std::string& input, const Shape& shape) {
  note(text("assuming that '{}' is {}; --shape sets another shape", input, compact(shape)));
}

ByName<Shape> assumed_shapes(const Model& model) {
  ByName<Shape> shapes;
  if (model.inputs().size() == 1 && !model.declared_shapes().begin()->second.is_known()) {
    if (const auto form = model.stated_image_form())
      return {{model.inputs()[0], form->input_shape}};
  }
  for (const auto& [name, declared] : model.declared_shapes()) {
    if (declared.is_known()) continue;
    std::optional<Shape> shape;
    if (std::ranges::count(declared, kUnknownDimension) == 1) {
      shape = declared.with(
          static_cast<int>(std::ranges::find(declared, kUnknownDimension) - declared.begin()), 1);
    } else if (model.inputs().size() == 1) {
      shape = model.likely_shape();
    }
    if (shape) note_assumption(name, shapes[name] = *shape);
  }
  return shapes;
}

DType checked_dtype(const Model& model, const std::string& input, const std::string& name) {
  DType dtype = DType::kUnknown;
  try {
    dtype = dtype_named(name);
  } catch (const Error& error) {
    throw UsageError(text("--dtype: {}", error.what()));
  }
  const DType asked = model.dtype_of(input);
  if (asked != DType::kUnknown && asked != dtype)
    throw UsageError(text("--dtype is {}, but the model takes '{}' as {}", dtype, input, asked));
  return dtype;
}

}  // namespace

Option shape_option() {
  return {"--shape", "[NAME=]N,C,H,W", "An input's shape; repeat it for each input", true};
}

Option dtype_option() {
  return {"--dtype", "[NAME=]TYPE",
          "The dtype of a .pt file's input (default: what it states, or that of its weights)",
          true};
}

ByName<std::string> values_by_input(const Arguments& arguments, std::string_view option,
                                    const Model& model) {
  ByName<std::string> values;
  for (const std::string& value : arguments.all(option)) {
    const std::size_t equals = value.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::string name = is_named ? value.substr(0, equals) : "";
    if (is_named ? std::ranges::count(model.inputs(), name) == 0 : model.inputs().size() != 1) {
      throw UsageError(text("{} {} must start with NAME= for one of the model's inputs: {}", option,
                            value, formats::listing(model.inputs())));
    }
    if (!values
             .emplace(is_named ? name : model.inputs()[0], value.substr(is_named ? equals + 1 : 0))
             .second) {
      throw UsageError(
          text("{} {} is the second {} for its input", option, value, option.substr(2)));
    }
  }
  return values;
}

ByName<DType> input_dtypes(const Arguments& arguments, const Model& model) {
  ByName<DType> dtypes;
  for (const auto& [name, value] : values_by_input(arguments, "--dtype", model))
    dtypes.emplace(name, checked_dtype(model, name, value));
  return dtypes;
}

InputTypes input_types(const Arguments& arguments, const Model& model, bool takes_open) {
  InputTypes types;
  for (const auto& [name, value] : values_by_input(arguments, "--shape", model))
    types.shapes.emplace(name, parse_dimensions("--shape", value, takes_open));
  types.dtypes = input_dtypes(arguments, model);
  if (types.shapes.empty()) types.shapes = assumed_shapes(model);
  return types;
}

}  // namespace emmex::cli
