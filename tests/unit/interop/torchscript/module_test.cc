#include "emmex/module.h"

#include <random>
#include <thread>

#include "emmex/autograd.h"
#include "emmex/ops/ordering.h"
#include "emmex/tensor.h"
#include "io/formats/archive.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using testing::counting;
using ::testing::ElementsAre;
using testing::fails_with;
using ::testing::HasSubstr;
using testing::holds;

template <class T>
std::vector<std::string> names_of(const std::vector<Named<T>>& members) {
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const Named<T>& member : members) names.push_back(member.name);
  return names;
}

// forward(x) is (x * weight + offset) * gain.
Module network() {
  const Module layer("Layer");
  layer.register_parameter("weight", NDArray::from({2}, {2, 3}));
  layer.register_buffer("offset", NDArray::from({2}, {10, 20}));
  layer.define("def forward(self, x):\n  return x * self.weight + self.offset");
  Module net("Net");
  net.register_parameter("gain", NDArray::from({1}, {0.5}));
  net.register_attribute("sizes", Dynamic::list({1, 2}));
  net.register_module("0", layer);
  net.define("def forward(self, x):\n  return getattr(self, '0')(x) * self.gain");
  return net;
}

NDArray result_of(const Module& module) { return module.forward({NDArray::ones({2})}).tensor(); }

TEST(Module, ListsItsMembers) {
  const Module net = network();
  EXPECT_THAT(names_of(net.named_parameters()), ElementsAre("gain", "0.weight"));
  EXPECT_THAT(names_of(net.named_parameters(false)), ElementsAre("gain"));
  EXPECT_THAT(names_of(net.named_buffers()), ElementsAre("0.offset"));
  EXPECT_THAT(names_of(net.named_attributes(false)), ElementsAre("training", "gain", "sizes"));
  EXPECT_THAT(names_of(net.named_modules()), ElementsAre("", "0"));
  EXPECT_THAT(names_of(net.named_children()), ElementsAre("0"));
  EXPECT_EQ(to_string(net.attribute("sizes")), "[1, 2]");
  EXPECT_TRUE(fails_with("child of itself", [&] { net.child("0").register_module("up", net); }));
  EXPECT_TRUE(fails_with("another kind", [&] { net.register_buffer("gain", counting({1})); }));
}

TEST(Module, SetsParametersAndModes) {
  const Module net = network();
  net.set_parameters({NDArray::from({1}, {2}), NDArray::zeros({2})});
  EXPECT_TRUE(holds(result_of(net), {2}, {20, 40}));
  EXPECT_TRUE(fails_with("'0.weight' is (2,)",
                         [&] { net.set_parameters({counting({1}), counting({3})}); }));
  EXPECT_TRUE(net.child("0").is_training());
  net.eval();
  EXPECT_FALSE(net.child("0").is_training());
  net.to(cpu(1));
  EXPECT_EQ(net.attribute("0.offset").tensor().context(), cpu(1));
}

TEST(Module, ACloneSharesNothing) {
  const Module net = network();
  const Module twin = net.clone();
  NDArray::zeros({2}).copy_to(net.parameters()[1]);
  EXPECT_TRUE(holds(result_of(net), {2}, {5, 10}));
  EXPECT_TRUE(holds(result_of(twin), {2}, {6, 11.5}));
}

TEST(Module, DumpsWhatIsAskedFor) {
  const Module layer = network().child("0");
  EXPECT_EQ(layer.dump({.parameter_values = true}), R"(module Layer {
  attribute training: bool = True
  parameter weight: float32(2,) = [2, 3]
  buffer offset: float32(2,) = [10, 20]
  def forward(self, x: Tensor):
    return (x * self.weight) + self.offset
}
)");
  EXPECT_EQ(layer.dump({.method_bodies = false, .attribute_values = false}), R"(module Layer {
  attribute training: bool
  parameter weight: float32(2,)
  buffer offset: float32(2,)
  def forward(self, x: Tensor)
}
)");
  EXPECT_THAT(network().dump(), HasSubstr("  0: module Layer {\n    attribute training"));
}

