// The training loop.

#include "train/fit.h"

#include "emmex/ops.h"
#include "emmex/runtime.h"
#include "io/formats/checkpoint.h"
#include "train/classifier.h"
#include "train/models.h"
#include "train/optimizer.h"
#include "unit/io/data/samples.h"

namespace emmex::train {
namespace {

using samples::band_dataset;
using samples::kClassCount;
using scratch::error_of;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Symbol scores_of(const Symbol& features, std::int64_t width = kClassCount) {
  return op::fully_connected.named("fc")(features, {.num_hidden = width});
}

Symbol images() { return Symbol::variable("data"); }

// Has every kind of state that a resumed run must get back: moving statistics and random draws.
Symbol stateful_network() {
  const Symbol maps = op::convolution.named("conv")(images(), {.kernel = {3, 3}, .num_filter = 4});
  return scores_of(op::dropout.named("drop")(op::batch_norm.named("bn")(maps)));
}

RunState run_of(const Symbol& symbol, std::int64_t epochs, const std::string& optimizer = "adam") {
  return {.settings = {.epochs = epochs,
                       .batch_size = 8,
                       .optimizer = optimizer,
                       .learning_rate = default_learning_rate(optimizer)},
          .checkpoint = {symbol}};
}

Bytes weights_of(const RunState& state) {
  return to_bytes(formats::tagged_arrays(state.checkpoint));
}

class Fit : public ::testing::Test {
 protected:
  std::optional<Metrics> fit_as(std::string_view name, RunState& state,
                                const FitCallbacks& callbacks = {}) {
    return fit(state, dataset_, RunFiles(folder_ / name), callbacks);
  }

