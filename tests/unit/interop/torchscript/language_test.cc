// What tests/suites/torchscript can't ask PyTorch: errors, and how source text may be saved.

#include "emmex/autograd.h"
#include "emmex/module.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using scratch::error_of;
using testing::counting;
using testing::fails_with;
using ::testing::HasSubstr;
using testing::holds;

Module module_of(std::string_view source) {
  Module module("Test");
  module.define(source);
  return module;
}

TEST(Language, TakesAndReturnsEveryKindOfValue) {
  const Module module = module_of(R"(
      def swap(self, d: Dict[str, List[int]], t: Tuple[float, bool], s: Optional[str] = None):
          d["b"] = d["a"][::-1]
          return t[1], t[0] / 2, s, d
  )");
  const Dynamic result = module.run(
      "swap", {Dynamic::dict({{"a", Dynamic::list({1, 2})}}), Dynamic::tuple({3, true})});
  EXPECT_EQ(to_string(result), R"((True, 1.5, None, {"a": [1, 2], "b": [2, 1]}))");
  EXPECT_TRUE(fails_with("argument 'd' of swap: expected Dict[str, List[int]], but got int",
                         [&] { module.run("swap", {1, 2}); }));
}

TEST(Language, AnErrorShowsItsLineAndColumnAndACaret) {
  EXPECT_EQ(error_of([] { module_of("def f(self, x):\n    return x + torch.nothing(x)"); }),
            "line 2, column 16: the operator torch.nothing is not supported\n"
            "      return x + torch.nothing(x)\n"
            "                 ^");
}

TEST(Language, NamesTheCauseOfAnError) {
  const struct {
    std::string body;
    const char* message;
  } cases[] = {
      {"return (x", "column 10: this bracket is never closed"},
      {"return y", "column 10: 'y' is not defined"},
      {"break", "'break' is outside a loop"},
      {"return 0 < 1 < 2", "comparisons can't be chained"},
      {"return x[3]", "column 11: index 3 is out of range"},
      {"return x + x.t()", "column 12: "},
      {"return 1 // 0", "division by zero"},
      {"return self.forward(x)", "nested too deeply"},
      {"return " + std::string(5000, '(') + "x" + std::string(5000, ')'), "nested too deeply"},
      {"x[0].expand(2, 4).add_(1)", "its elements share memory"},
      {"y = x.t() + 1\n  y.reshape(12).add_(1)\n  return y", "is refused"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(error_of([&] {
                  module_of("def forward(self, x):\n  " + c.body).forward({counting({3, 4})});
                }),
                HasSubstr(c.message));
  }
}

TEST(Language, AFailedDefineAddsNothing) {
  const Module module("Test");
  EXPECT_TRUE(fails_with("line 3", [&] { module.define("def good(self):\n  pass\ndef bad(:"); }));
  EXPECT_TRUE(module.method_names().empty());
}

TEST(Language, ReadsSourceHoweverItWasSaved) {
  const std::string clean = "def forward(self):\n  if True:\n    return 'a'\n";
  for (const std::string& source :
       {"\xEF\xBB\xBF" + clean,
        std::string("def forward(self):\r\n\tif True: \r\n\r\n\t\treturn 'a'"),
        std::string("# caf\u00E9\rdef forward(self):\r if True:\r  return 'a'\r")})
    EXPECT_EQ(module_of(source).forward().as_string(), "a");
  EXPECT_TRUE(fails_with("line 4: this is not UTF-8", [&] { module_of(clean + "# caf\xE9"); }));
}

TEST(Language, AWriteReachesTheCallersArray) {
  const NDArray x = counting({2, 2});
  module_of("def forward(self, x):\n  x.t()[0] *= 10").forward({x});
  EXPECT_TRUE(holds(x, {2, 2}, {0, 1, 20, 3}));
}

TEST(Language, GradientsPassThroughLoopsAndWrites) {
  const Module module = module_of(R"(
      def forward(self, x):
          y = x * 1
          while bool(y.sum() < 20):
              y[1:] = y[1:] * x[1:]
          return y
  )");
  const NDArray x = NDArray::from({2}, {1, 3});
  x.attach_grad();
  const auto recording = autograd::record();
  module.forward({x}).tensor().backward();
  EXPECT_TRUE(holds(x.grad(), {2}, {1, 27}));
}

}  // namespace
}  // namespace emmex
