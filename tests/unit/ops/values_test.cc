// What each operator gives, worked out from its definition.

#include <cmath>

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

struct Operand {
  Shape shape;
  /// Empty for 1, 2, 3 and so on.
  std::vector<float> values{};
};

struct Case {
  const char* why;
  const char* op;
  std::vector<Operand> inputs;
  Attrs attrs;
  Shape shape;
  std::vector<double> want;
};

void check(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    std::vector<NDArray> inputs;
    inputs.reserve(c.inputs.size());
    for (const auto& [shape, values] : c.inputs) {
      inputs.push_back(values.empty() ? counting(shape, 1) : NDArray::from(shape, values));
    }
    EXPECT_TRUE(holds(invoke(c.op, inputs, c.attrs)[0], c.shape, c.want)) << c.op << ": " << c.why;
  }
}

TEST(Operators, Elementwise) {
  check({
      {"the number comes first", "_rdiv_scalar", {{{2}}}, {{"scalar", "3"}}, {2}, {3, 1.5}},
      {"the number is the base", "_rpower_scalar", {{{3}}}, {{"scalar", "2"}}, {3}, {2, 4, 8}},
      {"a column and a row", "broadcast_sub", {{{2, 1}}, {{2}}}, {}, {2, 2}, {0, -1, 1, 0}},
      {"ones and zeros", "_greater_equal_scalar", {{{3}}}, {{"scalar", "2"}}, {3}, {0, 1, 1}},
      {"both limits", "clip", {{{3}}}, {{"a_min", "1.5"}, {"a_max", "2.5"}}, {3}, {1.5, 2, 2.5}},
      {"a vector picks rows",
       "where",
       {{{2}, {0, 5}}, {{2, 2}}, {{2, 2}, {9, 9, 9, 9}}},
       {},
       {2, 2},
       {9, 9, 3, 4}},
      {"an old name", "ElementWiseSum", {{{2}}, {{2}}, {{2}}}, {}, {2}, {3, 6}},
      {"NaN stays", "relu", {{{3}, {-1, NAN, 2}}}, {}, {3}, {0, NAN, 2}},
  });
}

TEST(Operators, Activations) {
  check({
      {"no overflow",
       "Activation",
       {{{3}, {-200, 0, 200}}},
       {{"act_type", "softrelu"}},
       {3},
       {0, std::log(2), 200}},
      {"the default slope", "LeakyReLU", {{{2}, {-4, 4}}}, {}, {2}, {-1, 4}},
      {"a slope for each channel",
       "LeakyReLU",
       {{{1, 2, 2}, {-1, 1, -1, 1}}, {{2}}},
       {{"act_type", "prelu"}},
       {1, 2, 2},
       {-1, 1, -2, 1}},
      {"the mean slope in inference",
       "LeakyReLU",
       {{{1}, {-1}}},
       {{"act_type", "rrelu"}},
       {1},
       {-0.2295}},
      {"x times the normal distribution",
       "LeakyReLU",
       {{{1}}},
       {{"act_type", "gelu"}},
       {1},
       {0.8413447}},
      {"the limit far below zero",
       "LeakyReLU",
       {{{1}, {-99}}},
       {{"act_type", "selu"}},
       {1},
       {-1.7580993}},
      {"nothing in inference", "Dropout", {{{2}}}, {}, {2}, {1, 2}},
      {"everything dropped", "Dropout", {{{2}}}, {{"p", "1"}, {"mode", "always"}}, {2}, {0, 0}},
      {"no overflow", "softmax", {{{2}, {1000, 1000}}}, {}, {2}, {0.5, 0.5}},
      {"zeros past the length",
       "softmax",
       {{{2, 3}, {7, 7, 9, 1, 2, 3}}, {{2}, {2, 0}}},
       {{"use_length", "True"}},
       {2, 3},
       {0.5, 0.5, 0, 0, 0, 0}},
      {"over the channels",
       "SoftmaxActivation",
       {{{1, 2, 2}, {1, 5, 1, 5}}},
       {{"mode", "channel"}},
       {1, 2, 2},
       {0.5, 0.5, 0.5, 0.5}},
  });
}

