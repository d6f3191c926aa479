#include "support/sample.h"

#include <cmath>
#include <cstring>

#include "backend/reference/reference_backend.h"
#include "base/element.h"
#include "ir/build.h"

namespace emmex::testing {

Data::Data(const ir::Type& type)
    : type(type), region(engine::Region::allocate(type.size_bytes(), cpu())) {
  // An element that no kernel writes must not pass as a zero.
  std::memset(region.data(), 0x7F, region.size_bytes);
}

double Data::at(std::int64_t index) const {
  return load_real(type.dtype, region.data() + (index * size_of(type.dtype)));
}

void Data::set(std::int64_t index, double value) const {
  store_real(type.dtype, value, region.data() + (index * size_of(type.dtype)));
}

ir::Value Sample::input(const ir::Type& type, Range range) {
  const Data& data = inputs.emplace_back(type);
  for (std::int64_t i = 0; i < data.size(); ++i) {
    double value = draws.real(range.low, range.high);
    if (type.dtype == DType::kBool) value = draws.integer(0, 1);
    if (lowest_of(type.dtype) == 0) value = std::abs(value);
    if (range.has_special_values && is_floating(type.dtype) && draws.chance(0.1)) {
      value = draws.one_of<double>({0, 1, 2, 1e-30, 1e-4, 90, 1e4, 1e30, INFINITY, NAN}) *
              draws.one_of({-1, 1});
    }
    data.set(i, value);
  }
  return graph.add_input(type);
}

ir::Value Sample::strided(const ir::Type& type, Range range) {
  const int rank = type.shape.rank();
  if (draws.chance(0.3) || type.shape.size() == 0) return input(type, range);
  const bool is_sliced = draws.chance(0.4);
  const bool is_broadcast = draws.chance(0.3);
  ir::Slice slice = {Shape::filled(rank, 0), Shape::filled(rank, 1), type.shape};
  Shape stored = type.shape;
  for (int axis = 0; axis < rank; ++axis) {
    if (is_broadcast && draws.chance(0.5)) stored[axis] = slice.shape[axis] = 1;
    if (!is_sliced || draws.chance(0.4)) continue;
    slice.step[axis] = draws.one_of({1, 2, -1, -2});
    stored[axis] = (stored[axis] * std::abs(slice.step[axis])) + 1;
    slice.begin[axis] = slice.step[axis] > 0 ? 1 : stored[axis] - 1;
  }
  const ir::Axes order = draws.permutation(rank);
  const ir::Value whole =
      transpose(input({type.dtype, ir::permuted(stored, order)}, range), ir::inverse_of(order));
  return broadcast_to(ir::apply(slice, {whole}), type.shape);
}

std::vector<Data> Sample::run(const plan::Plan& plan) const {
  engine::Access access;
  std::vector<Data> outputs;
  for (const Data& input : inputs) access.reads.push_back(input.region);
  for (const backend::Layout& layout : plan.output_layouts()) {
    access.writes.push_back(outputs.emplace_back(layout.type).region);
  }
  plan.run(access);
  return outputs;
}

std::vector<Data> Sample::expected() const {
  return run(plan::Plan(graph, backend::reference_backend(), {.passes = kNoPasses}));
}

double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return 0x1p-50;
    case DType::kFloat32:
      return 0x1p-20;
    case DType::kFloat16:
      return 0x1p-9;
    case DType::kBfloat16:
      return 0x1p-6;
    default:
      return 0;
  }
}

::testing::AssertionResult agree(const Data& got, const Data& want, double tolerance,
                                 double floor) {
  if (got.type != want.type) {
    return ::testing::AssertionFailure()
           << ir::describe(got.type) << " is not " << ir::describe(want.type);
  }
  for (std::int64_t i = 0; i < want.size(); ++i) {
    const double x = got.at(i);
    const double y = want.at(i);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (std::isfinite(y) && std::abs(x - y) <= tolerance * (std::abs(y) + floor)) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << x << ", not " << y;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace emmex::testing
