// Files that MXNet's users published, in the folder that EMMEX_CORPUS names.

#include <set>

#include "emmex/io.h"
#include "io/formats/checkpoint.h"
#include "io/formats/json.h"
#include "ops/operator.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using formats::Json;

class Corpus : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("EMMEX_CORPUS");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "EMMEX_CORPUS is not set";
    folder_ = folder;
  }

  std::vector<Path> files_with(std::string_view part) const {
    std::vector<Path> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_)) {
      if (entry.path().filename().string().find(part) != std::string::npos) paths.push_back(entry);
    }
    EXPECT_FALSE(paths.empty()) << folder_;
    return paths;
  }

  Path folder_;
};

std::set<std::string> missing_operators(const Path& path) {
  const Json graph = formats::parse_json(chars_of(read_file(path)));
  std::set<std::string> missing;
  for (const Json& node : graph.at("nodes").elements()) {
    const std::string& op = node.at("op").string();
    if (op != "null" && ops::find_operator(op) == nullptr) missing.insert(op);
    if (op == "Custom") missing.insert(node.at("attrs").at("op_type").string());
  }
  return missing;
}

TEST_F(Corpus, EachGraphLoadsOrNamesTheOperatorsThatAreMissing) {
  for (const Path& path : files_with(".json")) {
    SCOPED_TRACE(path);
    Symbol symbol;
    const std::string error = scratch::error_of([&] { symbol = load_symbol(path); });
    const std::set<std::string> missing = missing_operators(path);
    for (const std::string& op : missing) EXPECT_THAT(error, ::testing::HasSubstr(op));
    if (!missing.empty()) continue;
    EXPECT_EQ(error, "");
    EXPECT_TRUE(to_json(symbol_from_json(to_json(symbol))) == to_json(symbol));
  }
}

TEST_F(Corpus, EachParamsFileComesBack) {
  for (const Path& path : files_with("params")) {
    const ArrayList list = load_arrays(path);
    EXPECT_FALSE(list.names.empty()) << path;
    const Bytes saved = to_bytes(list);
    EXPECT_TRUE(to_bytes(arrays_from_bytes(to_bytes(list, ArrayFormat::kNpz))) == saved) << path;
  }
}

TEST_F(Corpus, SavingChangesNoByteOfAFileFromMXNet1) {
  const Path path = folder_ / "mobileface/MobileFace_Identification_V3-0000.params";
  EXPECT_TRUE(to_bytes(load_arrays(path)) == read_file(path));
}

TEST_F(Corpus, ALineFitHasTheSlopesThatItLearned) {
  const Checkpoint line = load_checkpoint(folder_ / "sagemaker-linreg/model");
  EXPECT_THAT(line.arrays.at("fc1_weight").to_vector(),
              ::testing::Pointwise(::testing::FloatNear(1e-4), {1.0F, 2.0F}));
}

TEST_F(Corpus, WeightsFitTheirGraphs) {
  const struct {
    const char* name;
    Shape input;
    Shape first_output;
  } cases[] = {
      {"mtcnn/det1", {1, 3, 12, 12}, {1, 4, 1, 1}},
      {"mtcnn/det2-symbol.json", {1, 3, 24, 24}, {1, 4}},
      {"mtcnn/det3-0001.params", {1, 3, 48, 48}, {1, 10}},
      {"mobileface/MobileFace_Identification_V1", {1, 1, 100, 100}, {1, 256}},
      {"mobileface/MobileFace_Identification_V3", {1, 3, 112, 112}, {1, 256}},
  };
  for (const auto& c : cases) {
    const Checkpoint checkpoint = load_checkpoint(folder_ / c.name);
    EXPECT_TRUE(formats::missing_parameters(checkpoint).empty()) << c.name;
    ByName<Shape> known = formats::shapes_of(checkpoint.arrays);
    known["data"] = c.input;
    EXPECT_EQ(checkpoint.symbol.infer_shapes(known).outputs[0], c.first_output) << c.name;
  }
}

}  // namespace
}  // namespace emmex
