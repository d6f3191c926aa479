// Models that ask for too much work, or for files outside their folder.

#include "emmex/onnx.h"
#include "interop/onnx/import/interpreter.h"
#include "support/arrays.h"
#include "unit/interop/onnx/messages.h"
#include "unit/io/formats/scratch.h"
#include "unit/io/formats/timing.h"

namespace emmex::onnx {
namespace {

using namespace messages;
using testing::fails_with;
using testing::holds;

Message integers(std::string_view name, const Integers& items) {
  return tensor(name, NDArray::from({std::ssize(items)}, items));
}

void translate(const Bytes& bytes, const Limits& limits = {}) {
  const Model read = read_model(bytes, {});
  Proxies arrays;
  for (const Initializer& given : read.graph.initializers) arrays.push_back(Proxy::of(given.array));
  Interpreter(read, Interpreter::Mode::kEager, limits).trace(read.graph, arrays);
}

// Doubles x at each of n passes; without n, for ever.
Bytes loop_of(std::optional<std::int64_t> passes) {
  const Message pass = graph_with({node("Add", {"s", "s"}, {"t"})}, {"i", "c", "s"}, {"c", "t"});
  return model(graph_with({node("Loop", {passes ? "n" : "", "", "x"}, {"y"}, {body("body", pass)})},
                          {}, {"y"},
                          {integers("n", {passes.value_or(0)}), tensor("x", NDArray::ones({1}))}));
}

TEST(OnnxLimits, NestingIsBounded) {
  Message nested = graph_with({}, {}, {"y"});
  for (int depth = 0; depth < 33; ++depth)
    nested = graph_with({node("If", {"c"}, {"y"}, {body("then_branch", nested)})}, {}, {"y"});
  EXPECT_TRUE(fails_with("nested more than 32 deep", [&] { module_from_onnx(model(nested)); }));
  const Bytes recursive =
      model(graph_with({node("F", {"x"}, {"y"})}, {}, {"y"}, {integers("x", {1})}),
            {function("F", {node("F", {"p"}, {"q"})})});
  EXPECT_TRUE(fails_with("nested more than 64 deep", [&] { translate(recursive); }));
  const Message many_axes = tensor("y", NDArray::from(Shape::filled(65, 1), {1}));
  EXPECT_TRUE(fails_with("its shape is out of range",
                         [&] { module_from_onnx(model(graph_with({}, {}, {"y"}, {many_axes}))); }));
}

TEST(OnnxLimits, WorkIsBounded) {
  EXPECT_TRUE(holds(module_from_onnx(loop_of(10)).forward().tensor(), {1}, {1024}));
  EXPECT_TRUE(fails_with("a loop that never ends", [] { translate(loop_of({})); }));
  EXPECT_TRUE(fails_with("more than 1000000 steps", [] { translate(loop_of(500'000)); }));
  EXPECT_TRUE(
      fails_with("more than 50 primitives", [] { translate(loop_of(100), {.primitives = 50}); }));
  EXPECT_TRUE(fails_with("more than 50 items", [] { translate(loop_of(100), {.items = 50}); }));
  const Bytes search =
      model(graph_with({node("ConstantOfShape", {"s"}, {"x"}), node("NonZero", {"x"}, {"y"})}, {},
                       {"y"}, {integers("s", {1 << 20, 1 << 20})}));
  EXPECT_TRUE(fails_with("a tensor of 1099511627776 elements", [&] { translate(search); }));
}

TEST(OnnxLimits, ManyInitializersLoadInLinearTime) {
  constexpr int kCount = 100'000;
  const Message one = tensor("", NDArray::ones({1}));
  Messages initializers;
  for (int i = 0; i < kCount; ++i)
    initializers.push_back(Message(one).string(8, text("w{:06}", i)));
  const Bytes bytes = model(graph_with({}, {}, {"w000000"}, initializers));
  EXPECT_TRUE(
      scratch::is_quick([&] { EXPECT_EQ(module_from_onnx(bytes).parameters().size(), kCount); }));
}

TEST(OnnxLimits, ExternalDataLiesInTheModelsFolder) {
  const scratch::Folder outer;
  make_folders(outer / "model/inner");
  outer.write("model/inner/weights", scratch::packed({3.0F}));
  const Path secret = outer.write("secret", scratch::packed({7.0F}));
  std::filesystem::create_symlink("inner/weights", outer / "model/alias");
  std::filesystem::create_symlink(secret, outer / "model/link");
  std::filesystem::create_directory_symlink(outer.path(), outer / "model/up");
  const auto load = [&](const std::string& location) {
    write_file(outer / "model/m.onnx",
               model(graph_with({}, {}, {"w"}, {tensor_in("w", location)})));
    return load_onnx(outer / "model/m.onnx").attribute("w").tensor().item();
  };
  for (const char* location : {"inner/weights", "./inner/../inner/weights", "alias"})
    EXPECT_EQ(load(location), 3) << location;
  for (const char* location :
       {"../secret", "../absent", "inner/../../secret", "link", "up/secret", secret.c_str()})
    EXPECT_TRUE(fails_with("outside the model's folder", [&] { load(location); })) << location;
  for (const char* location : {"absent/../link", "absent/../up/secret", "..\\secret"})
    EXPECT_TRUE(fails_with("No such file", [&] { load(location); })) << location;
  EXPECT_TRUE(fails_with("zero byte", [&] { load(std::string("alias\0x", 7)); }));
}

}  // namespace
}  // namespace emmex::onnx
