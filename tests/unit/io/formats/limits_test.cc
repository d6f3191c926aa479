// Files that ask for far more memory or time than their size suggests.

#include <zlib.h>

#include "emmex/io.h"
#include "emmex/ops/control_flow.h"
#include "io/formats/archive.h"
#include "io/formats/arrays.h"
#include "io/formats/cells.h"
#include "io/formats/json.h"
#include "io/formats/lines.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"
#include "unit/io/formats/timing.h"

namespace emmex::formats {
namespace {

using scratch::is_quick;
using testing::fails_with;

std::string repeated(std::string_view piece, std::size_t count) {
  std::string all;
  while (count-- > 0) all += piece;
  return all;
}

std::string gzipped_zeros(std::size_t count) {
  const scratch::Folder folder;
  gzFile file = gzopen((folder / "zeros").c_str(), "wb");
  gzwrite(file, Bytes(count).data(), count);
  gzclose(file);
  return folder.read("zeros");
}

TEST(Limits, GzipUnpacksToAGibibyteAndAMultipleOfItsSize) {
  const std::string stream = gzipped_zeros(1 << 22);
  const Bytes content = gunzip(bytes_of(repeated(stream, 8)));
  EXPECT_EQ(chars_of(content), std::string(1 << 25, '\0'));
  EXPECT_TRUE(fails_with("unpack it first", [&] { gunzip(bytes_of(repeated(stream, 400))); }));
  EXPECT_TRUE(is_quick(
      [] { EXPECT_EQ(gunzip(bytes_of(repeated(gzipped_zeros(1), 500'000))).size(), 500'000); }));
}

TEST(Limits, AZipIsRefusedByTheSizesThatItStates) {
  std::string zip(chars_of(write_zip({{"a.npy", Bytes(16)}})));
  constexpr std::size_t kSizeOffset = 24;
  zip.replace(zip.find("PK\1\2") + kSizeOffset, 4, scratch::packed({1U << 31}));
  EXPECT_TRUE(fails_with("member 'a.npy': the archive unpacks to more than",
                         [&] { arrays_from_bytes(bytes_of(zip)); }));
}

TEST(Limits, ASparseArrayInAnNpzHasWhatItsShapeStates) {
  const auto integers = [](std::vector<std::int64_t> items) {
    return write_npy(NDArray::from({std::ssize(items)}, items));
  };
  const auto load = [&](std::vector<std::int64_t> shape, std::vector<ZipMember> members = {}) {
    members.insert(members.end(), {{"data.npy", integers({7})},
                                   {"indices.npy", integers({1})},
                                   {"indptr.npy", integers({0, 1})},
                                   {"shape.npy", integers(shape)},
                                   {"format.npy", write_npy_text("csr")}});
    return arrays_from_bytes(write_zip(members)).arrays.at(0);
  };
  EXPECT_TRUE(testing::holds(load({1, 2}), {1, 2}, {0, 7}));
  EXPECT_TRUE(
      fails_with("can't have 2 entries in indptr", [&] { load({std::int64_t{1} << 40, 2}); }));
  EXPECT_TRUE(fails_with("more than 64 axes", [&] { load(std::vector<std::int64_t>(65, 1)); }));
  EXPECT_TRUE(
      fails_with("has it twice", [&] { load({1, 2}, {{"format", write_npy_text("csr")}}); }));
}

TEST(Limits, AnArrayThatCouldNotBeLoadedIsNotSaved) {
  for (const auto format : {ArrayFormat::kParams, ArrayFormat::kNpz, ArrayFormat::kSafetensors}) {
    const auto saved = [&](int rank) {
      return to_bytes({{NDArray::from(Shape::filled(rank, 1), {1})}, {"a"}}, format);
    };
    EXPECT_EQ(arrays_from_bytes(saved(64)).arrays.at(0).shape().rank(), 64);
    EXPECT_TRUE(fails_with("at most 64 axes", [&] { saved(65); }));
  }
}

TEST(Limits, JsonNests128Deep) {
  const auto nested = [](std::size_t depth) { return repeated("[", depth) + repeated("]", depth); };
  EXPECT_EQ(dump_json(parse_json(nested(128))), nested(128));
  EXPECT_TRUE(fails_with("deeper than 128", [&] { parse_json(nested(129)); }));
  EXPECT_TRUE(fails_with("deeper than 128", [&] {
    symbol_from_json(repeated(R"({"nodes": [{"subgraphs": [)", 10000));
  }));
}

TEST(Limits, BracketsInAJsonStringAreNoNesting) {
  const std::string brackets = repeated("[{", 200);
  EXPECT_EQ(parse_json(text(R"("\\\"{}")", brackets)).string(), R"(\")" + brackets);
  EXPECT_TRUE(
      fails_with("deeper than 128", [&] { parse_json(R"(["\\", )" + repeated("[", 128)); }));
}

TEST(Limits, AJsonObjectTakesLinearTimeAndKeepsItsMembersInOrder) {
  std::string source = "{";
  for (int i = 200'000; i > 0; --i) source += text(R"("{}": {{}}, )", i);
  source += R"("7": 1})";
  EXPECT_TRUE(is_quick([&] {
    const Json json = parse_json(source);
    EXPECT_TRUE(dump_json(json) == source);
    EXPECT_TRUE(json.at("7").is_object());
  }));
}

TEST(Limits, AJsonIntegerFitsIn64Bits) {
  EXPECT_EQ(parse_json("9223372036854775807").integer(), INT64_MAX);
  EXPECT_EQ(parse_json("-9223372036854775808").integer(), INT64_MIN);
  EXPECT_EQ(parse_json("-3.0").integer(), -3);
  for (const char* source : {"9223372036854775808", "1e300", "0.5", "true", "[1]"})
    EXPECT_TRUE(fails_with("expected an integer", [&] { parse_json(source).integer(); })) << source;
  EXPECT_TRUE(fails_with("invalid JSON: number overflow", [] { parse_json("1e999"); }));
}

TEST(Limits, SubgraphsNestTenDeep) {
  const Symbol x = Symbol::variable("x");
  const std::function<Symbol(int)> nested = [&](int depth) {
    if (depth == 0) return Symbol(x);
    return op::cond<Symbol>(
        x, [&] { return std::vector{nested(depth - 1)}; }, [&] { return std::vector{x}; })[0];
  };
  EXPECT_EQ(symbol_from_json(to_json(nested(10))).infer_shapes({{"x", {1}}}).outputs.at(0),
            Shape{1});
  EXPECT_TRUE(
      fails_with("nested more than 10 deep", [&] { symbol_from_json(to_json(nested(11))); }));
}

TEST(Limits, ACountInAGraphIsBoundedByItsFile) {
  const auto graph = [](std::string_view op, std::string_view attrs,
                        const std::string& heads = "[1, 0]") {
    return symbol_from_json(text(R"({{"nodes": [{{"op": "null", "name": "x", "inputs": []}},
        {{"op": "{}", "name": "n", "attrs": {{{}}}, "inputs": [[0, 0]]}}], "heads": [{}]}})",
                                 op, attrs, heads));
  };
  EXPECT_TRUE(is_quick([&] {
    EXPECT_EQ(graph("SliceChannel", R"("num_outputs": "60000")",
                    repeated("[1, 59999],", 30000) + "[1, 0]")
                  .output_count(),
              30001);
  }));
  EXPECT_TRUE(fails_with("outputs, the limit for a file of this size",
                         [&] { graph("SliceChannel", R"("num_outputs": "70000")"); }));
  EXPECT_TRUE(fails_with("it takes 2000 inputs, but the file lists 1", [&] {
    graph("multi_sgd_update", R"("num_weights": "1000", "lrs": "1", "wds": "1")");
  }));
}

TEST(Limits, ALineHas256MebibytesAndSixteenMillionCells) {
  const scratch::Folder folder;
  const Path path = folder.write("long", "1\n" + std::string(1 << 18, '1'));
  std::filesystem::resize_file(path, std::uintmax_t{1} << 33);
  LineReader lines(path);
  EXPECT_EQ(lines.next(), "1");
  EXPECT_TRUE(fails_with("line 2: it is longer than 268435456 bytes", [&] { lines.next(); }));
  EXPECT_TRUE(
      fails_with("more than 16777216 cells", [] { split_cells(std::string(1 << 24, ','), ','); }));
}

TEST(Limits, ACellTakesTimeInProportionToItsLength) {
  EXPECT_TRUE(is_quick([] {
    EXPECT_EQ(split_cells(repeated(" ", 500'000) + "1" + repeated("\"", 500'000), ',').at(0).size(),
              500'001);
    EXPECT_EQ(NumberStyle().number_in(repeated("\u00A0", 3'000'000) + "\u22121"), -1);
  }));
}

}  // namespace
}  // namespace emmex::formats
