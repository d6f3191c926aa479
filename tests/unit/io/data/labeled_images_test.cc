// Loading labeled images and class names.

#include "io/data/class_names.h"
#include "io/data/mnist.h"
#include "unit/io/data/samples.h"

namespace emmex::data {
namespace {

using samples::gzipped;
using samples::idx_file;
using scratch::error_of;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kLabels = "train-labels-idx1-ubyte";

TEST(Mnist, ReadsPlainAndGzippedFilesAlike) {
  const Splits want = samples::band_dataset(5, 4);
  const scratch::Folder folder;
  samples::write_mnist(folder, want);
  const std::string labels = folder.read(kLabels);
  std::filesystem::remove(folder / kLabels);
  const struct {
    const char* name;
    std::string content;
  } cases[] = {
      {kLabels, labels},
      {"train-labels.idx1-ubyte", labels},
      {"train-labels-idx1-ubyte.gz", gzipped(labels)},
      {"train-labels-idx1-ubyte.gz", gzipped(labels.substr(0, 3)) + gzipped(labels.substr(3))},
      {"train-labels-idx1-ubyte.gz", labels},  // A browser unpacked it.
  };
  for (const auto& c : cases) {
    const Path path = folder.write(c.name, c.content);
    const Splits got = load_mnist(folder.path());
    EXPECT_EQ(got.train.image_shape, (Shape{1, 4, 4}));
    EXPECT_THAT(got.train.labels, ElementsAre(0, 1, 2, 0, 1)) << c.name;
    EXPECT_EQ(got.test.pixels, want.test.pixels);
    EXPECT_EQ(got.class_count(), 3);
    std::filesystem::remove(path);
  }
  EXPECT_THAT(error_of([&] { load_mnist(folder.path()); }), HasSubstr("lacks train-labels"));
}

TEST(Mnist, DamageIsNamedWithItsFile) {
  const std::string whole = gzipped(idx_file({2}, {0, 1}));
  const struct {
    std::string content;
    const char* message;
  } cases[] = {
      {idx_file({4'000'000'000}, {0, 1}), "at byte 8: the file is cut short"},
      {idx_file({2, 1, 1}, {0, 1}), "an idx file of labels starts with 0x00000801"},
      {idx_file({3}, {0, 1, 2}), "has 3 labels"},
      {idx_file({0}, {}), "holds no data"},
      {whole.substr(0, whole.size() - 3), "gzip data is cut short"},
      {std::string(whole).replace(24, 1, "\7"), "gzip data is damaged"},
  };
  const scratch::Folder folder;
  samples::write_mnist(folder, samples::band_dataset(2, 4));
  for (const auto& c : cases) {
    folder.write(kLabels, c.content);
    EXPECT_THAT(error_of([&] { load_mnist(folder.path()); }),
                AllOf(HasSubstr(kLabels), HasSubstr(c.message)));
  }
}

TEST(ImageBatches, ScalePixelsAndFillTheLastFromTheStart) {
  const LabeledImages images{{1, 1, 1}, {0, 51, 255}, {7, 8, 9}};
  const ImageBatches batches(images, 2);
  ASSERT_EQ(batches.size(), 2);
  EXPECT_EQ(batches[0].pad, 0);
  EXPECT_THAT(batches[0].images.to_vector(), ElementsAre(0, 0.2F));
  EXPECT_EQ(batches[1].pad, 1);
  EXPECT_EQ(batches[1].images.shape(), (Shape{2, 1, 1, 1}));
  EXPECT_THAT(batches[1].labels, ElementsAre(9, 7));
}

TEST(ImageBatches, TheSeedAloneDecidesTheOrder) {
  const std::vector<std::uint8_t> numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const LabeledImages images{{1, 1, 1}, numbers, {numbers.begin(), numbers.end()}};
  ImageBatches batches(images, 10);
  const auto order_for = [&](std::uint64_t seed) {
    batches.shuffle(seed);
    return batches[0].labels;
  };
  const std::vector<int> first = order_for(1);
  EXPECT_TRUE(std::ranges::is_permutation(first, numbers));
  EXPECT_NE(order_for(2), first);
  EXPECT_EQ(order_for(1), first);
}

TEST(ClassNames, ReadAsPeopleSaveThem) {
  const std::string cases[] = {
      "café\ntench, \"Tinca\"\n",         "café\r\ntench, \"Tinca\"",
      "café\rtench, \"Tinca\"\r",         "\uFEFFcafé \n\n\ttench, \"Tinca\"\n\n",
      "café\n\"tench, \"\"Tinca\"\"\"\n",
  };
  for (const std::string& content : cases) {
    EXPECT_THAT(parse_class_names(content), ElementsAre("café", "tench, \"Tinca\"")) << content;
  }
  EXPECT_THAT(error_of([] { parse_class_names(" \n"); }), HasSubstr("no names"));
  EXPECT_THAT(error_of([] { parse_class_names({"a\0b", 3}); }), HasSubstr("not UTF-8"));
  EXPECT_THAT(error_of([] { parse_class_names("a\n\xEA\xEE\xF2\n"); }),
              HasSubstr("line 2: this is not UTF-8"));
}

}  // namespace
}  // namespace emmex::data
