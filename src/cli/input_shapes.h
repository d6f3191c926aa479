#pragma once

// The shapes and dtypes of a model's inputs, from --shape and --dtype or by assumption.

#include "cli/model.h"

namespace emmex::cli {

Option shape_option();
Option dtype_option();
/// The dtypes from --dtype. Throws if the model requires another.
ByName<DType> input_dtypes(const Arguments& arguments, const Model& model);

/// The values of an option of the form [NAME=]VALUE, by input.
ByName<std::string> values_by_input(const Arguments& arguments, std::string_view option,
                                    const Model& model);

/// The types from --shape and --dtype; without a shape, what the model states or suggests.
InputTypes input_types(const Arguments& arguments, const Model& model, bool takes_open = false);

}  // namespace emmex::cli