TEST(Operators, Products) {
  check({
      {"rows times the weight's rows",
       "FullyConnected",
       {{{1, 1, 2}}, {{2, 2}}, {{2}}},
       {{"num_hidden", "2"}},
       {1, 2},
       {6, 13}},
      {"two vectors", "dot", {{{3}}, {{3}}}, {}, {1}, {14}},
      {"both transposed",
       "dot",
       {{{2, 1}}, {{2, 2}}},
       {{"transpose_a", "1"}, {"transpose_b", "1"}},
       {1, 2},
       {5, 11}},
      {"pair by pair", "batch_dot", {{{2, 1, 2}}, {{2, 2, 1}}}, {}, {2, 1, 1}, {5, 25}},
      {"no flip, then the bias",
       "Convolution",
       {{{1, 1, 3}}, {{1, 1, 2}}, {{1}}},
       {{"kernel", "(2,)"}, {"num_filter", "1"}, {"pad", "(1,)"}},
       {1, 1, 4},
       {3, 6, 9, 4}},
      {"channels last",
       "Convolution",
       {{{1, 2, 2}}, {{1, 1, 2}}},
       {{"kernel", "(1,)"}, {"num_filter", "1"}, {"no_bias", "1"}, {"layout", "NWC"}},
       {1, 2, 1},
       {5, 11}},
      {"overlapping stamps",
       "Deconvolution",
       {{{1, 1, 2}}, {{1, 1, 3}}},
       {{"kernel", "(3,)"}, {"num_filter", "1"}, {"stride", "(2,)"}, {"adj", "(1,)"}},
       {1, 1, 6},
       {1, 2, 5, 4, 6, 0}},
      {"an odd cut falls at the start",
       "Deconvolution",
       {{{1, 1, 2}}, {{1, 1, 3}}},
       {{"kernel", "(3,)"}, {"num_filter", "1"}, {"stride", "(2,)"}, {"target_shape", "(4,)"}},
       {1, 1, 4},
       {2, 5, 4, 6}},
  });
}

TEST(Operators, Pooling) {
  const auto window = [](Attrs more) {
    more.insert({{"kernel", "(3,)"}, {"stride", "(2,)"}});
    return more;
  };
  check({
      {"a partial window is dropped", "Pooling", {{{1, 1, 4}}}, window({}), {1, 1, 1}, {3}},
      {"or kept",
       "Pooling",
       {{{1, 1, 4}}},
       window({{"pooling_convention", "full"}}),
       {1, 1, 2},
       {3, 4}},
      {"the padding counts",
       "Pooling",
       {{{1, 1, 3}}},
       window({{"pool_type", "avg"}, {"pad", "(1,)"}}),
       {1, 1, 2},
       {1, 5.0 / 3}},
      {"unless told not to",
       "Pooling",
       {{{1, 1, 3}}},
       window({{"pool_type", "avg"}, {"pad", "(1,)"}, {"count_include_pad", "0"}}),
       {1, 1, 2},
       {1.5, 2.5}},
      {"the convention's padding never does",
       "Pooling",
       {{{1, 1, 4}}},
       window({{"pool_type", "avg"}, {"pooling_convention", "full"}}),
       {1, 1, 2},
       {2, 3.5}},
      {"a global window ignores the kernel",
       "Pooling",
       {{{1, 1, 2, 2}}},
       window({{"pool_type", "avg"}, {"global_pool", "1"}}),
       {1, 1, 1, 1},
       {2.5}},
      {"the Euclidean norm",
       "Pooling",
       {{{1, 1, 3}, {2, 3, 6}}},
       window({{"pool_type", "lp"}, {"p_value", "2"}}),
       {1, 1, 1},
       {7}},
  });
}

