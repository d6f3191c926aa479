// `emmex predict` and `emmex inspect`, on models whose answers can be worked out by hand.

#include "emmex/io.h"
#include "emmex/module.h"
#include "emmex/ops.h"
#include "unit/cli/program.h"
#include "unit/io/data/samples.h"

namespace emmex::cli {
namespace {

using formats::Json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Models : public Program {
 protected:
  Models() {
    // "line" gives (x0, x1, x0 + x1 + 10), through a loss layer.
    const Symbol dense = op::fully_connected.named("fc")(Symbol::variable("x"), {.num_hidden = 3});
    save_checkpoint(folder_ / "line", 7,
                    {op::linear_regression_output.named("out")(dense),
                     {{"fc_weight", NDArray::from({3, 2}, {1, 0, 0, 1, 1, 1})},
                      {"fc_bias", NDArray::from({3}, {0, 0, 10})}}});
    save_arrays(folder_ / "batch.npy", {{NDArray::from({2, 2}, {1, 2, -20, 4})}});

    // "echo" gives the three channels of its image back.
    save_checkpoint(
        folder_ / "echo", 0,
        {op::convolution.named("conv")(Symbol::variable("data"),
                                       {.kernel = {1, 1}, .num_filter = 3, .no_bias = true}),
         {{"conv_weight", NDArray::from({3, 3, 1, 1}, {1, 0, 0, 0, 1, 0, 0, 0, 1})}}});
    folder_.write("two.png", samples::png_file({1, 2, {0, 51, 102, 10, 61, 112}, samples::kRgb}));
  }

  ArrayList predicted(const std::string& arguments) const {
    const Outcome outcome = run("predict --out out.npz " + arguments);
    if (outcome.status != 0) fail("{}: {}", arguments, outcome.err);
    return load_arrays(folder_ / "out.npz");
  }
};

using Predict = Models;
using Inspect = Models;
using Bench = Models;

TEST_F(Predict, FindsTheInputAndNeedsNoLabel) {
  for (const std::string model :
       {"line", "line-symbol.json", "line-0007.params", "line --batch-size 1",
        "line-symbol.json --params line-0007.params"}) {
    const ArrayList outputs = predicted(model + " batch.npy");
    EXPECT_THAT(outputs.names, ElementsAre("out_output"));
    EXPECT_THAT(outputs.arrays[0].to_vector(), ElementsAre(1, 2, 13, -20, 4, -6)) << model;
  }
}

TEST_F(Predict, JoinsInputsOfAnyDTypeWithOrWithoutABatchAxis) {
  save_arrays(folder_ / "one.npy", {{NDArray::from({2}, std::vector<double>{5, 6})}});
  const NDArray output = predicted("line one.npy batch.npy").arrays.at(0);
  EXPECT_EQ(output.shape(), (Shape{3, 3}));
  EXPECT_THAT(output.slice(0, 2).to_vector(), ElementsAre(5, 6, 21, 1, 2, 13));
}

TEST_F(Predict, RunsAModelOnNothingButAnArrayThatFits) {
  Module module("Picky");
  module.define(R"(
def forward(self, x):
  if bool(x.sum() == 0):
    raise Exception("a blank input")
  return x * 2
)");
  module.save(folder_ / "picky.pt");
  EXPECT_THAT(predicted("picky.pt batch.npy").arrays.at(0).to_vector(), ElementsAre(2, 4, -40, 8));
}

TEST_F(Predict, FeedsSeveralInputsByName) {
  const Symbol difference = op::elemwise_sub(Symbol::variable("a"), Symbol::variable("b"));
  save_checkpoint(folder_ / "minus", 0, {difference});
  save_arrays(folder_ / "ba.npz", {{NDArray::from({1}, {1}), NDArray::from({1}, {5})}, {"b", "a"}});
  EXPECT_EQ(predicted("minus ba.npz").arrays.at(0).item(), 4);
  expect_refusals("predict", {{"minus batch.npy", 1, "the arrays a, b"},
                              {"minus ba.npz --mean 1", 1, "a model of one input"}});
}

TEST_F(Predict, PreparesImagesAsTold) {
  const struct {
    std::string options;
    std::vector<float> want;
  } cases[] = {
      {"", {0, 10, 51, 61, 102, 112}},
      {"--bgr", {102, 112, 51, 61, 0, 10}},
      {"--size 1", {5, 56, 107}},
      {"--mean 0,51,102 --std 2", {0, 5, 0, 5, 0, 5}},
      {"--mean 0,0.2,0.4 --std 0.5", {0, 20 / 255.0, 0, 20 / 255.0, 0, 20 / 255.0}},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(predicted("echo two.png " + c.options).arrays.at(0).to_vector(),
                ::testing::Pointwise(::testing::FloatNear(1e-6), c.want))
        << c.options;
  }
}

TEST_F(Predict, ScalesBytesAsPixelsAndOtherArraysAsTold) {
  const NDArray bytes = NDArray::from({3, 1, 1}, std::vector<std::uint8_t>{0, 51, 255});
  const struct {
    DType dtype;
    std::string options;
    std::vector<float> want;
  } cases[] = {
      {DType::kUint8, "", {0, 51, 255}},
      {DType::kUint8, "--std 0.5", {0, 0.4, 2}},
      {DType::kFloat32, "--std 0.5", {0, 102, 510}},
      {DType::kInt32, "--mean 1,1,5 --std 2", {-0.5, 25, 125}},
  };
  for (const auto& c : cases) {
    save_arrays(folder_ / "pixel.npy", {{bytes.as_type(c.dtype)}});
    EXPECT_THAT(predicted("echo pixel.npy " + c.options).arrays.at(0).to_vector(),
                ::testing::Pointwise(::testing::FloatEq(), c.want))
        << name_of(c.dtype) << ' ' << c.options;
  }
}

TEST_F(Predict, FeedsAModelThatTakesChannelsLast) {
  const Symbol planes = op::transpose(Symbol::variable("data"), {.axes = {0, 3, 1, 2}});
  save_checkpoint(
      folder_ / "last", 0,
      {op::convolution.named("conv")(planes, {.kernel = {1, 1}, .num_filter = 3, .no_bias = true}),
       load_checkpoint(folder_ / "echo").arrays});
  save_arrays(folder_ / "two.npy", {{NDArray::from({1, 2, 3}, {0, 51, 102, 10, 61, 112})}});
  for (const std::string input : {"two.png", "two.npy"}) {
    EXPECT_THAT(predicted("last --mean 0,50,100 " + input).arrays.at(0).to_vector(),
                ElementsAre(0, 10, 1, 11, 2, 12))
        << input;
  }
}

TEST_F(Predict, RanksAndNamesTheClasses) {
  folder_.write("names.txt", "left\r\nright\x1b[2J\r\nsum\r\n");
  const std::string command = "predict line batch.npy --top 2 --labels names.txt";
  const Json json = run(command + " --json").json();
  const Json& top = json.at("results").elements().at(0).at("outputs").elements().at(0).at("top");
  EXPECT_EQ(dump_json(top.elements().at(1)),
            R"([{"index": 1, "label": "right\u001b[2J", "score": 4}, )"
            R"({"index": 2, "label": "sum", "score": -6}])");
  EXPECT_THAT(run(command).out, AllOf(HasSubstr("13.0000  class 2  sum"), Not(HasSubstr("\x1b"))));
}

TEST_F(Predict, RefusesWithTheCauseAndWritesNothing) {
  folder_.write("names.txt", "a\nb\n");
  folder_.write("cut.params", folder_.read("line-0007.params").substr(0, 70));
  save_arrays(folder_ / "half.params", {{NDArray::zeros({3})}, {"arg:fc_bias"}});
  save_arrays(folder_ / "wide.npy", {{NDArray::zeros({2, 5})}});
  expect_refusals(
      "predict --out out.npz",
      {
          {"line", 2, "INPUT is required"},
          {"absent batch.npy", 1, "found no model at absent"},
          {"line batch.npy absent.npy", 1, "cannot read absent.npy"},
          {"line names.txt", 1,
           "names.txt: this is no JPEG, PNG, BMP, TIFF or WebP image, and no .npy"},
          {"line wide.npy", 1, "wide.npy: the shape (2, 5) doesn't fit"},
          {"line batch.npy --params cut.params", 1, "cut.params: array 1 of 2: at byte 64"},
          {"line batch.npy --params half.params", 1, "needs: fc_weight"},
          {"line batch.npy --labels names.txt", 1, "has 2 names, but the model has 3 classes"},
          {"line batch.npy --size 1", 2, "--size applies to images only"},
          {"echo two.png --mean 1,2", 1, "--mean has 2 numbers"},
          {"echo two.png --std 0", 2, "--std must be positive"},
          {"echo two.png --top 1", 1, "a score for each class"},
      });
  EXPECT_FALSE(is_file(folder_ / "out.npz"));
}

TEST_F(Bench, TimesAModelAndNamesItsLayers) {
  const formats::Json report = run("bench line --shape 4,2 --seconds 0 --json").json();
  EXPECT_EQ(report.at("passes").integer(), 3);
  EXPECT_NEAR(report.at("samples_per_second").number() * report.at("latency_ms").number(), 4000,
              1e-6);
  EXPECT_THAT(dump_json(report.at("layers")), HasSubstr("FullyConnected 'fc'"));
  expect_refusals("bench", {{"line --shape 4,5", 1, "FullyConnected 'fc'"},
                            {"line --seconds x", 2, "--seconds"}});
}

TEST_F(Inspect, CountsParametersAndFlops) {
  const struct {
    std::string arguments;
    const char* shapes;
    const char* parameters;
    const char* flops;
  } cases[] = {
      {"line", "[[1, 3]]", "9", "12"},
      {"line --shape x=5,2", "[[5, 3]]", "9", "60"},
      {"echo-symbol.json --shape 2x3x4x5", "[[2, 3, 4, 5]]", "9", "720"},
  };
  for (const auto& c : cases) {
    const Json json = run("inspect --json " + c.arguments).json();
    EXPECT_EQ(dump_json(json.at("layers").elements().back().at("shapes")), c.shapes) << c.arguments;
    EXPECT_EQ(dump_json(json.at("parameters")), c.parameters) << c.arguments;
    EXPECT_EQ(dump_json(json.at("flops")), c.flops) << c.arguments;
  }
  EXPECT_THAT(run("inspect line").out, ::testing::ContainsRegex("fc +FullyConnected +1x3 +9 +12"));
}

TEST_F(Inspect, ListsAFilesArrays) {
  EXPECT_EQ(
      run("inspect line-0007.params --json").out,
      R"({"arrays": [{"name": "arg:fc_weight", "shape": [3, 2], "dtype": "float32"}, )"
      R"({"name": "arg:fc_bias", "shape": [3], "dtype": "float32"}], "elements": 9, "bytes": 36})"
      "\n");
}

TEST_F(Inspect, DrawsAGraphInWhichNamesStayText) {
  save_symbol(folder_ / "odd.json", op::relu.named("a\"];\\N&\n")(Symbol::variable("x")));
  EXPECT_THAT(run("inspect odd.json --dot --shape 2,3").out,
              AllOf(HasSubstr(R"(n1 [label="a\"];\\N&amp;\\x0a\nrelu")"),
                    HasSubstr(R"(n0 -> n1 [label=" 2x3"])")));
}

TEST_F(Inspect, RefusesWithTheCause) {
  folder_.write("fork.json", R"({"nodes": [{"op": "QActivation", "name": "q", "inputs": []}]})");
  expect_refusals("inspect", {
                                 {"fork.json", 1, "does not support: 'QActivation'"},
                                 {"line --shape y=1,2", 2, "one of the model's inputs: x"},
                                 {"line --shape 1,0", 2, "positive whole numbers"},
                                 {"line --shape 1,5", 1, "FullyConnected 'fc'"},
                             });
}

}  // namespace
}  // namespace emmex::cli