  scratch::Folder folder_;
  data::Splits dataset_ = band_dataset();
};

TEST_F(Fit, TheSmallModelsLearnWithBothOptimizers) {
  for (const char* model : {"mlp", "lenet", "convnet"}) {
    for (const char* optimizer : {"sgd", "adam"}) {
      RunState state = run_of(build_model(model, kClassCount), 3, optimizer);
      const Metrics result = fit_as("net", state).value();
      EXPECT_EQ(result.samples, 21);
      EXPECT_EQ(result.correct, 21) << model << " with " << optimizer;
      EXPECT_EQ(state.history.at(2).train.samples, 50);
    }
  }
}

// Saving these would take seconds. The deeper the network, the steeper its loss at the start, and
// the shorter a step must be to stay on the slope.
TEST(LargeModels, LowerTheirLossInOneStep) {
  const data::LabeledImages bands = samples::bands(16, 28, 1);
  const data::ImageBatch batch = data::ImageBatches(bands, bands.size())[0];
  for (const auto& [model, rate] :
       {std::pair("resnet18", 1e-5), std::pair("resnet50", 1e-7), std::pair("mobilenet", 1e-5)}) {
    Classifier classifier(build_model(model, kClassCount), bands.image_shape, kClassCount,
                          bands.size());
    seed(1);
    classifier.initialize([](const std::string& warning) { ADD_FAILURE() << warning; });
    const auto loss = [&] {
      Metrics metrics;
      classifier.forward_backward(batch);
      classifier.score(batch, metrics);
      return metrics.loss();
    };
    const double before = loss();
    Optimizer("sgd", classifier.parameters(), 0).update(rate, 0);
    EXPECT_LT(loss(), before - 0.01) << model;
  }
}

TEST_F(Fit, AGraphLearnsWithOrWithoutALossLayer) {
  const struct {
    const char* why;
    Symbol symbol;
  } cases[] = {
      {"logits", scores_of(images())},
      {"probabilities", op::softmax(scores_of(images()))},
      {"an input of another name", scores_of(Symbol::variable("x"))},
      {"a flat input", scores_of(Symbol::variable("data", {{"__shape__", "(0, 256)"}}))},
      {"one-hot targets", op::logistic_regression_output(scores_of(images()))},
      {"a mean over the batch",
       op::softmax_output(scores_of(images()), {.normalization = op::Normalization::kBatch})},
  };
  for (const auto& c : cases) {
    RunState state = run_of(c.symbol, 4, "sgd");
    EXPECT_EQ(fit_as("net", state).value().correct, 21) << c.why;
  }
}

TEST_F(Fit, TheSeedDecidesEveryBit) {
  const auto weights_for = [&](std::int64_t seed) {
    RunState state = run_of(stateful_network(), 1);
    state.settings.seed = seed;
    fit_as("net", state);
    return weights_of(state);
  };
  const Bytes first = weights_for(7);
  EXPECT_FALSE(weights_for(8) == first);
  EXPECT_TRUE(weights_for(7) == first);
}

TEST_F(Fit, AStopAtAnyPointResumesToTheSameFiles) {
  for (const char* optimizer : {"sgd", "adam"}) {
    RunState unbroken = run_of(stateful_network(), 2, optimizer);
    fit_as("whole", unbroken);
    // An epoch asks before each of its 7 batches, and before each of the 3 of the test.
    for (const int stop_at : {0, 3, 7, 9, 10, 14}) {
      RunState state = run_of(stateful_network(), 2, optimizer);
      int asked = 0;
      ASSERT_FALSE(fit_as("parts", state, {.should_stop = [&] { return asked++ == stop_at; }}));
      RunState resumed = load_run_state(folder_ / "parts-resume.params");
      ASSERT_TRUE(fit_as("parts", resumed));
      for (const char* file : {"0002.params", "resume.params", "history.csv", "symbol.json"}) {
        EXPECT_TRUE(folder_.read(text("parts-{}", file)) == folder_.read(text("whole-{}", file)))
            << optimizer << " stopped at " << stop_at << ": " << file;
      }
    }
  }
}

TEST_F(Fit, AnExtendedRunEqualsALongerOne) {
  RunState longer = run_of(stateful_network(), 2);
  fit_as("longer", longer);
  RunState state = run_of(stateful_network(), 0);
  for (const int epochs : {0, 1, 2}) {
    state.settings.epochs = epochs;
    fit_as("net", state);
    EXPECT_TRUE(is_file(folder_ / text("net-000{}.params", epochs)));
    state = load_run_state(folder_ / "net-resume.params");
  }
  EXPECT_TRUE(weights_of(state) == weights_of(longer));

  dataset_.train.pixels[0] ^= 1;
  EXPECT_THAT(error_of([&] { fit_as("net", state); }),
              HasSubstr("not what the run was trained on"));
}

TEST_F(Fit, ANewRunDestroysNoEarlierWork) {
  RunState first = run_of(scores_of(images()), 2);
  fit_as("net", first);
  RunState second = run_of(scores_of(images()), 1);
  fit_as("net", second);
  EXPECT_FALSE(is_file(folder_ / "net-0002.params"));
  EXPECT_TRUE(is_file(folder_ / "net.previous/net-0002.params"));
  RunState again = run_of(scores_of(images()), 0);
  fit_as("net", again);
  EXPECT_TRUE(is_file(folder_ / "net.previous/net-0002.params"));
  EXPECT_TRUE(is_file(folder_ / "net.previous-2/net-0001.params"));

  folder_.write("graph-symbol.json", "mine");
  RunState third = run_of(scores_of(images()), 0);
  fit_as("graph", third);
  EXPECT_EQ(folder_.read("graph.previous/graph-symbol.json"), "mine");

  folder_.write("theirs-0005.params", "mine");
  RunState fourth = run_of(scores_of(images()), 0);
  EXPECT_THAT(error_of([&] { fit_as("theirs", fourth); }), HasSubstr("theirs-0005.params exists"));
  EXPECT_EQ(folder_.read("theirs-0005.params"), "mine");
}

TEST_F(Fit, FollowsTheAnnotationsOfAVariable) {
  const Symbol bias = Symbol::variable(
      "b", {{"__init__", R"(["constant", {"value": 0.5}])"}, {"__lr_mult__", "0"}});
  RunState state = run_of(
      op::fully_connected(images(), Symbol::variable("w"), bias, {.num_hidden = kClassCount}), 1);
  fit_as("net", state);
  EXPECT_THAT(state.checkpoint.arrays.at("b").to_vector(), ElementsAre(0.5, 0.5, 0.5));
}

TEST_F(Fit, RefusesWhatItCannotTrainBeforeItWrites) {
  const struct {
    Symbol symbol;
    const char* message;
  } cases[] = {
      {scores_of(images(), 2), "3 classes need (8, 3)"},
      {op::flatten(images()), "no weights to learn"},
      {op::make_loss(scores_of(images())), "no score for each class"},
      {scores_of(op::elemwise_add(Symbol::variable("a"), Symbol::variable("b"))), "any of a, b"},
      {Symbol::group({scores_of(images()), images()}), "several outputs"},
  };
  for (const auto& c : cases) {
    RunState state = run_of(c.symbol, 1);
    EXPECT_THAT(error_of([&] { fit_as("net", state); }), HasSubstr(c.message));
    EXPECT_TRUE(file_names_in(folder_.path()).empty());
  }
}

TEST_F(Fit, StopsWhenItDiverges) {
  RunState state = run_of(build_model("mlp", kClassCount), 3, "sgd");
  state.settings.learning_rate = 1e30;
  EXPECT_THAT(error_of([&] { fit_as("net", state); }), HasSubstr("diverged in epoch 1"));
  EXPECT_FALSE(is_file(folder_ / "net-0001.params"));
}

TEST_F(Fit, AStateOfALaterFormatIsRefused) {
  RunState state = run_of(scores_of(images()), 0);
  fit_as("net", state);
  std::string content = folder_.read("net-resume.params");
  content.replace(content.find("\"format\": 1"), 11, "\"format\": 2");
  EXPECT_THAT(error_of([&] { load_run_state(folder_.write("later", content)); }),
              HasSubstr("later: it has format 2"));
  EXPECT_THAT(error_of([&] { load_run_state(folder_ / "net-0000.params"); }),
              HasSubstr("no state of a training run"));
}

}  // namespace
}  // namespace emmex::train
