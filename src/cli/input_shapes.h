#pragma once

#include "cli/model.h"

namespace emmex::cli {

Option shape_option();
Option dtype_option();
/// What that option gives. Throws for another dtype than the model asks for.
ByName<DType> input_dtypes(const Arguments& arguments, const Model& model);

/// The values of an option of the form [NAME=]VALUE, by input.
ByName<std::string> values_by_input(const Arguments& arguments, std::string_view option,
                                    const Model& model);

/// What --shape and --dtype give; without a shape, what the model states or suggests.
InputTypes input_types(const Arguments& arguments, const Model& model);

}  // namespace emmex::cli
