#include "emmex/data.h"

#include "cli/program.h"
#include "data/samples.h"
#include "emmex/io.h"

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
