#include <gmock/gmock.h>

#include "unit/cli/program.h"
#include "unit/io/data/samples.h"

namespace emmex::cli {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Quantize : public Program {
 protected:
  void SetUp() override {
    samples::write_mnist(folder_, samples::band_dataset());
    ASSERT_EQ(run("train --data . --epochs 3 --batch-size 8 --out net").status, 0);
  }
};

TEST_F(Quantize, SavesAModelThatIsAsAccurate) {
  const Outcome outcome = run("quantize net --data . --samples 16 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.json().at("calibration_samples").number(), 16);
  for (const char* share : {"accuracy_before", "accuracy_after", "agreement"})
    EXPECT_EQ(outcome.json().at(share).number(), 1) << share;
  EXPECT_EQ(outcome.json().at("params").string(), "net-int8-0000.params");
  EXPECT_THAT(run("inspect net-int8").out, HasSubstr("_sg_mkldnn_conv"));

  const std::vector<std::uint8_t> pixels = samples::bands(2, 32, 3).pixels;
  folder_.write("band.png", samples::png_file({32, 32, {pixels.begin() + 32 * 32, pixels.end()}}));
  EXPECT_THAT(run("predict net-int8 band.png --top 1").out, HasSubstr("class 1"));

  EXPECT_THAT(run("quantize net --data . --calibration entropy --out other").out,
              AllOf(HasSubstr("by entropy"), HasSubstr("accuracy in int8"),
                    HasSubstr("Saved other-0000.params")));
}

TEST_F(Quantize, KeepsTheScalingOfAConvertedModel) {
  ASSERT_EQ(run("convert net other.onnx").status, 0);
  const Outcome outcome = run("quantize other.onnx --data . --samples 16 --json");
  EXPECT_EQ(outcome.json().at("accuracy_after").number(), 1);
  EXPECT_THAT(folder_.read("other-int8-symbol.json"), HasSubstr("__pixel_divisor__"));
}

TEST_F(Quantize, RefusesWhatItCannotDo) {
  folder_.write("wide.csv", "0,1,2,3\n1,4,5,6\n0,1,2,3\n1,4,5,6\n0,1,2,3\n1,4,5,6\n");
  expect_refusals("quantize net",
                  {{"", 2, "--data is required"},
                   {"--data . --calibration best", 2, "entropy"},
                   {"--data . --samples 0", 2, "--samples"},
                   {"--data . --exclude nothing", 1, "'nothing'"},
                   {"--data . --out absent/net", 1, "no such folder"},
                   {"--data . --out net", 1, "net-0003.params would lose its graph"},
                   {"--data wide.csv", 1, "don't fit the model"}});
  EXPECT_FALSE(is_file(folder_ / "net-int8-symbol.json"));
}

}  // namespace
}  // namespace emmex::cli