TEST(Module, ALoadedOneCanBeFineTuned) {
  const scratch::Folder folder;
  network().save(folder / "net.pt");
  const Module net = Module::load(folder / "net.pt");
  const std::vector<NDArray> parameters = net.parameters();
  for (const NDArray& parameter : parameters) parameter.attach_grad();
  {
    const auto recording = autograd::record();
    result_of(net).backward();
  }
  EXPECT_TRUE(holds(parameters[0].grad(), {1}, {35}));
  EXPECT_TRUE(holds(parameters[1].grad(), {2}, {0.5, 0.5}));
  (parameters[1] - parameters[1].grad()).copy_to(parameters[1]);
  EXPECT_TRUE(holds(result_of(net), {2}, {5.75, 11.25}));
}

TEST(Module, ManyThreadsCallOneModule) {
  const Module net = network();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int size = 1; size <= 4; ++size) {
    threads.emplace_back([&net, size] {
      for (int call = 0; call < 20; ++call)
        EXPECT_EQ(net.forward({NDArray::ones({size, 2})}).tensor().to_vector().back(), 11.5);
    });
  }
}

TEST(Archive, NamesStayText) {
  const std::string name = "x\") # '\n  é\\";
  const Module module("my ../net");
  module.register_parameter(name, counting({2}));
  module.define("forward", {"self", "torch"},
                Symbol::variable(name) + Symbol::variable("self") * Symbol::variable("torch"));
  const Module loaded = Module::from_bytes(module.to_bytes());
  EXPECT_THAT(names_of(loaded.named_parameters()), ElementsAre(name));
  EXPECT_TRUE(holds(loaded.forward({counting({2}, 2), counting({2}, 4)}).tensor(), {2}, {8, 16}));
}

TEST(Archive, WhatCannotBeSavedLeavesNoFile) {
  const scratch::Folder folder;
  const Module native("Native");
  native.define("forward", {},
                [](const Module&, const std::vector<Dynamic>&) { return Dynamic(1); });
  EXPECT_EQ(native.forward().as_int(), 1);
  EXPECT_TRUE(fails_with("is a C++ function", [&] { native.save(folder / "a.pt"); }));
  const Module sorter = Module::from_checkpoint({op::argsort(op::sort(Symbol::variable("x")))});
  EXPECT_TRUE(
      fails_with("no form in TorchScript: argsort, sort", [&] { sorter.save(folder / "a.pt"); }));
  const Module looping = network();
  looping.define("def all(self, x):\n  for layer in self:\n    x = layer(x)\n  return x");
  EXPECT_TRUE(holds(looping.run("all", {NDArray::ones({2})}).tensor(), {2}, {12, 23}));
  EXPECT_TRUE(fails_with("line 2, column 3: a module as a container",
                         [&] { looping.save(folder / "a.pt"); }));
  EXPECT_FALSE(is_file(folder / "a.pt"));
}

TEST(Archive, ChangedBytesGiveAnErrorOrAModule) {
  std::vector<formats::ZipMember> whole;
  formats::read_zip(network().to_bytes(), [&](std::string_view name, ByteView content) {
    whole.push_back({std::string(name), {content.begin(), content.end()}});
  });
  std::mt19937 draws(7);
  int refusals = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<formats::ZipMember> members = whole;
    const auto pickle = std::ranges::find(members, "archive/data.pkl", &formats::ZipMember::name);
    Bytes& content = (trial % 2 == 0 ? *pickle : members[draws() % members.size()]).content;
    content[draws() % content.size()] = content[draws() % content.size()];
    if (trial % 7 == 0) content.resize(draws() % content.size());
    refusals += scratch::error_of([&] {
                  const Module loaded = Module::from_bytes(formats::write_zip(members));
                  result_of(loaded).wait();
                  loaded.to_bytes();
                }).empty()
                    ? 0
                    : 1;
  }
  EXPECT_GT(refusals, 1000);
}

}  // namespace
}  // namespace emmex
