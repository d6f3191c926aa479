// The built-in models, metrics and history.

#include <cmath>

#include "train/metrics.h"
#include "train/models.h"
#include "train/optimizer.h"
#include "unit/io/formats/scratch.h"

namespace emmex::train {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Models, HaveTheirKnownSizes) {
  const struct {
    const char* name;
    Shape input;
    int class_count;
    std::int64_t parameters;
  } cases[] = {
      {"mlp", {1, 1, 28, 28}, 10, 785 * 256 + 257 * 128 + 129 * 10},
      {"lenet", {1, 1, 28, 28}, 10, 431'080},
      {"convnet", {1, 1, 28, 28}, 10, 11 * 32 + 290 * 64 + 3137 * 128 + 129 * 10},
      {"resnet18", {1, 3, 224, 224}, 1000, 11'689'512},
      {"resnet50", {1, 3, 224, 224}, 1000, 25'557'032},
      {"mobilenet", {1, 3, 224, 224}, 1000, 4'231'976},
  };
  for (const auto& c : cases) {
    const Inferred<Shape> shapes =
        build_model(c.name, c.class_count).infer_shapes({{"data", c.input}});
    std::int64_t count = 0;
    // The first argument is the data and the last the label.
    for (std::size_t i = 1; i + 1 < shapes.arguments.size(); ++i)
      count += shapes.arguments[i].size();
    EXPECT_EQ(count, c.parameters) << c.name;
    EXPECT_EQ(shapes.outputs[0], (Shape{1, c.class_count})) << c.name;
  }
}

TEST(Optimizer, TakesTheStepsOfItsFormula) {
  const struct {
    const char* name;
    double weight_decay;
    double want;
  } cases[] = {
      {"sgd", 0, 1 - 0.2 - (0.9 * 0.2 + 0.2)},
      {"sgd", 1, 0.7 - (0.9 * 0.3 + 0.27)},
      {"adam", 0, 1 - 0.1 - 0.1},  // Under a steady gradient each step is the rate.
  };
  for (const auto& c : cases) {
    const NDArray weight = NDArray::ones({1});
    const Optimizer optimizer(c.name, {{"w", weight, NDArray::full({1}, 8), 0.25}}, c.weight_decay);
    optimizer.update(0.1, 0);
    optimizer.update(0.1, 1);
    EXPECT_NEAR(weight.item(), c.want, 1e-5) << c.name;
  }
}

TEST(Schedule, CoolsWithinEachEpochAndAcrossThem) {
  EXPECT_DOUBLE_EQ(schedule_factor("cosine", 0, 0, 10), 1);
  EXPECT_DOUBLE_EQ(schedule_factor("cosine", 0, 5, 10), 0.5);
  EXPECT_DOUBLE_EQ(schedule_factor("cosine", 3, 0, 10), 0.5);
  EXPECT_DOUBLE_EQ(schedule_factor("constant", 3, 5, 10), 1);
}

TEST(Metrics, CountsEachLoss) {
  const std::vector<float> scores = {0.25, 0.75};
  for (const auto& [loss, want] :
       {std::pair(Loss::kCrossEntropy, std::log(4.0)), std::pair(Loss::kLogistic, std::log(4.0)),
        std::pair(Loss::kSquared, 0.75 * 0.75 / 2), std::pair(Loss::kAbsolute, 0.75)}) {
    Metrics metrics;
    metrics.add(loss, scores, 0);
    EXPECT_DOUBLE_EQ(metrics.loss(), want);
    metrics.add(loss, scores, 1);
    EXPECT_EQ(metrics.accuracy(), 0.5);
  }
}

TEST(History, IsATableAndAPlotInWhichNamesStayText) {
  const std::vector<EpochResult> history = {{{4, 1, 2}, {2, 2, 0.5}}};
  EXPECT_EQ(history_csv(history),
            "epoch,train_loss,train_accuracy,test_loss,test_accuracy\n"
            "1,0.500000,0.250000,0.250000,1.000000\n");
  EXPECT_THAT(history_svg(history, "<b>&\x1b"), HasSubstr(">&#60;b&#62;&#38;\\x1b</text>"));
  for (const std::size_t epochs : {0, 1}) {
    const std::string svg = history_svg(std::span(history).first(epochs), "net");
    EXPECT_THAT(svg, Not(::testing::AnyOf(HasSubstr("nan"), HasSubstr("inf"))));
  }
}

}  // namespace
}  // namespace emmex::train
