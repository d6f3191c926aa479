#pragma once

// Operators that create arrays.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

// Most of these have no input to tell the tensor type: call `op::eye.all<NDArray>({}, options)`.
// For arrays, NDArray::full is shorter.

struct Filled {
  Shape shape{};
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
/// An array of zeros. Inputs: none.
inline constexpr Function<Filled> zeros{"_zeros"};
/// An array of ones. Inputs: none.
inline constexpr Function<Filled> ones{"_ones"};

struct Full {
  Shape shape = Shape::unknown();
  std::string ctx{};
  DType dtype = DType::kFloat32;
  double value = 0;
};
/// An array with one number in every element. Inputs: none.
inline constexpr Function<Full> full{"_full"};

/// The dtype is MXNet's code for it; with -1 the rest of the graph decides.
struct UntypedZeros {
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::int64_t dtype = -1;
};
/// Zeros whose dtype the rest of the graph may decide. Inputs: none.
inline constexpr Function<UntypedZeros> zeros_without_dtype{"_zeros_without_dtype"};

/// Call it with `into`.
struct SetValue {
  double src = 0;
};
/// Overwrites the output array with one number. Inputs: none.
inline constexpr Function<SetValue> set_value{"_set_value"};

/// Without `stop`, the range is from 0 to `start`.
struct Arange {
  double start = 0;
  std::optional<double> stop{};
  double step = 1;
  std::int64_t repeat = 1;
  bool infer_range = false;
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
/// Numbers at equal steps, from the start up to the stop. Inputs: none.
inline constexpr Function<Arange> arange{"_arange"};

struct ArangeLike {
  double start = 0;
  double step = 1;
  std::int64_t repeat = 1;
  std::string ctx{};
  std::optional<std::int64_t> axis{};
};
/// Numbers at equal steps, as many as the input or one of its axes holds.
inline constexpr Function<ArangeLike> arange_like{"_contrib_arange_like"};

struct Linspace {
  double start = 0;
  double stop = 0;
  std::int64_t num = 0;
  bool endpoint = true;
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
/// A number of evenly spaced numbers. Inputs: none.
inline constexpr Function<Linspace> linspace{"_linspace"};

// NOLINTBEGIN(readability-identifier-naming): MXNet's names.
struct Eye {
  std::int64_t N = 0;
  std::int64_t M = 0;
  std::int64_t k = 0;
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
// NOLINTEND(readability-identifier-naming)
/// A matrix with ones on one diagonal and zeros elsewhere. Inputs: none.
inline constexpr Function<Eye> eye{"_eye"};

/// The input's dimensions, as int64.
inline constexpr Function<> shape_array{"shape_array"};
/// The input's number of elements, as int64.
inline constexpr Function<> size_array{"size_array"};

struct IndexArray {
  std::optional<Shape> axes{};
};
/// Each element's own index, along a new last axis.
inline constexpr Function<IndexArray> index_array{"_contrib_index_array"};

}  // namespace emmex::op
