// Inputs on which MXNet itself is wrong, hangs or reads outside a buffer.

#include <cmath>

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "emmex/runtime.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

NDArray result(const char* op, const std::vector<NDArray>& inputs, const Attrs& attrs = {}) {
  return invoke(op, inputs, attrs)[0];
}

TEST(Edges, EmptyReductionsGiveTheirNeutralNumber) {
  const NDArray nothing = NDArray::zeros({3, 0});
  EXPECT_TRUE(holds(result("_np_prod", {nothing}), {}, {1}));
  EXPECT_TRUE(holds(result("_np_sum", {nothing}, {{"axis", "1"}}), {3}, {0, 0, 0}));
  EXPECT_TRUE(std::isnan(result("_npi_mean", {nothing}).item()));
}

TEST(Edges, TopKRanksNanAsTheLargest) {
  const NDArray x = counting({5004}, -4);
  NDArray::full({4}, NAN).copy_to(x.slice(0, 4));
  EXPECT_TRUE(holds(result("topk", {x}, {{"k", "8"}}), {8}, {0, 1, 2, 3, 5003, 5002, 5001, 5000}));
}

TEST(Edges, SvmOutputAddsToItsGradient) {
  const NDArray x = NDArray::from({1, 2}, {0.5, 0.5});
  x.attach_grad(GradReq::kAdd);
  NDArray::ones({1, 2}).copy_to(x.grad());
  const auto recording = autograd::record();
  result("SVMOutput", {x, NDArray::zeros({1})}).backward();
  EXPECT_TRUE(holds(x.grad(), {1, 2}, {0, 4}));
}

TEST(Edges, CtcPassesOverWhatFollowsASequence) {
  const NDArray x = NDArray::from({2, 1, 2}, {0, 0, NAN, NAN});
  x.attach_grad();
  const auto recording = autograd::record();
  result("CTCLoss", {x, NDArray::ones({1, 1}), NDArray::ones({1})}, {{"use_data_lengths", "1"}})
      .backward();
  EXPECT_TRUE(holds(x.grad(), {2, 1, 2}, {0.5, -0.5, 0, 0}));
}

TEST(Edges, MixedPrecisionLambKeepsItsCopyCurrent) {
  const NDArray master = NDArray::ones({1});
  const NDArray one = NDArray::ones({1});
  invoke("mp_lamb_update_phase2", {one.as_type(DType::kFloat16), one, one, one, master},
         {{"lr", "0.25"}});
  EXPECT_TRUE(holds(master, {1}, {0.75}));
}

TEST(Edges, ClipTakesLimitsBeyondTheDType) {
  const NDArray bytes = NDArray::from({2}, {3, 200}).as_type(DType::kUint8);
  EXPECT_TRUE(holds(result("clip", {bytes}, {{"a_min", "-2"}, {"a_max", "300"}}), {2}, {3, 200}));
}

TEST(Edges, MatchingStopsAtTopK) {
  const NDArray scores = NDArray::from({2, 2}, {4, 1, 2, 3});
  EXPECT_TRUE(
      holds(result("_contrib_bipartite_matching", {scores}, {{"threshold", "0"}, {"topk", "1"}}),
            {2}, {0, -1}));
}

TEST(Edges, ARegionWithoutAnImageGivesZeros) {
  const NDArray regions = NDArray::from({2, 5}, {7, 0, 0, 1, 1, 0, NAN, 0, 1, 1});
  for (const char* op : {"ROIPooling", "_contrib_ROIAlign"}) {
    const NDArray y = result(op, {NDArray::ones({1, 1, 2, 2}), regions},
                             {{"pooled_size", "(1, 1)"}, {"spatial_scale", "1"}});
    EXPECT_TRUE(holds(y, {2, 1, 1, 1}, {0, 0})) << op;
  }
}

TEST(Edges, BadValuesAreErrorsOfTheResult) {
  const NDArray three = NDArray::full({1, 1}, 3);
  const NDArray square = NDArray::ones({2, 2});
  const struct {
    const char* op;
    std::vector<NDArray> inputs;
    Attrs attrs;
    const char* message;
  } cases[] = {
      {"_sample_gamma", {NDArray::full({1}, -1), NDArray::ones({1})}, {}, "alpha must be positive"},
      {"_random_poisson", {}, {{"lam", "nan"}}, "lam must not be negative"},
      {"_random_randint", {}, {{"low", "3"}, {"high", "3"}}, "must be less than high"},
      {"take", {square, three}, {{"mode", "raise"}}, "out of range"},
      {"gather_nd", {square, three}, {}, "out of range"},
      {"scatter_nd", {NDArray::ones({1}), three}, {{"shape", "(2,)"}}, "out of range"},
      {"CTCLoss", {NDArray::ones({2, 1, 2}), three}, {}, "label 3 is out of range"},
      {"_linalg_inverse", {square}, {}, "singular"},
      {"_linalg_potrf", {square}, {}, "not positive definite"},
      {"_npi_eigvals", {NDArray::from({2, 2}, {0, -1, 1, 0})}, {}, "complex eigenvalues"},
  };
  for (const auto& c : cases) {
    const NDArray y = result(c.op, c.inputs, c.attrs);
    EXPECT_TRUE(fails_with(c.message, [&] { y.wait(); })) << c.op;
  }
}

TEST(Edges, DrawsDontDependOnTheThreadCount) {
  const int threads = thread_count();
  const auto draws = [](int count) {
    set_thread_count(count);
    seed(5);
    const NDArray y = result("_random_negative_binomial", {}, {{"p", "0.3"}, {"shape", "(9000,)"}});
    y.wait();
    return y;
  };
  const NDArray alone = draws(1);
  EXPECT_TRUE(matches(draws(3), alone));
  set_thread_count(threads);
}

}  // namespace
}  // namespace emmex::testing