TEST(Operators, Normalization) {
  check({
      {"gamma counts as 1",
       "BatchNorm",
       {{{2, 1}}, {{1}, {2}}, {{1}, {10}}, {{1}}, {{1}, {4}}},
       {{"eps", "0"}},
       {2, 1},
       {10, 10.5}},
      {"each row by itself",
       "LayerNorm",
       {{{2, 2}, {0, 2, 10, 30}}, {{2}}, {{2}}},
       {{"eps", "0"}},
       {2, 2},
       {0, 4, 0, 4}},
      {"a unit vector", "L2Normalization", {{{1, 2}, {3, 4}}}, {}, {1, 2}, {0.6, 0.8}},
      {"neighbouring channels",
       "LRN",
       {{{1, 3, 1, 1}}},
       {{"nsize", "3"}, {"alpha", "3"}, {"beta", "1"}},
       {1, 3, 1, 1},
       {1.0 / 7, 2.0 / 16, 3.0 / 15}},
  });
}

TEST(Operators, Reductions) {
  check({
      {"all axes leave a vector", "sum", {{{2, 2}}}, {}, {1}, {10}},
      {"the other axes",
       "mean",
       {{{2, 2}}},
       {{"axis", "0"}, {"exclude", "1"}, {"keepdims", "1"}},
       {2, 1},
       {1.5, 3.5}},
      {"the first of equals", "argmax", {{{1, 3}, {1, 5, 5}}}, {{"axis", "-1"}}, {1}, {1}},
      {"summed over the rows",
       "softmax_cross_entropy",
       {{{2, 2}, {3, 3, 0, 0}}, {{2}, {0, 1}}},
       {},
       {1},
       {2 * std::log(2)}},
  });
}

TEST(Operators, Rearrangements) {
  check({
      {"reversed by default", "transpose", {{{2, 3}}}, {}, {3, 2}, {1, 4, 2, 5, 3, 6}},
      {"axis 1 by default", "Concat", {{{2, 1}}, {{2, 2}}}, {}, {2, 3}, {1, 1, 2, 2, 3, 4}},
      {"the whole", "tile", {{{2}}}, {{"reps", "(1, 2)"}}, {1, 4}, {1, 2, 1, 2}},
      {"each element", "repeat", {{{2}}}, {{"repeats", "2"}}, {4}, {1, 1, 2, 2}},
      {"0 keeps a dimension",
       "broadcast_to",
       {{{2, 1}}},
       {{"shape", "(0, 2)"}},
       {2, 2},
       {1, 1, 2, 2}},
      {"backwards to the start",
       "slice",
       {{{5}}},
       {{"begin", "(-2,)"}, {"end", "(None,)"}, {"step", "(-2,)"}},
       {2},
       {4, 2}},
      {"to the end",
       "slice_axis",
       {{{2, 2}}},
       {{"axis", "1"}, {"begin", "1"}, {"end", "None"}},
       {2, 1},
       {2, 4}},
      {"the first part",
       "split",
       {{{2, 2}}},
       {{"num_outputs", "2"}, {"squeeze_axis", "1"}},
       {2},
       {1, 3}},
      {"the middle",
       "Crop",
       {{{1, 1, 3, 3}}},
       {{"h_w", "(1, 1)"}, {"center_crop", "1"}},
       {1, 1, 1, 1},
       {5}},
      {"indices wrap", "take", {{{3}}, {{2}, {-1, 4}}}, {{"mode", "wrap"}}, {2}, {3, 2}},
      {"indices clip", "pick", {{{2, 2}}, {{2}, {9, 0}}}, {}, {2}, {2, 3}},
      {"whole rows",
       "Embedding",
       {{{1}, {1}}, {{2, 2}}},
       {{"input_dim", "2"}, {"output_dim", "2"}},
       {1, 2},
       {3, 4}},
  });
}

