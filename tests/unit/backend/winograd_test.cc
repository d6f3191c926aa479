// Winograd's kernels against the reference, on shapes that are large enough to get them.

#include <cmath>

#include "backend/cpu/vector_kernels.h"
#include "emmex/runtime.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

struct Geometry {
  const char* why;
  Shape data;
  std::int64_t filters;
  Shape pad_begin;
  Shape pad_end;
};

void check(const Geometry& c) {
  Sample s(1);
  const ir::Value x = s.input({DType::kFloat32, c.data}, {-1, 1});
  const ir::Value w = s.input({DType::kFloat32, {c.filters, c.data[1], 3, 3}}, {-1, 1});
  const ir::Value y = ir::apply(
      ir::Conv{.window = {{3, 3}, {1, 1}, {1, 1}, c.pad_begin, c.pad_end}, .data_shape = c.data},
      {x, w});
  const ir::Value arriving = s.input(y.type(), {-1, 1});
  const ir::Value bias = ir::along_axis(s.input({DType::kFloat32, {c.filters}}), 1, 4);
  s.graph.outputs = ir::differentiate({y}, {arriving}, {x, w});
  s.graph.outputs.push_back(relu(y + bias + arriving));
  const std::vector<Data> wanted = s.expected();

  for (const std::string& target : backend::cpu::vector_targets()) {
    backend::cpu::select_vector_target(target);
    for (const int threads : {1, 2, 5}) {
      SCOPED_TRACE(::testing::Message() << c.why << ", " << target << ", threads: " << threads);
      set_thread_count(threads);
      const plan::Plan plan(s.graph, backend::cpu_backend());
      ASSERT_NE(plan.describe().find("winograd"), std::string::npos);
      const std::vector<Data> got = s.run(plan);
      for (std::size_t i = 0; i < got.size(); ++i) {
        double largest = 0;
        for (std::int64_t k = 0; k < wanted[i].size(); ++k)
          largest = std::max(largest, std::abs(wanted[i].at(k)));
        EXPECT_TRUE(agree(got[i], wanted[i], 5e-6, largest)) << "output " << i;
      }
    }
  }
}

TEST(Winograd, GivesTheConvolutionAndBothGradients) {
  const int threads = thread_count();
  for (const Geometry& c :
       {Geometry{"whole tiles and panels", {2, 16, 16, 16}, 32, {1, 1}, {1, 1}},
        Geometry{"ragged tiles, vectors and chunks", {3, 19, 13, 14}, 67, {0, 1}, {2, 0}},
        Geometry{"several blocks, and padding wider than the filter",
                 {5, 17, 17, 18},
                 18,
                 {3, 0},
                 {3, 2}}}) {
    check(c);
  }
  set_thread_count(threads);
  backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
}

// A convolution that gets Winograd's kernels, whose data, weights and arriving gradient a test
// edits.
struct Layer {
  explicit Layer(Range range, std::int64_t filters = 18) {
    const Shape data = {2, 19, 14, 17};
    const ir::Value x = s.input({DType::kFloat32, data}, range);
    const ir::Value w = s.input({DType::kFloat32, {filters, 19, 3, 3}}, {-1, 1});
    const Shape ones = {1, 1};
    const ir::Value y =
        ir::apply(ir::Conv{.window = {{3, 3}, ones, ones, ones, ones}, .data_shape = data}, {x, w});
    const ir::Value arriving = s.input(y.type(), range);
    s.graph.outputs = ir::differentiate({y}, {arriving}, {x, w});
    s.graph.outputs.push_back(y + arriving);
  }

  // Calls `check` with the data gradient, the weight gradient and the result, on each target.
  void compare(FunctionRef<void(int output, const Data& got, const Data& wanted)> check) const {
    const std::vector<Data> wanted = s.expected();
    for (const std::string& target : backend::cpu::vector_targets()) {
      SCOPED_TRACE(target);
      backend::cpu::select_vector_target(target);
      const plan::Plan plan(s.graph, backend::cpu_backend());
      ASSERT_NE(plan.describe().find("winograd"), std::string::npos);
      const std::vector<Data> got = s.run(plan);
      for (int i = 0; i < 3; ++i) check(i, got[i], wanted[i]);
    }
    backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
  }

  Sample s{2};
};

TEST(Winograd, CountsExactly) {
  const Layer layer({0, 3});
  for (const Data& data : layer.s.inputs) {
    for (std::int64_t i = 0; i < data.size(); ++i) data.set(i, std::round(data.at(i)));
  }
  layer.compare([](int output, const Data& got, const Data& wanted) {
    EXPECT_TRUE(agree(got, wanted, 0, 0)) << "output " << output;
  });
}

TEST(Winograd, CountsExactlyWithOneFilterAmongOthers) {
  const Layer layer({0, 1}, 70);
  const Data& x = layer.s.inputs[0];
  for (std::int64_t i = 0; i < x.size(); ++i) x.set(i, std::round(x.at(i)));
  constexpr int kFilter = 37;
  for (int i = 0; i < 19 * 9; ++i) layer.s.inputs[1].set((kFilter * 19 * 9) + i, 1);
  layer.compare([](int output, const Data& got, const Data& wanted) {
    EXPECT_TRUE(agree(got, wanted, 1e-4, 1)) << "output " << output;
    for (int i = kFilter * 14 * 17; output == 2 && i < (kFilter + 1) * 14 * 17; ++i)
      ASSERT_EQ(got.at(i), wanted.at(i));
  });
}

TEST(Winograd, KeepsAnOutlierInsideItsWindow) {
  // Corners and edges of images and tiles.
  constexpr std::array kPixels = {0, (5 * 17) + 4, (7 * 17) + 8, (14 * 17) - 1};
  for (int turn = 0; const double outlier : {1e9, 3e4, 2e3, double{INFINITY}, double{NAN}}) {
    for (const int input : {0, 1, 2}) {
      // Padding counts as zeros, which the reference passes over; times no number, they give none.
      const bool meets_padding = input > 0 && !std::isfinite(outlier);
      const Layer layer({0.5, 1.5});
      const int pixel = kPixels[meets_padding ? 1 + (turn++ % 2) : turn++ % kPixels.size()];
      const int tap = meets_padding ? 4 : 0;
      layer.s.inputs[input].set(input == 1 ? (21 * 9) + tap : (20 * 14 * 17) + pixel, outlier);
      layer.compare([&](int output, const Data& got, const Data& wanted) {
        EXPECT_TRUE(agree(got, wanted, 1e-3, 1))
            << outlier << " in input " << input << ", output " << output;
      });
    }
  }
}

}  // namespace
}  // namespace emmex::testing
