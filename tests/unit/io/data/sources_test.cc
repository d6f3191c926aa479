// Data iterators and data sets.

#include <algorithm>
#include <numeric>

#include "emmex/data.h"
#include "emmex/runtime.h"
#include "emmex/sparse.h"
#include "io/formats/image_list.h"
#include "io/formats/recordio.h"
#include "unit/io/data/samples.h"
#include "unit/io/formats/timing.h"

namespace emmex::data {
namespace {

using scratch::error_of;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;
using Indices = std::vector<std::uint64_t>;

static_assert(std::ranges::input_range<Iterator> && std::ranges::view<Pack>);

// Those of one pass, without the padding.
Indices indices_of(const auto& range) {
  Indices all;
  for (const Batch& batch : range) {
    all.insert(all.end(), batch.indices.begin(), batch.indices.end() - batch.pad);
  }
  return all;
}

Indices counting(std::size_t count, std::uint64_t first = 0) {
  Indices all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

class Sources : public ::testing::Test {
 protected:
  Batch csv_batch(const std::string& content, std::int64_t batch_size = 2) const {
    return *csv({folder_.write("a.csv", content), {2}, "NULL", {1}, {batch_size}}).next();
  }

  // Records of 12x12 noise with the ids 10, 11 and so on, and their index.
  std::string write_records(int count, const std::vector<float>& labels = {1}) const {
    formats::RecordWriter writer(folder_ / "a.rec");
    std::string index;
    for (int i = 0; i < count; ++i) {
      index += text("{}\t{}\n", i, writer.tell());
      const std::string png =
          samples::png_file({12, 12, samples::bands(3, 12, i).pixels, samples::kRgb});
      writer.write(formats::payload_of({10UL + i, labels, png}));
    }
    writer.close();
    folder_.write("a.idx", index);
    return folder_ / "a.rec";
  }

  scratch::Folder folder_;
};

TEST_F(Sources, CsvReadsAsPeopleSaveIt) {
  for (const char* content :
       {"1.5,-2\n3,4000\n", "\xEF\xBB\xBFx,y\r\n1.5,-2\r\n\r\n3,4e3",
        "Sales\n\nx;y\n1,5;-2\n3;4000\n;\n;\n", "Sales 2024;\n;\nx;y\n1,5;-2\n3;4.000,0\n",
        "User,Ann\nRows,2\n\nx,y\n1.5,-2\n3,4000\n", "Sales 2024\n1.5,-2\n3,4000\n",
        "\"1.5\"\t\"-2\"\r\"3\"\t\"4,000.0\"\r", "# note\n1.5  -2\n# seed 7\n+3 4000\n",
        "#x,y\n#####\n1.5,-2\n# May 5, 2024\n3,4000\n", "sep=;\n1.5;-2;\n3;4000;\n",
        ",x,y\n0,1.5,-2\n1,3,4000\n", ",0,1\n0,1.5,-2\n1,3,4000\n",
        ",Na,Mg\nfirst,1.5,-2\nsecond,3,4000\n", "caf\xE9,\xF6l\n1.5,-2\n3,4000\n",
        "x,y\n1.5, \u22122\nx,y\n3, 4000\n"}) {
    EXPECT_THAT(csv_batch(content).data[0].to_vector(), ElementsAre(1.5, -2, 3, 4000)) << content;
  }
}

TEST_F(Sources, CsvNumbersOfEveryLengthAreExact) {
  std::string content;
  std::vector<float> wanted;
  for (int whole = 0; whole < 12; ++whole) {
    for (int decimals = 1; decimals < 12; ++decimals) {
      const std::string number =
          text("{:.{}}.{:.{}}", "90817263545", whole, "09182736455", decimals);
      content += text("{0},-{0}\n", number);
      wanted.insert(wanted.end(), {std::stof(number), -std::stof(number)});
    }
  }
  EXPECT_EQ(csv_batch(content, std::ssize(wanted) / 2).data[0].to_vector(), wanted);
}

TEST_F(Sources, CsvErrorsNameTheLineAndTheCause) {
  const struct {
    const char *content, *message;
  } cases[] = {{"1,2\n\n3,x\n", "a.csv: line 3: column 2: 'x' is not a number"},
               {"1,x\n3,4\n", "line 1: column 2: 'x' is not a number"},
               {"1,2\n3\n", "line 2: the row has 1 values, but 2 are needed"},
               {"1,2\n,4\n", "line 2: column 1: the cell is empty"},
               {"1;2\n1,234;4\n", "'1,234' may mean 1.234 or 1234"},
               {"x,y\n", "holds no rows"},
               {"1,2\n,\n3,4\n", "line 2: the row has only empty cells, which may be missing"},
               {"x\ty\n\t\n3\t4\n", "line 2: the row has only empty cells"},
               {"x,y\n1,\n3,4\n", "line 2: column 2: the cell is empty"},
               {"1,2\n3,\n", "line 2: column 2: the cell is empty"},
               {"1,2\n####,4\n", "line 2: column 1: '####' is not a number"},
               {"#NV;#NV\n1;2\n", "line 1: column 1: '#NV' is not a number; write 0 or nan"},
               {"1 2\n#WERT! 4\n", "line 2: column 1: '#WERT!'"},
               {"x,y\n<NA>,7\n1,2\n", "line 2: column 1: '<NA>'"},
               {"NA,NA\n1,2\n", "line 1: column 1: 'NA'"},
               {"unknown,7\n1,2\n", "line 1: column 1: 'unknown'"},
               {"x,y\nlow,high\n1,2\n", "line 2: column 1: 'low' is not a number; if the line is"},
               {"5kg,$3\n1,2\n", "line 1: column 1: '5kg'"},
               {"\uFF11,\uFF12\n1,2\n", "line 1: column 1: "},
               {"1.250\t3\n2,5\t4\n0.75\t1\n", "line 2: column 1: '2,5' has a decimal comma"},
               {"1.250\t3\n2,5\t4\n", "line 1: column 1: '1.250' may mean 1.25 or 1250"},
               {"1,250;3\n2.5;4\n", "line 1: column 1: '1,250' may mean 1.25 or 1250"},
               {"1;2\n3;4\xA0"
                "000\n",
                "line 2: column 2: '4\\xa0000': this is not UTF-8"}};
  for (const auto& c : cases) {
    EXPECT_THAT(error_of([&] { csv_batch(c.content); }), HasSubstr(c.message));
  }
}

TEST_F(Sources, AMissingLabelIsNeverDropped) {
  for (const char* missing : {"\"\"", "#N/A", "#NV", "####", "NA"}) {
    for (const std::string& labels :
         {text("y\n{}\n2\n3\n", missing), text("1\n{}\n3\n", missing)}) {
      const TextOptions options{
          folder_.write("x.csv", "1\n2\n3\n"), {1}, folder_.write("y.csv", labels), {1}, {2}};
      EXPECT_THAT(error_of([&] { csv(options).next(); }), HasSubstr("y.csv: line 2: ")) << labels;
    }
  }
}

TEST_F(Sources, Utf16IsRefusedWithTheCure) {
  EXPECT_THAT(error_of([&] { csv_batch(scratch::packed<char16_t>({0xFEFF, '1', ',', '2'})); }),
              HasSubstr("a.csv: this is not UTF-8 text; convert the file with `iconv -f"));
}

TEST_F(Sources, AFirstRowWithAMistakeIsNoTitle) {
  for (const char* first : {"NA 1:2", "cat 1:2", "#### 1:2"}) {
    const Path path = folder_.write("a", text("A title\n{}\n1 0:1\n", first));
    EXPECT_THAT(error_of([&] { libsvm({path, {3}}).next(); }), HasSubstr("line 2: ")) << first;
  }
  const auto list = [&](const char* first) {
    return formats::load_image_list(folder_.write("a.lst", text("{}\n1\t0\tb.png\n", first)));
  };
  for (const char* first : {"NA\t0\ta.png", "x\ty\ta.png", "#REF!\t0\ta.png", "\t0\ta.png",
                            "0\t\t1\ta.png", "2.000\t0,5\ta.png"})
    EXPECT_THAT(error_of([&] { list(first); }), HasSubstr("line 1: ")) << first;
  for (const char* first : {"id\tlabel\tpath", "Photos 2024", "#0\t0\ta.png", "## Photos"})
    EXPECT_EQ(list(first).size(), 1) << first;
}

TEST_F(Sources, DataSmallerThanABatchIsPaddedInEveryPass) {
  const Iterator rows = csv({folder_.write("a.csv", "1\n2\n3\n"), {1}, "NULL", {1}, {8}});
  for (int pass = 0; pass < 2; ++pass) {
    for (const Batch& batch : rows) {
      EXPECT_THAT(batch.data[0].to_vector(), ElementsAre(1, 2, 3, 1, 2, 3, 1, 2));
    }
    EXPECT_EQ(indices_of(rows), counting(3));
  }
}

TEST_F(Sources, LibSvmGivesCsrWithAscendingColumns) {
  const Batch batch =
      *libsvm({folder_.write("a", "+1 qid:3 2:5 0:4 # x\r\n-1\n"), {3}, "NULL", {1}, {2}}).next();
  EXPECT_THAT(sparse::indices(batch.data[0]).to_vector(), ElementsAre(0, 2));
  EXPECT_THAT(batch.labels[0].to_vector(), ElementsAre(1, -1));
  EXPECT_THAT(error_of([&] { libsvm({folder_.write("b", "1 3:1\n"), {3}}).next(); }),
              HasSubstr("line 1: column 3 is outside"));
}

TEST_F(Sources, PartsLoseAndRepeatNothing) {
  const std::string records = write_records(13);
  std::string lines;
  for (int i = 0; i < 13; ++i) lines += "1\n";
  const std::string rows = folder_.write("a.csv", lines);
  const Attrs images = {{"path_imgrec", records}, {"data_shape", "(3,4,4)"}};
  const struct {
    const char* name;
    Attrs params, more;
    std::uint64_t first;
  } cases[] = {{"CSVIter", {{"data_csv", rows}, {"data_shape", "1"}}, {}, 0},
               {"LibSVMIter", {{"data_libsvm", rows}, {"data_shape", "1"}}, {}, 0},
               {"ImageRecordIter", images, {}, 10},
               {"ImageRecordIter", images, {{"shuffle", "1"}}, 10},
               {"ImageRecordIter", images, {{"path_imgidx", folder_ / "a.idx"}}, 10}};
  for (auto [name, params, more, first] : cases) {
    params.merge(more);
    params["batch_size"] = "3";
    for (const int parts : {2, 5, 13, 30}) {
      Indices all;
      params["num_parts"] = std::to_string(parts);
      for (int part = 0; part < parts; ++part) {
        params["part_index"] = std::to_string(part);
        std::ranges::copy(indices_of(make_pack(name, params)), std::back_inserter(all));
      }
      EXPECT_THAT(all, UnorderedElementsAreArray(counting(13, first))) << name << parts;
    }
  }
}

TEST_F(Sources, ASeedDecidesTheBatchesWhateverTheThreads) {
  ImageOptions options{.records = {.path_imgrec = write_records(9),
                                   .data_shape = {3, 8, 8},
                                   .shuffle = true,
                                   .inter_method = 10},
                       .augment = {.max_rotate_angle = 20,
                                   .random_resized_crop = true,
                                   .min_random_area = 0.3,
                                   .saturation = 0.4,
                                   .random_h = 20,
                                   .pca_noise = 0.1,
                                   .rand_mirror = true}};
  const auto pixels = [&, usual = thread_count()](int threads, int ahead) {
    set_thread_count(threads);
    options.batching = {.batch_size = 4, .prefetch_buffer = ahead};
    std::vector<std::vector<float>> all;
    const Iterator images = image_records(options);
    images.next();
    for (int pass = 0; pass < 2; ++pass) {
      for (const Batch& batch : images) all.push_back(batch.data[0].to_vector());
    }
    set_thread_count(usual);
    return all;
  };
  const auto first = pixels(1, 0);
  EXPECT_EQ(pixels(3, 4), first);
  options.records.seed_aug = 1;
  EXPECT_NE(pixels(1, 0), first);
}

TEST_F(Sources, ADamagedRecordIsNamedOrSkipped) {
  ImageOptions options{.records = {.path_imgrec = write_records(4), .data_shape = {1, 2, 2}}};
  std::string content = folder_.read("a.rec");
  const std::size_t second = content.size() / 4;
  content[second] = 'x';
  folder_.write("a.rec", content);
  EXPECT_THAT(error_of([&] { indices_of(image_records(options)); }),
              HasSubstr(text("a.rec: at byte {}: no record starts here", second)));
  options.records.skip_corrupt = true;
  options.batching.batch_size = 3;
  const Batch batch = *image_records(options).next();
  EXPECT_THAT(batch.indices, ElementsAre(10, 12, 13));
  EXPECT_EQ(batch.skipped.size(), 1);
}

TEST_F(Sources, FalseStartsOfOneDamagedRecordArePassedOverTogether) {
  constexpr std::uint32_t kCount = 30000;
  const auto frame = [](std::uint32_t piece, std::uint32_t length) {
    return scratch::packed({0xCED7230A, piece << 29 | length});
  };
  write_records(1);
  std::string content;
  for (std::uint32_t i = 1; i <= kCount; ++i) content += frame(1, 8 * (kCount - i));
  for (std::uint32_t i = 1; i <= kCount; ++i) content += frame(2, 0);
  const ImageOptions options{
      .records = {.path_imgrec = folder_.write("b.rec", content + folder_.read("a.rec")),
                  .data_shape = {1, 2, 2},
                  .skip_corrupt = true}};
  EXPECT_TRUE(
      scratch::is_quick([&] { EXPECT_THAT(indices_of(image_records(options)), ElementsAre(10)); }));
}

TEST_F(Sources, DetectionCropsKeepBoxesInside) {
  DetectionOptions options{.augment = {.rand_pad_prob = 0.5,
                                       .max_pad_scale = 2,
                                       .rand_crop_prob = 1,
                                       .min_crop_scales = {0.3},
                                       .max_crop_scales = {0.6}}};
  options.records = {.path_imgrec = write_records(9, {2, 5, 7, 0.4, 0.4, 0.6, 0.6}),
                     .data_shape = {3, 6, 8}};
  for (const Batch& batch : detection_records(options)) {
    const std::vector<float> label = batch.labels[0].to_vector();
    EXPECT_THAT(std::span(label).first(7), ElementsAre(3, 6, 8, 7, 2, 5, 7));
    EXPECT_THAT(std::span(label).last(4),
                Each(::testing::AllOf(::testing::Ge(0), ::testing::Le(1))));
    EXPECT_GT(label[9] - label[7], 0.08);  // At least half of the box, on twice the width.
    EXPECT_NE(label[7], 0.4F);
  }
}

TEST_F(Sources, BadParametersAreRefused) {
  const struct {
    const char *key, *value, *message;
  } cases[] = {{"and_mirror", "1", "has no parameter and_mirror; did you mean rand_mirror?"},
               {"colour", "1", "has no parameter colour"},
               {"data_shape", "(5,2,2)", "1, 3 or 4 channels"},
               {"part_index", "1", "less than num_parts"},
               {"std_g", "0", "std_g is 0"},
               {"inter_method", "7", "0 to 4, 9 or 10"},
               {"label_width", "2", "it has 1 labels"}};
  for (const auto& c : cases) {
    Attrs params = {
        {"path_imgrec", write_records(1)}, {"data_shape", "(3,2,2)"}, {"batch_size", "1"}};
    params[c.key] = c.value;
    EXPECT_THAT(error_of([&] { make_iterator("ImageRecordIter", params).next(); }),
                HasSubstr(c.message));
  }
}

Iterator five(LastBatch last_batch, const char* name = "x") {
  return arrays({.data = {{name, NDArray::from({5}, {0, 1, 2, 3, 4})}},
                 .batch_size = 2,
                 .last_batch = last_batch});
}

TEST(Arrays, PadDiscardOrRollOver) {
  EXPECT_EQ(indices_of(five(LastBatch::kPad)), counting(5));
  EXPECT_EQ(indices_of(five(LastBatch::kDiscard)), counting(4));
  const Iterator rolling = five(LastBatch::kRollOver);
  EXPECT_EQ(indices_of(rolling), counting(4));
  EXPECT_THAT(indices_of(rolling), ElementsAre(4, 0, 1, 2, 3, 4));
  float total = 0;
  const auto first_value = [](const Batch& batch) { return batch.data[0].to_vector()[0]; };
  for (const float value : five(LastBatch::kPad) | std::views::transform(first_value))
    total += value;
  EXPECT_EQ(total, 0 + 2 + 4);
}

TEST(Adapters, ResizeAndPrefetch) {
  EXPECT_THAT(indices_of(resize(five(LastBatch::kDiscard), 3)), ElementsAre(0, 1, 2, 3, 0, 1));
  const Iterator both = prefetch({five(LastBatch::kDiscard), resize(noise({2, 3}), 2)});
  EXPECT_THAT(both.provided().data,
              ElementsAre(Description{"x", {2}}, Description{"rand", {2, 3}}));
  EXPECT_EQ(both.next()->data[1].shape(), (Shape{2, 3}));
  EXPECT_EQ(indices_of(both), counting(4));
  EXPECT_THAT(error_of([] { indices_of(prefetch({five(LastBatch::kDiscard), noise({2})})); }),
              HasSubstr("the same number of samples"));
}

TEST_F(Sources, TheLoaderBatchesDatasets) {
  const Dataset images = image_record_dataset(write_records(3), folder_ / "a.idx");
  const Dataset ragged(3, [](std::int64_t i) { return Item{NDArray::ones({i + 1, 1})}; });
  const Dataset all = group({ragged, images}).select({1, 0});
  const Batch batch =
      *loader(all, {.batch_size = 2, .batchify = {pad(-1, 2), stack(), stack()}, .label_count = 1})
           .next();
  EXPECT_THAT(batch.data[0].to_vector(), ElementsAre(1, -1, 1, -1, 1, -1, -1, -1));
  EXPECT_THAT(batch.data[1].at(0).to_vector<std::uint8_t>(),
              ElementsAreArray(samples::bands(3, 12, 1).pixels));
  EXPECT_THAT(batch.labels[0].to_vector(), ElementsAre(1, 1));
  EXPECT_THAT(error_of([&] { loader(all, {.batch_size = 2}).next(); }),
              HasSubstr("cannot be in one batch"));
}

}  // namespace
}  // namespace emmex::data
