#pragma once

// The table that maps the Python frontend's positional calls to operators.

#include <string>
#include <vector>

#include "c_api/support/packed_values.h"

namespace emmex::c_api::packed {

/// One way to call a function: its first overload that suits the arguments is taken.
///
/// `pattern` has a word for each argument:
///   @       an array, as the next input     @?    the same, or None
///   @*      all arrays that follow          $     a symbol's handle, as the next subgraph
///   NAME    a parameter                     #NAME one that must be a number
///   ~NAME   a number, or else an input, for which the parameter is None
///   -       None                            out   the array to write to, or None
///   NAME|TEXT  a parameter that is TEXT for None
/// NAME=TEXT sets a parameter and takes no argument, and ->list returns even one result as a tuple.
struct Overload {
  std::string function;
  std::string op;
  std::string pattern;
  /// For parameters that need more than a copy.
  void (*adjust)(Attrs& attrs, std::vector<NDArray>& inputs) = nullptr;
};

std::vector<Overload> operator_overloads();

}  // namespace emmex::c_api::packed
