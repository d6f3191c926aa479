// Names come from files, and files from anyone.

#include "emmex/io.h"
#include "emmex/ops.h"
#include "unit/cli/program.h"

namespace emmex::cli {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Would retitle and clear a terminal, end a line or a string, and reverse the rest.
const std::string kName = "a\x1b]0;b\x07\x1b[2J\r\n\"\\\xc2\x9b\xe2\x80\xaez";

class OddNames : public Program {
 protected:
  OddNames() {
    const Symbol data = Symbol::variable(kName, {{"__shape__", "(1, 2)"}});
    const Symbol dense = op::fully_connected.named(kName)(data, {.num_hidden = 2, .no_bias = true});
    save_checkpoint(folder_ / "odd", 0, {dense, {{kName + "_weight", NDArray::ones({2, 2})}}});
    save_arrays(folder_ / "good.npy", {{NDArray::ones({1, 2})}});
    save_arrays(folder_ / "bad.npy", {{NDArray::ones({1, 3})}});
    folder_.write("labels.txt", "\x1b[2Jone\n\x07two\n");
  }
};

TEST_F(OddNames, StayTextOnATerminal) {
  for (const char* command :
       {"inspect odd", "inspect odd --dot", "inspect odd-0000.params", "bench odd --seconds 0",
        "predict odd good.npy --labels labels.txt", "predict odd bad.npy", "convert odd odd.onnx",
        "inspect odd.onnx", "convert odd odd.pt", "inspect odd.pt"}) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, std::string_view(command).ends_with("bad.npy")) << outcome.err;
    EXPECT_THAT(outcome.out + outcome.err,
                AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\x07")), Not(HasSubstr("\r")),
                      Not(HasSubstr("\xc2\x9b")), Not(HasSubstr("\xe2\x80\xae"))))
        << command;
  }
  EXPECT_THAT(run("inspect odd").out, HasSubstr(R"(a\x1b]0;b\x07\x1b[2J\x0d\x0a"\\x9b\u202ez)"));
}

TEST_F(OddNames, StayTextInTheLibrarysWarnings) {
  folder_.write("relu.json", R"({"nodes": [{"op": "null", "name": "x", "inputs": []},
      {"op": "relu", "name": "y", "attrs": {"\u001b[2J": "1"}, "inputs": [[0, 0]]}],
      "heads": [[1, 0]]})");
  EXPECT_THAT(run("inspect relu.json").err, HasSubstr(R"('\x1b[2J' has no effect)"));
}

TEST_F(OddNames, StayWholeInJson) {
  const Outcome outcome = run("inspect odd --json");
  EXPECT_EQ(outcome.json().at("inputs").elements().at(0).string(), kName);
  EXPECT_THAT(outcome.out, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace emmex::cli
