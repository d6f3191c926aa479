#pragma once

#include <optional>
#include <string>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

// These have no input to tell the tensor type: call `op::random_normal.all<NDArray>({}, options)`.
// For arrays, emmex/random.h and NDArray::full are shorter.

struct Filled {
  Shape shape{};
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
inline constexpr Function<Filled> zeros{"_zeros"};
inline constexpr Function<Filled> ones{"_ones"};

struct Full {
  Shape shape{};
  std::string ctx{};
  DType dtype = DType::kFloat32;
  double value = 0;
};
inline constexpr Function<Full> full{"_full"};

struct RandomUniform {
  double low = 0;
  double high = 1;
  Shape shape{};
  std::string ctx{};
  std::optional<DType> dtype{};
};
inline constexpr Function<RandomUniform> random_uniform{"_random_uniform"};

struct RandomNormal {
  double loc = 0;
  double scale = 1;
  Shape shape{};
  std::string ctx{};
  std::optional<DType> dtype{};
};
inline constexpr Function<RandomNormal> random_normal{"_random_normal"};

}  // namespace emmex::op
