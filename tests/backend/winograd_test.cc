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

struct Case {
  const char* why;
  Shape data;
  std::int64_t filters;
  Shape pad_begin;
  Shape pad_end;
};

void check(const Case& c) {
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
  for (const Case& c :
       {Case{"whole tiles and panels", {2, 16, 16, 16}, 32, {1, 1}, {1, 1}},
        Case{"ragged tiles, vectors and chunks", {3, 19, 13, 14}, 67, {0, 1}, {2, 0}},
        Case{"several blocks, and padding wider than the filter",
             {5, 17, 17, 18},
             18,
             {3, 0},
             {3, 2}}}) {
    check(c);
  }
  set_thread_count(threads);
  backend::cpu::select_vector_target(backend::cpu::vector_targets()[0]);
}

}  // namespace
}  // namespace emmex::testing
