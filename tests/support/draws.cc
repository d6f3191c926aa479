#include "support/draws.h"

#include "ir/build.h"

namespace emmex::testing {

int Draws::integer(int low, int high) { return low + static_cast<int>(bits_() % (high - low + 1)); }

double Draws::real(double low, double high) {
  return low + (static_cast<double>(bits_() >> 11) * 0x1p-53 * (high - low));
}

Shape Draws::shape(int rank, int max_dimension) {
  Shape result;
  while (result.rank() < rank) result.push_back(integer(1, max_dimension));
  return result;
}

Shape Draws::any_shape() {
  Shape result = shape(integer(1, 4), 5);
  const int axis = integer(0, result.rank() - 1);
  if (chance(0.4)) result[axis] = integer(15, 70);
  if (chance(0.1)) result[axis] = integer(500, 40000) / result.without(axis).size();
  if (chance(0.03)) result[axis] = 0;
  return result;
}

DType Draws::any_dtype() {
  return chance(0.4) ? DType::kFloat32 : dtype_from_code(integer(0, kDTypeCount - 1));
}

DType Draws::floating_dtype() {
  return chance(0.6) ? DType::kFloat32
                     : one_of({DType::kFloat64, DType::kFloat16, DType::kBfloat16});
}

ir::Axes Draws::permutation(int rank) {
  ir::Axes axes = ir::all_axes(rank);
  for (int i = 1; i < rank; ++i) std::swap(axes[i], axes[integer(0, i)]);
  return axes;
}

ir::Axes Draws::axes(int rank) {
  ir::Axes axes = ir::all_axes(rank);
  std::erase_if(axes, [&](int /*axis*/) { return chance(0.5); });
  return axes;
}

ir::Window Draws::window(int rank) {
  ir::Window window = {shape(rank, 3), shape(rank, 3), shape(rank, 2)};
  for (int axis = 0; axis < rank; ++axis) {
    window.pad_begin.push_back(integer(0, 2));
    window.pad_end.push_back(integer(0, 2));
  }
  return window;
}

}  // namespace emmex::testing
