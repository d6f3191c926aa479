// The forms of generated kernels that only large arrays get. tests/unit/backend has the small ones.

#include <numeric>

#include "ir/build.h"
#include "ir/math.h"
#include "support/sample.h"
#include "unit/backend/cuda/on_gpu.h"

namespace emmex::testing {
namespace {

using ir::Reduction;
using ir::Value;
using ir::Values;
using Kernels = OnGpu;

constexpr Range kAnyValue = {-4, 4, true};

void expect_reference(const Sample& s, double floor, const char* call = nullptr) {
  const std::vector<Data> want = s.expected();
  const plan::Plan plan(s.graph, backend::backend_for(gpu()));
  std::vector<Data> got;
  EXPECT_TRUE(calls(call, [&] { got = s.run(plan); })) << call;
  for (std::size_t i = 0; i < want.size(); ++i)
    EXPECT_TRUE(agree(got[i], want[i], tolerance_of(want[i].type.dtype), floor)) << i << "\n"
                                                                                 << plan.describe();
}

void for_each_dtype(const std::function<void(Sample&, DType)>& test) {
  for (int code = 0; code < kDTypeCount; ++code) {
    SCOPED_TRACE(name_of(dtype_from_code(code)));
    Sample s(code);
    test(s, dtype_from_code(code));
  }
}

TEST_F(Kernels, HaveEveryMapAndCastForEveryDType) {
  for_each_dtype([](Sample& s, DType dtype) {
    const Value x = s.input({dtype, {300}}, kAnyValue);
    const Value y = s.input(x.type(), kAnyValue);
    for (int code = 0; code < ir::kOpcodeCount; ++code) {
      const auto op = static_cast<ir::Opcode>(code);
      if (op != ir::Opcode::kSelect && !(is_bitwise(op) && is_floating(dtype)))
        s.graph.outputs.push_back(
            ir::apply(ir::Map{op}, arity_of(op) == 1 ? Values{x} : Values{x, y}));
    }
    const Value large = s.input(x.type(), {-1e19, 2e19, true});
    for (int code = 0; code < kDTypeCount; ++code) {
      for (const Value source : {x, large})
        s.graph.outputs.push_back(cast(source, dtype_from_code(code)));
    }
    expect_reference(s, 1e-4);
  });
}

TEST_F(Kernels, MoveFourElementsAtOnceOnlyWhereTheyAreAligned) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kInt8, DType::kFloat64}) {
    for (const std::int64_t begin : {0, 1, 4}) {
      Sample s(begin);
      const Value x = slice_axis(s.input({dtype, {70, 72}}), 1, begin, begin + 64);
      const Value y = x * s.input({dtype, {70, 1}}) + s.input({dtype, {1, 64}});
      s.graph.outputs = {y, y > x};
      expect_reference(s, 0);
    }
  }
}

TEST_F(Kernels, SplitLongReductionsAmongBlocks) {
  const std::pair<Shape, ir::Axes> cases[] = {
      {{20001}, {0}}, {{3, 9000}, {1}}, {{900, 37}, {0}}, {{40, 3, 250}, {0, 2}}};
  for (const DType dtype : {DType::kFloat32, DType::kBfloat16, DType::kUint8}) {
    for (const auto& [shape, axes] : cases) {
      Sample s(shape.size());
      const Value x = s.input({dtype, shape}, {0.5, 3});
      const Value doubled = x + x;
      s.graph.outputs = {doubled, sum(doubled, axes), reduce(Reduction::kMin, x, axes),
                         argmax(x, axes.back())};
      expect_reference(s, 0);
    }
  }
}

TEST_F(Kernels, SumFloat64ToItsLastBits) {
  const NDArray x = random::uniform({30000}, 0, 1, DType::kFloat64);
  const std::vector<double> terms = x.to_vector<double>();
  const auto exact = static_cast<double>(std::accumulate(terms.begin(), terms.end(), 0.0L));
  EXPECT_NEAR(op::sum(x.to(gpu())).item<double>(), exact, exact * tolerance_of(DType::kFloat64));
}

TEST_F(Kernels, SortLongLinesWithCub) {
  for_each_dtype([](Sample& s, DType dtype) {
    s.graph.outputs = {ir::apply(ir::Sort{0, true, 50}, {s.input({dtype, {90, 3}}, kAnyValue)}),
                       sort_order(s.input({dtype, {130}}, kAnyValue), 0)};
    expect_reference(s, 0, "cub::sort");
  });
}

TEST_F(Kernels, ScanLongLinesWithCub) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kInt8, DType::kInt64}) {
    Sample s(0);
    s.graph.outputs = {
        running_sum(s.strided({dtype, {2, 700, 3}}, {is_floating(dtype) ? 0.0 : -3.0, 5}), 1)};
    expect_reference(s, 0, "cub::scan");
  }
}

TEST_F(Kernels, ScatterManyUpdatesToFewPlaces) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat16, DType::kInt32, DType::kInt64, DType::kUint8}) {
    Sample s(1);
    const Value base = s.input({dtype, {9, 5}}, {0, 2});
    const Value indices = s.input({DType::kInt64, {60, 5}}, {-1, 10});
    const Value updates = s.input({dtype, {60, 5}}, {0, 2});
    s.graph.outputs = {scatter_add(base, indices, updates, 0),
                       scatter_set(base, indices, updates, 0)};
    expect_reference(s, 0);
  }
}

TEST_F(Kernels, ReachPastTwoGibibytes) {
  constexpr std::int64_t kRowBytes = (std::int64_t{1} << 30) + 8;
  const NDArray rows = NDArray::empty({3, kRowBytes}, DType::kInt8, gpu());
  for (int row = 0; row < 3; ++row)
    counting({2}, static_cast<float>(10 * row)).copy_to(rows.at(row).slice(0, 2));
  EXPECT_TRUE(holds(op::slice_axis(rows, {1, 0, 2}), {3, 2}, {0, 1, 10, 11, 20, 21}));
}

}  // namespace
}  // namespace emmex::testing
