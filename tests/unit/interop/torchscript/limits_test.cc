// Source and archives that are made to cost much, or to smuggle code through a name.

#include "emmex/module.h"
#include "emmex/tensor.h"
#include "interop/torchscript/syntax/tree.h"
#include "io/formats/archive.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"
#include "unit/io/formats/timing.h"

namespace emmex {
namespace {

using scratch::is_quick;
using testing::counting;
using testing::fails_with;
using ::testing::HasSubstr;
using testing::holds;

std::string repeated(std::string_view piece, std::size_t count) {
  std::string all;
  while (count-- > 0) all += piece;
  return all;
}

std::string numbered(std::string_view before, std::string_view after, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text("{}{}{}", before, i, after);
  return all;
}

Module module_with(std::string_view source) {
  Module module("Test");
  module.define(source);
  return module;
}

TEST(ScriptLimits, NestingIsRefusedBeforeTheStackRunsOut) {
  constexpr std::size_t kDepth = 20000;
  std::string indented;
  for (std::size_t depth = 2; depth < 1000; ++depth)
    indented += "while x:\n" + std::string(depth + 1, ' ');
  for (const std::string& body :
       {repeated("[", kDepth) + repeated("]", kDepth), repeated("-", kDepth) + "x",
        "x" + repeated(".t()", kDepth), "x" + repeated(" + x", kDepth),
        "x" + repeated(" if x else x", kDepth),
        "y: " + repeated("List[", kDepth) + "int" + repeated("]", kDepth) + " = x",
        "if x: pass" + repeated("\n  elif x: pass", kDepth), indented + "pass"}) {
    EXPECT_TRUE(fails_with("nested too deeply", [&] { module_with("def f(self, x):\n  " + body); }))
        << body.substr(0, 20);
  }
}

TEST(ScriptLimits, SourceTakesTimeInProportionToItsLength) {
  const std::string slices = repeated("x[::", 60) + "1" + repeated("]", 60);
  EXPECT_TRUE(is_quick(
      [&] { EXPECT_THAT(module_with("def f(self, x):\n  " + slices).dump(), HasSubstr(slices)); }));
  const std::string source = text("def f(self{}):\n{}", numbered(", a", "", 40000),
                                  repeated("  [i for i in a0]\n", 10000));
  EXPECT_TRUE(is_quick([&] { EXPECT_EQ(module_with(source).arguments("f").size(), 40000); }));
}

TEST(ScriptLimits, AComprehensionHidesAVariableOnlyWithinItself) {
  EXPECT_EQ(
      to_string(
          module_with(
              "def forward(self):\n  i = 5\n  return [[i for i in [i + 1]] + [i] for i in [1]], i")
              .forward()),
      "([[2, 1]], 5)");
  EXPECT_TRUE(fails_with("'j' is not defined",
                         [] { module_with("def f(self):\n  return [j for j in [1]], j"); }));
}

std::string pickled(std::string_view letters) {
  return "X" + scratch::packed({static_cast<std::uint32_t>(letters.size())}) + std::string(letters);
}

struct Archive {
  /// What the root's member `a` is, and its declared type.
  std::string value = "N";
  std::string type = "Any";
  std::string classes{};
  std::string body = "return self.a";
  std::string constants = ")";
  std::string code_path = "__torch__";
};

Module loaded(const Archive& archive) {
  const auto entry = [](const std::string& name, const std::string& content) {
    return formats::ZipMember{"m/" + name, {bytes_of(content).begin(), bytes_of(content).end()}};
  };
  return Module::from_bytes(formats::write_zip(
      {entry("version", "10"), entry("constants.pkl", archive.constants + "."),
       entry("data/0", "\1\2\3\4\5\6"),
       entry("data.pkl",
             text("c{}\nNet\n)\x81}}{}{}sb.", archive.code_path, pickled("a"), archive.value)),
       entry(text("code/{}.py", archive.code_path),
             text("{}class Net(Module):\n  a : {}\n  def forward(self):\n    {}\n", archive.classes,
                  archive.type, archive.body))}));
}

// A view of the six bytes.
std::string view(const Shape& shape, const Shape& strides, char offset = 1) {
  const auto tuple = [](const Shape& items) {
    std::string all = "(";
    for (const std::int64_t item : items)
      all += "J" + scratch::packed({static_cast<std::int32_t>(item)});
    return all + "t";
  };
  return "ctorch._utils\n_rebuild_tensor_v2\n((Nctorch\nByteStorage\n" + pickled("0") + "tQK" +
         offset + tuple(shape) + tuple(strides) + "tR";
}

TEST(ArchiveLimits, ViewsMayRepeatAndReorderElements) {
  EXPECT_TRUE(holds(loaded({view({3, 2, 1, 3}, {0, 1, 9, 0})}).attribute("a").tensor(),
                    {3, 2, 1, 3}, {2, 2, 2, 3, 3, 3, 2, 2, 2, 3, 3, 3, 2, 2, 2, 3, 3, 3}));
  EXPECT_TRUE(holds(loaded({view({2, 2}, {1, 3})}).attribute("a").tensor(), {2, 2}, {2, 5, 3, 6}));
}

TEST(ArchiveLimits, OnlyAViewThatOverlapsNoneCanBeWrittenTo) {
  const std::string views = "(" + view({1}, {1}, 0) + view({1}, {1}, 2) + view({1}, {1}, 4) +
                            view({2}, {1}, 1) + view({1}, {1}, 3) + view({2}, {1}, 4) +
                            view({1}, {1}, 1) + "t";
  for (int i = 0; i < 7; ++i) {
    const Module module = loaded({.value = views, .body = text("self.a[{}].add_(1)", i)});
    EXPECT_EQ(
        scratch::error_of([&] { module.forward(); }).find("shares memory") == std::string::npos,
        i == 0 || i == 4)
        << i;
  }
}

TEST(ArchiveLimits, ManyViewsLoadInLinearTime) {
  std::string views = "](";
  for (int dimension = 1; dimension <= 20000; ++dimension) views += view({0, dimension}, {0, 0});
  EXPECT_TRUE(
      is_quick([&] { EXPECT_EQ(loaded({views + "e"}).attribute("a").items().size(), 20000); }));
}

TEST(ArchiveLimits, WhatWouldCostTooMuchIsRefused) {
  const std::string long_string = pickled(std::string(1 << 18, 's'));
  const std::string long_class =
      "class Part(Module):\n  def forward(self):\n" + repeated("    pass\n", 6000);
  const struct {
    const char* why;
    Archive archive;
    const char* message;
  } cases[] = {
      {"deep", {"N" + repeated("\x85", 200'000)}, "nested too deeply"},
      {"doubling", {"]" + repeated("q\1h\1\x86", 60)}, "hold each other too many times"},
      {"a string recalled",
       {"(" + long_string + "q\1" + repeated("h\1", 50000) + "t"},
       "repeats its strings"},
      {"a string in doubling tuples",
       {long_string + "\x85" + repeated("q\1h\1\x86", 20)},
       "repeats its strings"},
      {"objects of a large class",
       {"(c__torch__\nBig\nq\1" + repeated("h\1)\x81", 20000) + "t", "Any",
        "class Big:\n" + numbered("  f", " : int\n", 20000)},
       "repeats its strings or classes"},
      {"many modules with long code",
       {"c__torch__\nAll\n)\x81}(" +
            [] {
              std::string members;
              for (int i = 0; i < 6000; ++i)
                members += pickled(text("f{}", i)) + "c__torch__\nPart\n)\x81";
              return members;
            }() +
            "ub",
        "Any", long_class + "class All(Module):\n" + numbered("  f", " : Any\n", 6000),
        "for m in self.a: m()"},
       "counted for each module"},
      {"one byte many times", {view({1 << 20, 1 << 20}, {0, 0})}, "far larger than the archive"},
      {"axes", {view(Shape::filled(65, 1), Shape::filled(65, 1))}, "more than 64 axes"},

      {"a union of itself",
       {"N" + repeated("\x85", 100), "__torch__.T",
        "class T(NamedTuple):\n  t : Union[__torch__.T, __torch__.T]\n"},
       "expected __torch__.T"},
  };
  for (const auto& c : cases)
    EXPECT_TRUE(is_quick([&] {
      EXPECT_TRUE(fails_with(c.message, [&] { loaded(c.archive); })) << c.why;
    })) << c.why;
}

TEST(ArchiveLimits, NothingKeepsItselfAlive) {
  const Archive archives[] = {
      // A list that holds itself and an object, and that nothing else holds.
      {.classes = "class P:\n  pass\n",
       .constants = "]q\1h\1ac__torch__\nP\n)\x81"
                    "aNq\1K\1\x85"},
      {.classes = "class E(Enum):\n  A = 1\n", .constants = "c__torch__\nE\nK\1R\x85"},
      {.classes = "class P:\n  pass\n", .constants = "c__torch__\nP\n)\x81\x85"},
  };
  for (const Archive& archive : archives) {
    const std::weak_ptr<const torchscript::Class> code = loaded(archive).object()->declared;
    EXPECT_TRUE(code.expired()) << archive.classes;
  }
}

TEST(ArchiveLimits, AConstantMayBeAnObject) {
  const Module module = loaded({.classes = "class P:\n  def twice(self):\n    return self.n * 2\n",
                                .body = "p = CONSTANTS.c0; return p.twice()",
                                .constants = "c__torch__\nP\n)\x81}" + pickled("n") + "K\4sb\x85"});
  EXPECT_EQ(module.forward().as_int(), 8);
  EXPECT_EQ(Module::from_bytes(module.to_bytes()).forward().as_int(), 8);
}

TEST(ScriptNames, StayTextInSavedCode) {
  for (const char* name :
       {"a\n  def evil(self):\n    pass", "\"]\nimport os #", "\\", "def", "self", "None",
        "__parameters__", "__annotations__", "__forward_hooks__", "\x1B[2J\xFF"}) {
    SCOPED_TRACE(name);
    const std::string input = std::string(name) + ", y";
    const Module module(name);
    module.register_parameter(name, counting({2}));
    module.define(
        "forward", {input},
        compose("elemwise_add", {Symbol::variable(name), Symbol::variable(input)}, {}, name));
    EXPECT_EQ(module.dump().find('\x1B'), std::string::npos);
    const Module again = Module::from_bytes(module.to_bytes());
    EXPECT_THAT(again.method_names(), ::testing::ElementsAre("forward"));
    EXPECT_EQ(again.named_parameters().at(0).name, name);
    EXPECT_TRUE(holds(again.forward({counting({2}, 5)}).tensor(), {2}, {5, 7}));
  }
}

TEST(ScriptNames, OnlyIdentifiersNameClassesAndTheirMembers) {
  EXPECT_TRUE(fails_with("is not supported", [] { loaded({.code_path = "a); evil("}); }));
  EXPECT_TRUE(
      fails_with("needs a name", [] { loaded({.classes = "class E(Enum):\n  a + b = 1\n"}); }));
}

}  // namespace
}  // namespace emmex
