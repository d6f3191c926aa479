#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "emmex/io.h"
#include "unit/cli/program.h"
#include "unit/io/data/samples.h"

namespace emmex::cli {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST_F(Program, EveryCommandHasHelpWithAnExample) {
  for (const std::string command : {"train", "predict", "inspect", "quantize"}) {
    const Outcome help = run(command + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, AllOf(HasSubstr("--json"), HasSubstr("Examples:\n  emmex " + command)));
    EXPECT_THAT(run("--help").out, HasSubstr(command));
  }
  EXPECT_EQ(run("").status, 2);
  expect_refusals("", {{"trian", 2, "trian"}});
}

class Train : public Program {
 protected:
  Train() { samples::write_mnist(folder_, samples::band_dataset()); }
};

TEST_F(Train, SavesACheckpointThatPredicts) {
  const Outcome trained = run("train --data . --epochs 3 --batch-size 8 --json");
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_EQ(trained.json().at("test_accuracy").number(), 1);
  EXPECT_EQ(trained.json().at("params").string(), "checkpoints/convnet-0003.params");
  EXPECT_THAT(trained.err,
              AllOf(HasSubstr("epoch 3/3"), Not(HasSubstr("\r")), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(file_names_in(folder_ / "checkpoints"),
              ElementsAre("convnet-0001.params", "convnet-0002.params", "convnet-0003.params",
                          "convnet-history.csv", "convnet-history.svg", "convnet-resume.params",
                          "convnet-symbol.json"));

  // Twice the size that it learned from, so prediction must resize and scale as training did.
  const std::vector<std::uint8_t> pixels = samples::bands(2, 32, 3).pixels;
  folder_.write("band.png", samples::png_file({32, 32, {pixels.begin() + 32 * 32, pixels.end()}}));
  EXPECT_THAT(run("predict checkpoints/convnet band.png --top 1").out, HasSubstr("class 1"));

  // The test set as NumPy users hold it: bytes, with no channel axis.
  const data::LabeledImages test = samples::band_dataset().test;
  save_arrays(folder_ / "test.npy", {{NDArray::from({test.size(), 16, 16}, test.pixels)}});
  ASSERT_EQ(run("predict checkpoints/convnet test.npy --out out.npz").status, 0);
  const std::vector<double> scores =
      load_arrays(folder_ / "out.npz").arrays.at(0).to_vector<double>();
  double loss_sum = 0;
  for (int i = 0; i < test.size(); ++i)
    loss_sum -= std::log(scores[i * samples::kClassCount + test.labels[i]]);
  EXPECT_NEAR(loss_sum / test.size(), trained.json().at("test_loss").number(), 1e-5);
}

TEST_F(Train, TakesAGraphFromAFile) {
  ASSERT_EQ(run("train --data . --model mlp --epochs 0 --out first").status, 0);
  EXPECT_TRUE(is_file(folder_ / "first-0000.params"));
  ASSERT_EQ(run("train --resume --epochs 1 --out first").status, 0);
  const Outcome outcome = run("train --data . --symbol first-symbol.json --epochs 1");
  EXPECT_THAT(outcome.out, HasSubstr("Test accuracy: "));
  EXPECT_TRUE(folder_.read("checkpoints/first-0001.params") == folder_.read("first-0001.params"));
}

TEST_F(Train, CtrlCLeavesARunThatResumesToTheSameBits) {
  const std::string command = "train --data . --batch-size 2 --seed 5 --json --out ";
  const pid_t process = start(command + "parts --epochs 1000");
  for (int waits = 0; waits < 6000 && !is_file(folder_ / "parts-0001.params"); ++waits)
    ::usleep(5000);
  ::kill(process, SIGINT);
  const Outcome stopped = finish(process);
  ASSERT_EQ(stopped.status, 130) << stopped.err;

  const std::int64_t epochs = stopped.json().at("epochs").integer() + 1;
  ASSERT_EQ(run(text("train --out parts --resume --epochs {}", epochs)).status, 0);
  ASSERT_EQ(run(text("{}whole --epochs {}", command, epochs)).status, 0);
  EXPECT_TRUE(folder_.read(text("parts-{:04}.params", epochs)) ==
              folder_.read(text("whole-{:04}.params", epochs)));
  EXPECT_EQ(folder_.read("parts-history.csv"), folder_.read("whole-history.csv"));
}

TEST_F(Train, AWriteThatFailsHalfwayLeavesNoFile) {
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{10'000, before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &small), 0);
  const pid_t process = start("train --data . --model mlp --epochs 0");
  ::setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(finish(process).err, HasSubstr("mlp-resume.params: File too large"));
  EXPECT_TRUE(file_names_in(folder_ / "checkpoints").empty());
}

TEST_F(Train, DrawsABarOnATerminal) {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0 || ::unlockpt(terminal) != 0) GTEST_SKIP() << "there are no pseudo-terminals";
  const pid_t process =
      start("train --data . --model mlp --epochs 1 --batch-size 8", ::ptsname(terminal));
  std::string shown;
  for (char c = 0; ::read(terminal, &c, 1) == 1;) shown += c;
  ::close(terminal);
  EXPECT_EQ(finish(process).status, 0);
  EXPECT_THAT(shown,
              ::testing::ContainsRegex("\repoch 1/1 \\[#+\\] loss .* acc .* samples/s .* left"));
}

TEST_F(Train, RefusesWithTheCause) {
  ASSERT_EQ(run("train --data . --model mlp --epochs 2 --out saved").status, 0);
  expect_refusals(
      "train",
      {
          {"", 2, "--data must name"},
          {"--data absent", 1, "absent is no folder"},
          {"--data . --model vgg", 2, "mlp, lenet, convnet, resnet18, resnet50, mobilenet"},
          {"--data . --model mlp --symbol saved-symbol.json", 2, "give one of them"},
          {"--data . --symbol saved-0001.params", 1, "saved-0001.params: "},
          {"--data . --epochs -1", 2, "--epochs takes a whole number"},
          {"--data . --batch-size 0", 2, "--batch-size takes a whole number"},
          {"--data . --lr nan", 2, "--lr takes a number"},
          {"--data . --optimizer rmsprop", 2, "sgd, adam"},
          {"--data . --momentum 1", 2, "--momentum"},
          {"--data . --out runs/", 1, "no prefix"},
          {"--data . --out saved-0001.params/net", 1, "cannot make the folder"},
          {"--data . --init saved --out saved", 1, "saved-0002.params, which is an input"},
          {"--data . --symbol saved-symbol.json --out saved", 1, "which is an input"},
          {"--resume", 1, "no run to resume"},
          {"--resume --out saved --lr 0.5", 2, "the saved run has --lr 0.001"},
          {"--resume --out saved --model lenet", 2, "another network"},
          {"--resume --out saved --epochs 1", 2, "has reached epoch 2"},
      });
}

}  // namespace
}  // namespace emmex::cli