TEST(Reshape, FollowsItsCodes) {
  const struct {
    const char* codes;
    const char* reverse;
    Shape want;
  } cases[] = {
      {"(4, 0, 2)", "0", {4, 3, 2}},
      {"(6, -1)", "0", {6, 4}},
      {"(2, -2)", "0", {2, 3, 4}},
      {"(-3, 4)", "0", {6, 4}},
      {"(0, 0, -4, -1, 2)", "0", {2, 3, 2, 2}},
      {"(-1, 0)", "1", {6, 4}},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(
        invoke("Reshape", {counting({2, 3, 4})}, {{"shape", c.codes}, {"reverse", c.reverse}})[0]
            .shape(),
        c.want)
        << c.codes;
  }
}

TEST(Deconvolution, HandlesStrideDilationAndPaddingTogetherInFloat64) {
  const NDArray data =
      NDArray::from({1, 1, 3, 3}, {0, 0, 0, 0, 1, 0, 0, 0, 0}).as_type(DType::kFloat64);
  const NDArray y =
      invoke("Deconvolution", {data, counting({1, 1, 3, 3}, 1).as_type(DType::kFloat64)},
             {{"kernel", "(3,3)"},
              {"stride", "(2,2)"},
              {"dilate", "(2,2)"},
              {"pad", "(2,2)"},
              {"num_filter", "1"}})[0];
  EXPECT_TRUE(holds(y, {1, 1, 5, 5},
                    {1, 0, 2, 0, 3, 0, 0, 0, 0, 0, 4, 0, 5, 0, 6, 0, 0, 0, 0, 0, 7, 0, 8, 0, 9}));
}

TEST(BatchNorm, UpdatesItsStatisticsInTheForwardPass) {
  const std::vector<NDArray> inputs = {NDArray::ones({4, 1}), NDArray::ones({1}),
                                       NDArray::zeros({1}), NDArray::zeros({1}),
                                       NDArray::ones({1})};
  const auto training = autograd::pause(true);
  for (int pass = 0; pass < 3; ++pass) invoke("BatchNorm", inputs);
  EXPECT_TRUE(holds(inputs[3], {1}, {0.271}));
  EXPECT_TRUE(holds(inputs[4], {1}, {0.729}));
}

TEST(Comparisons, DoNotRoundTheNumberToAnInteger) {
  const NDArray x = counting({2}).as_type(DType::kUint8);
  EXPECT_TRUE(holds(invoke("_equal_scalar", {x}, {{"scalar", "0.5"}})[0], {2}, {0, 0}));
  EXPECT_TRUE(holds(invoke("_lesser_scalar", {x}, {{"scalar", "256"}})[0], {2}, {1, 1}));
}

TEST(Updates, FollowTheirFormulas) {
  const auto one = [](float value) { return NDArray::from({1}, {value}); };
  const Attrs sgd = {{"lr", "0.1"},
                     {"wd", "0.5"},
                     {"rescale_grad", "2"},
                     {"clip_gradient", "3"},
                     {"momentum", "0.5"}};
  const NDArray momentum = one(1);
  EXPECT_TRUE(holds(invoke("sgd_mom_update", {one(2), one(5), momentum}, sgd)[0], {1}, {2.1}));
  EXPECT_TRUE(holds(momentum, {1}, {0.1}));

  const NDArray mean = one(0);
  const NDArray variance = one(0);
  const Attrs adam = {{"lr", "0.1"}, {"beta1", "0.5"}, {"beta2", "0.75"}, {"epsilon", "0"}};
  EXPECT_TRUE(holds(invoke("adam_update", {one(2), one(4), mean, variance}, adam)[0], {1}, {1.9}));
  EXPECT_TRUE(holds(mean, {1}, {2}));
  EXPECT_TRUE(holds(variance, {1}, {4}));
}

}  // namespace
}  // namespace emmex::testing
