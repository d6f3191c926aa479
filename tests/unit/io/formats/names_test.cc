// A name from a model stays text: it is no path, and no part of a document's syntax.

#include "base/unicode.h"
#include "emmex/io.h"
#include "io/formats/archive.h"
#include "io/formats/arrays.h"
#include "io/formats/json.h"
#include "io/formats/profile.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex::formats {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

const std::string kOddName = std::string("\"}, \"x\": {\\\n\x1B[2J\u2028") + '\0' + "z";

TEST(Names, NoArchiveIsWrittenWithAPathThatLeavesIt) {
  for (const std::string& name :
       {std::string("../a"), std::string("a/../../b"), std::string("/etc/a"), std::string("..\\a"),
        std::string("C:\\a"), std::string("a\0b", 3)}) {
    EXPECT_NE(
        scratch::error_of([&] { to_bytes({{NDArray::ones({1})}, {name}}, ArrayFormat::kNpz); }), "")
        << name;
  }
  const ArrayList list = {{NDArray::ones({1})}, {"a/..b/c.."}};
  EXPECT_EQ(arrays_from_bytes(to_bytes(list, ArrayFormat::kNpz)).names, list.names);
}

TEST(Names, AnEntryOfAnArchiveIsNeverAPath) {
  const auto load = [](const std::string& name) {
    const std::string stand_in(name.size(), 'q');
    std::string zip(chars_of(write_zip({{stand_in, write_npy(NDArray::ones({1}))}})));
    zip.replace(zip.find(stand_in), name.size(), name)
        .replace(zip.rfind(stand_in), name.size(), name);
    return arrays_from_bytes(bytes_of(zip)).names;
  };
  for (const char* name : {"../a.npy", "a/../../b.npy", "..\\a.npy", "a/b/.."})
    EXPECT_TRUE(fails_with("within one folder", [&] { load(name); })) << name;
  // numpy.savez writes this for an array that is named as in an HDF5 file.
  EXPECT_THAT(load("/dense/kernel.npy"), ElementsAre("/dense/kernel"));
}

TEST(Names, StayTextInAGraph) {
  const Symbol loaded =
      symbol_from_json(to_json(Symbol::variable(kOddName, {{kOddName, kOddName}})));
  EXPECT_EQ(loaded.name(), kOddName);
  EXPECT_EQ(loaded.attr(kOddName), kOddName);
  EXPECT_EQ(symbol_from_json(to_json(Symbol::variable("a\xC3\"b"))).name(), "a\uFFFD\"b");
}

TEST(Names, StayTextInASafetensorsHeader) {
  const auto saved = [](const std::string& name) {
    return to_bytes({{NDArray::ones({1})}, {name}}, ArrayFormat::kSafetensors);
  };
  EXPECT_THAT(arrays_from_bytes(saved(kOddName)).names, ElementsAre(kOddName));
  EXPECT_TRUE(fails_with("'a\\xff' is not UTF-8", [&] { saved("a\xFF"); }));
}

TEST(Names, StayTextInTheProfilersOutput) {
  using Kind = profiler::Event::Kind;
  const std::string name = kOddName + "\xC3";
  for (const Kind kind : {Kind::kDuration, Kind::kCounter, Kind::kMarker}) {
    const Json trace = parse_json(trace_json(
        {{{.kind = kind, .domain = name, .name = name, .detail = name, .kernel = name}}}));
    ASSERT_EQ(trace.at("traceEvents").elements().size(), 1);
    EXPECT_EQ(trace.at("traceEvents").elements()[0].at("name").string(), printable(name));
  }
  const profiler::Summary summary = {{name, {{name, {.count = 1}}}}};
  EXPECT_EQ(parse_json(summary_json(summary, {}))
                .at("Time")
                .at(printable(name))
                .at(printable(name))
                .at("Count")
                .integer(),
            1);
  EXPECT_EQ(summary_table(summary, {}).find('\x1B'), std::string::npos);
}

}  // namespace
}  // namespace emmex::formats
