// `emmex convert`, and the other commands on what it writes.

#include "emmex/function.h"
#include "emmex/io.h"
#include "support/arrays.h"
#include "unit/cli/program.h"

namespace emmex::cli {
namespace {

using formats::Json;
using testing::counting;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::holds;

const std::vector<std::string> kKinds = {".onnx", ".pt", "-symbol.json"};

class Convert : public Program {
 protected:
  Convert() {
    // It gives relu(x0, x1, x0 + x1 + 10).
    const Symbol dense =
        compose("FullyConnected", {Symbol::variable("x")}, {{"num_hidden", "3"}}, "fc");
    save_checkpoint(folder_ / "line", 7,
                    {compose("relu", {dense}, {}, "out"),
                     {{"fc_weight", NDArray::from({3, 2}, {1, 0, 0, 1, 1, 1})},
                      {"fc_bias", NDArray::from({3}, {0, 0, 10})}}});
    save_arrays(folder_ / "batch.npy",
                {{NDArray::from({2, 2}, std::vector<double>{1, 2, -20, 4})}});
  }

  Json report(const std::string& arguments) const {
    const Outcome outcome = run(arguments + " --json");
    if (outcome.status != 0) fail("{}: {}", arguments, outcome.err);
    return outcome.json();
  }
};

TEST_F(Convert, TakesEachKindOfModelToEachOther) {
  for (const std::string& first : kKinds) {
    report(text("convert line a{} --shape x=1,2", first));
    for (const std::string& second : kKinds) {
      SCOPED_TRACE(first + " to " + second);
      const Json converted = report(text("convert a{} b{} --shape 1,2", first, second));
      EXPECT_LT(converted.at("largest_difference").number(), 1e-5);
      EXPECT_GE(converted.at("largest_value").number(), 10);
      report(text("predict b{} batch.npy --out y.npz", second));
      EXPECT_TRUE(holds(load_arrays(folder_ / "y.npz").arrays.at(0), {2, 3}, {1, 2, 13, 0, 4, 0}));
    }
  }
}

TEST_F(Convert, GivesModelsThatCanBeInspectedAndTimed) {
  for (const std::string& kind : kKinds) {
    SCOPED_TRACE(kind);
    EXPECT_THAT(run("convert line a" + kind).out, HasSubstr("Largest difference: "));
    const Json shown = report(text("inspect a{} --shape 4,2", kind));
    EXPECT_EQ(shown.at("parameters").integer(), 9);
    EXPECT_EQ(shown.at("flops").integer(), 2 * 4 * 2 * 3);
    EXPECT_EQ(report("inspect a" + kind).at("parameters").integer(), 9);
    const Json timed = report(text("bench a{} --shape 4,2 --seconds 0", kind));
    EXPECT_GT(timed.at("latency_ms").number(), 0);
    EXPECT_FALSE(timed.at("layers").elements().empty());
    report(text("convert a{} w.npz", kind));
    EXPECT_EQ(report("inspect w.npz").at("elements").integer(), 9);
    expect_refusals("bench", {{text("a{} --shape 4,5", kind), 1, "5"}});
  }
}

TEST_F(Convert, KeepsTheNamesOfWeights) {
  report("convert line-0007.params w.safetensors");
  report("convert w.safetensors w.npz");
  report("convert w.npz w.params");
  const ArrayList list = load_arrays(folder_ / "w.params");
  ASSERT_THAT(list.names, ::testing::UnorderedElementsAre("arg:fc_weight", "arg:fc_bias"));
  EXPECT_THAT(list.arrays[list.names[0] == "arg:fc_bias" ? 0 : 1].to_vector(),
              ElementsAre(0, 0, 10));
}

TEST_F(Convert, KeepsHowAModelIsFed) {
  // It gives the sum of an image's pixels, which are to be divided by 255.
  const Symbol x =
      Symbol::variable("x", {{"__image_shape__", "(1, 2, 2)"}, {"__pixel_divisor__", "255"}});
  save_checkpoint(folder_ / "sum", 0,
                  {compose("FullyConnected", {x}, {{"num_hidden", "1"}, {"no_bias", "1"}}, "fc"),
                   {{"fc_weight", NDArray::ones({1, 4})}}});
  save_arrays(folder_ / "pixels.npy",
              {{NDArray::from({2, 2}, std::vector<std::uint8_t>{255, 0, 255, 255})}});
  for (const std::string& first : kKinds) {
    report("convert sum a" + first);
    for (const std::string& second : kKinds) {
      report(text("convert a{} b{}", first, second));
      report(text("predict b{} pixels.npy --out y.npz", second));
      EXPECT_TRUE(holds(load_arrays(folder_ / "y.npz").arrays.at(0), {1, 1}, {3}))
          << first << second;
    }
  }
}

TEST_F(Convert, KeepsTheDtypeThatAModelAsksFor) {
  const Symbol x = Symbol::variable("x", {{"__dtype__", "3"}, {"__shape__", "(1, 2)"}});
  save_checkpoint(folder_ / "bytes", 0, {compose("elemwise_add", {x, x}, {}, "twice")});
  save_arrays(folder_ / "whole.npy", {{NDArray::from({1, 2}, {1, 100})}});
  save_arrays(folder_ / "half.npy", {{NDArray::from({1, 2}, std::vector{0.5, 1.0})}});
  for (const std::string& kind : kKinds) {
    report("convert bytes a" + kind);
    report(text("predict a{} whole.npy --out y.npz", kind));
    const NDArray y = load_arrays(folder_ / "y.npz").arrays.at(0);
    EXPECT_EQ(y.dtype(), DType::kUint8) << kind;
    EXPECT_THAT(y.to_vector(), ElementsAre(2, 200)) << kind;
    expect_refusals("predict",
                    {{text("a{} half.npy", kind), 1, "as uint8, which cannot hold the value 0.5"}});
  }
}

TEST_F(Convert, ReplacesAnInputOrARunOnlyIfToldTo) {
  for (const char* name : {"a.onnx", "a.pt", "a", "w.npz"}) report(text("convert line {}", name));
  report("convert batch.npy batch.npz");
  std::filesystem::create_symlink("a.pt", folder_ / "link.pt");
  expect_refusals("convert", {{"a.onnx ./a.onnx", 1, "a.onnx, which is an input"},
                              {"a.pt link.pt", 1, "link.pt, which is an input"},
                              {"a a", 1, "a-symbol.json, which is an input"},
                              {"w.npz w.npz", 1, "w.npz, which is an input"},
                              {"a.onnx line-0007.params", 1, "of a training run"}});
  expect_refusals("predict",
                  {{"line batch.npz --out batch.npz", 1, "which is an input"},
                   {"line batch.npy --params w.npz --out w.npz", 1, "which is an input"}});
  report("convert a.onnx a.onnx --overwrite");
  std::filesystem::permissions(folder_ / "a.pt", std::filesystem::perms::owner_read);
  expect_refusals("convert", {{"line a.pt --overwrite", 1, "a.pt: it is read-only"}});
}

TEST_F(Convert, SaysWhenTheBatchSizeStaysFixed) {
  save_checkpoint(folder_ / "four", 0,
                  {compose("Reshape", {Symbol::variable("x")}, {{"shape", "(4,)"}}, "flat")});
  const Outcome outcome = run("convert four four.onnx --shape 2,2 --json");
  EXPECT_THAT(outcome.err, HasSubstr("only the sample's batch size"));
  EXPECT_EQ(dump_json(outcome.json().at("dynamic_batch")), "false");
  save_arrays(folder_ / "three.npy", {{counting({3, 2})}});
  expect_refusals("predict", {{"four.onnx three.npy", 1, "the model takes (2, 2)"}});
}

TEST_F(Convert, RefusesWithTheCauseAndWritesNothing) {
  folder_.write("text.onnx", "This is no model.");
  folder_.write("empty.onnx", "");
  save_checkpoint(folder_ / "factor", 0,
                  {compose("_linalg_det", {Symbol::variable("x")}, {}, "det")});
  const std::vector<std::string> before = file_names_in(folder_.path());
  expect_refusals("convert", {{"line out.tflite", 2, "OUT must end in"},
                              {"line absent/out.onnx", 1, "no such folder"},
                              {"line line-symbol.json", 1, "line-0007.params would lose its graph"},
                              {"line out.onnx --shape y=1,2", 2, "one of the model's inputs: x"},
                              {"line out.onnx --shape 1,5", 1, "FullyConnected 'fc'"},
                              {"line out.onnx --batch-axis 2", 1, "its batch axis can't be 2"},
                              {"line out --batch-axis 0", 2, "--batch-axis applies only"},
                              {"line out.npz --shape 1,2", 2, "--shape applies only"},
                              {"line out.onnx --dtype int8", 2, "takes 'x' as float32"},
                              {"text.onnx out", 1, "no ONNX model"},
                              {"empty.onnx out", 1, "no ONNX model"},
                              {"absent.onnx out", 1, "absent.onnx"},
                              {"factor out.onnx --shape 1,2,2", 1, "_linalg_det 'det'"},
                              {"batch.npy out.safetensors", 1, "a name for each array"}});
  EXPECT_EQ(file_names_in(folder_.path()).size(), before.size() + 2)
      << "only stdout and stderr are new";
}

}  // namespace
}  // namespace emmex::cli
