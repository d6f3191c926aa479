#pragma once

// Sliding-window operators: im2col, col2im and Correlation.

#include <cstdint>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

struct Im2Col {
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
};
/// A column for each position of a window, with the channels and taps under it.
inline constexpr Function<Im2Col> im2col{"im2col"};

struct Col2Im {
  Shape output_size{};
  Shape kernel{};
  Shape stride{};
  Shape dilate{};
  Shape pad{};
};
/// Adds each column to the place that im2col takes it from.
inline constexpr Function<Col2Im> col2im{"col2im"};

struct Correlation {
  std::int64_t kernel_size = 1;
  std::int64_t max_displacement = 1;
  std::int64_t stride1 = 1;
  std::int64_t stride2 = 1;
  std::int64_t pad_size = 0;
  bool is_multiply = true;
};
/// Compares each patch of data1 with the nearby patches of data2. Inputs: data1, data2.
inline constexpr Function<Correlation> correlation{"Correlation"};

}  // namespace emmex::op
