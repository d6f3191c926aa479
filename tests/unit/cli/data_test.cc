#include "emmex/data.h"

#include "emmex/io.h"
#include "unit/cli/program.h"
#include "unit/io/data/samples.h"

namespace emmex::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class OwnData : public Program {
 protected:
  // Eight images in each class folder.
  void write_folders(const std::string& root, const std::vector<std::string>& names) const {
    for (int i = 0; i < 24; ++i) {
      if (i % 3 >= std::ssize(names)) continue;
      const auto first = bands_.pixels.begin() + i * 256;
      make_folders(folder_ / root / names[i % 3]);
      folder_.write(text("{}/{}/{}.PNG", root, names[i % 3], i),
                    samples::png_file({16, 16, {first, first + 256}}));
    }
  }
  double accuracy_of(const std::string& arguments) const {
    const Outcome trained = run("train --model mlp --epochs 8 --batch-size 8 --json " + arguments);
    EXPECT_EQ(trained.status, 0) << trained.err;
    return trained.json().at("test_accuracy").number();
  }

  data::LabeledImages bands_ = samples::bands(24, 16, 1);
};

TEST_F(OwnData, PackWritesWhatAnIteratorReads) {
  write_folders("photos", {"a", "b", "c"});
  EXPECT_EQ(run("pack photos out/all --json").json().at("images").integer(), 24);
  EXPECT_EQ(folder_.read("out/all-classes.txt"), "a\nb\nc\n");
  const data::Batch batch =
      *data::image_records({.records = {.path_imgrec = folder_ / "out/all.rec",
                                        .path_imgidx = folder_ / "out/all.idx",
                                        .data_shape = {1, 16, 16}},
                            .batching = {24}})
           .next();
  const std::vector<float> labels = batch.labels[0].to_vector();
  for (int i = 0; i < 24; ++i) {
    // A class's band is bright, and the ids count through the class folders.
    EXPECT_GE(batch.data[0].at(i).to_vector()[static_cast<int>(labels[i]) * 100], 150);
    EXPECT_EQ(labels[i], batch.indices[i] / 8);
  }
  ASSERT_EQ(run("pack out/all.lst again --root photos").status, 0);
  EXPECT_EQ(folder_.read("again.rec"), folder_.read("out/all.rec"));
}

TEST_F(OwnData, PackLeavesNothingHalfWritten) {
  write_folders("photos", {"a"});
  folder_.write("photos/a/bad.jpg", "no image");
  expect_refusals("pack", {{"photos out/all", 1, "bad.jpg: this is no JPEG"}});
  EXPECT_THAT(file_names_in(folder_ / "out"), ElementsAre());
  EXPECT_EQ(run("pack photos out/all --skip-corrupt --json").json().at("skipped").integer(), 1);
}

TEST_F(OwnData, TrainLearnsFromFoldersRecordsAndTables) {
  write_folders("photos", {"a", "b", "c"});
  ASSERT_EQ(run("pack photos all").status, 0);
  std::string table = "x;y;Label\r\n";
  for (int i = 0; i < 40; ++i) table += text("{},5;{};{}\r\n", i % 2 == 0 ? -2 : 2, i % 3, i % 2);
  folder_.write("table.csv", table);
  for (const char* data : {"photos", "table.csv", "all.rec --size 12"}) {
    EXPECT_EQ(accuracy_of(text("--data {}", data)), 1) << data;
  }
  EXPECT_THAT(run("train --model mlp --resume --epochs 9").err, HasSubstr("1x12x12"));
  expect_refusals("train", {{"--data table.csv --label-column x", 1, "line 2: the label is -2.5"},
                            {"--data table.csv --label-column z", 1, "one of x, y, Label"}});
}

TEST_F(OwnData, SplitsAreNoClasses) {
  for (const auto& [train, test] :
       {std::pair("Train", "Test"), {"training_set", "ValidationSet"}}) {
    const std::string root = text("in-{}", train);
    write_folders(text("{}/{}", root, train), {"a", "b"});
    write_folders(text("{}/{}", root, test), {"a", "b"});
    EXPECT_THAT(run("train --model mlp --epochs 0 --out net --data " + root).err,
                HasSubstr("16 images of 1x16x16 in 2 classes, with 16 to test"));
    EXPECT_EQ(folder_.read("net-classes.txt"), "a\nb\n");
    expect_refusals("pack", {{root + " all", 1, "are splits, not classes"}});
  }
  write_folders("flat", {"TRAIN", "TEST"});
  expect_refusals("train", {{"--data flat", 1, "has no folder for each class"}});
  write_folders("things", {"train", "test_tube", "car"});
  EXPECT_THAT(run("pack things all").out, HasSubstr("in 3 classes"));
  expect_refusals("pack", {{"things net", 1, "net-classes.txt, of a training run"}});
}

TEST_F(OwnData, TrainNamesItsColumnOfLabelsAndRefusesAnImpossibleOne) {
  const auto write_table = [&](const char* name, int step, int period) {
    std::string table;
    for (int i = 0; i < 20; ++i) table += text("{},{}.5,{}\n", i % period * step, i, i % 2);
    folder_.write(name, table);
  };
  write_table("good.csv", 1, 3);
  write_table("constant.csv", 0, 3);
  write_table("ids.csv", 1, 20);
  write_table("prices.csv", 50, 3);
  EXPECT_THAT(run("train --model mlp --epochs 0 --data good.csv").err,
              HasSubstr("the labels are column 1"));
  expect_refusals("train",
                  {{"--data constant.csv", 1, "the value 0, so column 1 can't be the labels"},
                   {"--data ids.csv", 1, "20 different values in 20 rows"},
                   {"--data prices.csv", 1, "only 3 of the classes from 0 to 100"}});
  const Outcome third = run("train --model mlp --epochs 0 --data ids.csv --label-column 3 --json");
  EXPECT_EQ(third.json().at("label_column").integer(), 3);
}

TEST_F(OwnData, InitKeepsAllButALastLayerOfAnotherWidth) {
  write_folders("three", {"a", "b", "c"});
  write_folders("two", {"a", "b"});
  ASSERT_EQ(accuracy_of("--data three --out first"), 1);
  ASSERT_EQ(run("train --data two --init first --epochs 0 --out second").status, 0);
  const Checkpoint first = load_checkpoint(folder_ / "first");
  for (const auto& [name, array] : load_checkpoint(folder_ / "second").arrays) {
    if (name.starts_with("logits")) {
      EXPECT_EQ(array.shape()[0], 2);
    } else {
      EXPECT_EQ(array.to_vector(), first.arrays.at(name).to_vector()) << name;
    }
  }
  EXPECT_EQ(
      run("train --data three --init first --epochs 0 --json").json().at("test_accuracy").number(),
      1);
}

}  // namespace
}  // namespace emmex::cli
