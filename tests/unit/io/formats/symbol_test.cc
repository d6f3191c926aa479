#include "emmex/io.h"
#include "emmex/ops.h"
#include "io/formats/json.h"
#include "io/formats/variables.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using formats::Json;
using formats::VariableKind;
using scratch::error_of;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A graph of the variables x, w and b (nodes 0 to 2) and then `node`, which is its head.
std::string graph_with(std::string_view node, int version = 10901) {
  const std::string stamp =
      version > 0 ? text(R"(, "attrs": {{"mxnet_version": ["int", {}]}})", version) : "";
  std::string nodes;
  for (const char* name : {"x", "w", "b"}) {
    nodes += text(R"({{"op": "null", "name": "{}", "inputs": []}},)"
                  "\n",
                  name);
  }
  return text(R"({{"nodes": [{}{}], "heads": [[3, 0]]{}}})", nodes, node, stamp);
}

std::string dense_with(std::string_view attrs,
                       std::string_view inputs = "[0,0,0],[1,0,0],[2,0,0]") {
  return text(R"({{"op": "FullyConnected", "name": "fc", {}, "inputs": [{}]}})", attrs, inputs);
}

Symbol network() {
  const Symbol hidden =
      op::fully_connected.named("fc")(Symbol::variable("data"), {.num_hidden = 2});
  return op::softmax_output.named("out")(op::batch_norm.named("bn")(hidden));
}

Checkpoint checkpoint_of(float value) {
  Checkpoint checkpoint{network(), {{"fc_weight", NDArray::full({2, 3}, value)}}};
  for (const char* name : {"fc_bias", "bn_gamma", "bn_beta", "bn_moving_mean", "bn_moving_var"}) {
    checkpoint.arrays.emplace(name, NDArray::ones({2}));
  }
  return checkpoint;
}

TEST(SymbolJson, ReadsEveryLayout) {
  const struct {
    const char* why;
    std::string json;
  } cases[] = {
      {"0.8", graph_with(dense_with(R"("param": {"num_hidden": "4"}, "backward_source_id": -1)",
                                    "[0,0],[1,0],[2,0]"),
                         0)},
      {"0.8 with both keys",
       graph_with(dense_with(R"("param": {"num_hidden": "4"}, "attr": {"ctx_group": "a"})"), 0)},
      {"0.9", graph_with(dense_with(R"("attr": {"num_hidden": "4"})"), 903)},
      {"1.9", graph_with(dense_with(R"("attrs": {"num_hidden": "4", "no_bias": "false"})"))},
      {"2.0",
       graph_with(dense_with(R"("attrs": {"num_hidden": "4", "__profiler_scope__": ":"})"), 20000)},
      {"whole numbers with a point",
       graph_with(dense_with(R"("attrs": {"num_hidden": 4.0})", "[0.0,0.0],[1.0,0.0],[2.0,0.0]"))},
      {"edited by hand", graph_with(dense_with(R"("attrs": {"num_hidden": 4, "no_bias": false})"))},
  };
  for (const auto& c : cases) {
    const Symbol symbol = symbol_from_json(c.json);
    EXPECT_THAT(symbol.arguments(), ElementsAre("x", "w", "b")) << c.why;
    EXPECT_EQ(symbol.infer_shapes({{"x", {5, 3}}}).arguments[1], (Shape{4, 3})) << c.why;
  }
}

TEST(SymbolJson, UpgradesOldGraphs) {
  const Symbol normalized = symbol_from_json(
      graph_with(R"({"op": "BatchNorm", "name": "bn", "inputs": [[0,0],[1,0],[2,0]]})", 0));
  EXPECT_THAT(normalized.auxiliary_states(), ElementsAre("bn_moving_mean", "bn_moving_var"));
  EXPECT_EQ(normalized.internals().output("bn_moving_var").attr("__init__"), R"(["one", {}])");

  const Symbol dense = symbol_from_json(graph_with(
      dense_with(R"("attr": {"num_hidden": "4", "wd_mult": "0", "weight_lr_mult": "2"})"), 0));
  EXPECT_EQ(dense.attr("__wd_mult__"), "0");
  EXPECT_EQ(dense.internals().output("w").attr("__lr_mult__"), "2");

  const char* argmax =
      R"({"op": "argmax", "name": "a", "attr": {"axis": "-1"}, "inputs": [[0,0]]})";
  for (const auto& [version, shape] : {std::pair(904, Shape{1}), std::pair(905, Shape{5})}) {
    const Symbol symbol = symbol_from_json(graph_with(argmax, version));
    EXPECT_EQ(symbol.infer_shapes({{"x", {5, 3}}}).outputs[0], shape) << version;
  }
}

TEST(SymbolJson, WritesTheLayoutOfMXNet) {
  const std::string written = to_json(network());
  const Json json = formats::parse_json(written);
  EXPECT_EQ(dump_json(json.at("arg_nodes")), "[0, 1, 2, 4, 5, 6, 7, 9]");
  EXPECT_EQ(dump_json(json.at("node_row_ptr")), "[0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13]");
  EXPECT_EQ(dump_json(json.at("heads")), "[[10, 0, 0]]");
  EXPECT_EQ(dump_json(json.at("attrs")), R"({"mxnet_version": ["int", 10901]})");
  EXPECT_EQ(dump_json(json.at("nodes").elements()[3]),
            R"({"op": "FullyConnected", "name": "fc", "attrs": {"num_hidden": "2"}, )"
            R"("inputs": [[0, 0, 0], [1, 0, 0], [2, 0, 0]]})");
  EXPECT_EQ(to_json(symbol_from_json(written)), written);
}

TEST(SymbolJson, AnyNameComesBack) {
  const std::string name = "\"a\\b\"\n<größe>";
  EXPECT_EQ(symbol_from_json(to_json(Symbol::variable(name))).name(), name);
}

TEST(SymbolJson, ReadsWhatEditorsSave) {
  const std::string clean = to_json(network());
  std::string crlf;
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const scratch::Folder folder;
  for (const std::string& content : {crlf, "\xEF\xBB\xBF" + clean}) {
    EXPECT_EQ(to_json(load_symbol(folder.write("net.json", content))), clean);
  }
  for (const std::string& content : {utf16, utf16.substr(2), std::string("{\"\xCF\xF0\": 1}")}) {
    EXPECT_THAT(
        error_of([&] { load_symbol(folder.write("net.json", content)); }),
        HasSubstr("net.json: line 1: this is not UTF-8 text; convert the file with `iconv"));
  }
}

TEST(SymbolJson, DamageIsNamedWithItsPlace) {
  const char* attrs = R"("attrs": {"num_hidden": "4"})";
  const struct {
    std::string json;
    const char* message;
  } cases[] = {
      {"", "invalid JSON"},
      {"{\n\"nodes\": [", "line 2"},
      {R"({"layers": []})", "no MXNet graph"},
      {"3", "no MXNet graph"},
      {std::string(100000, '['), "nests deeper"},
      {R"({"nodes": [], "heads": [[0, 0]]})", "heads: it refers to node 0"},
      {graph_with(R"({"op": "relu", "name": "r"})"), "node 3: 'inputs' is missing"},
      {graph_with(R"({"op": "QConvolution", "name": "q", "inputs": []})"),
       "not support: 'QConvolution'"},
      {graph_with(dense_with(attrs, "[3,0],[1,0],[2,0]")), "node 3: it refers to node 3"},
      {graph_with(dense_with(attrs, "[0,1],[1,0],[2,0]")), "output 1 of variable 'x'"},
      {graph_with(dense_with(attrs, "[0.5,0]")), "node 3: expected an integer, but found 0.5"},
      {graph_with(dense_with(attrs, "[0,0]")), "takes 3 inputs, but the file lists 1"},
      {graph_with(dense_with(R"("attrs": {"num_hidden": "four"})")), "node 3: FullyConnected 'fc'"},
      {graph_with(R"({"op": "Concat", "name": "c", "attrs": {"num_args": "2000000000"},
                      "inputs": [[0,0]]})"),
       "num_args"},
  };
  const scratch::Folder folder;
  for (const auto& c : cases) {
    const Path path = folder.write("net.json", c.json);
    EXPECT_THAT(error_of([&] { load_symbol(path); }),
                AllOf(HasSubstr(path.string()), HasSubstr(c.message)));
  }
}

TEST(Variables, AreToldApartByTheirUse) {
  const Symbol scaled = op::broadcast_mul(Symbol::variable("pixels"), Symbol::variable("scale"));
  const Symbol loss = op::softmax_output(op::fully_connected.named("fc")(scaled, {.num_hidden = 2}),
                                         op::flatten(Symbol::variable("truth")));
  const std::vector<formats::Variable> variables = formats::variables_of(loss, {{"scale", {1}}});
  EXPECT_THAT(names_of(variables, VariableKind::kInput), ElementsAre("pixels"));
  EXPECT_THAT(names_of(variables, VariableKind::kLabel), ElementsAre("truth"));
  EXPECT_THAT(names_of(variables, VariableKind::kParameter),
              ElementsAre("scale", "fc_weight", "fc_bias"));
}

TEST(Checkpoint, IsFoundByPrefixFolderOrEitherFile) {
  const scratch::Folder folder;
  EXPECT_EQ(save_checkpoint(folder / "net", 9999, checkpoint_of(1)), folder / "net-9999.params");
  save_checkpoint(folder / "net", 10000, checkpoint_of(2));
  EXPECT_THAT(load_arrays(folder / "net-9999.params").names,
              ElementsAre("arg:fc_weight", "arg:fc_bias", "arg:bn_gamma", "arg:bn_beta",
                          "aux:bn_moving_mean", "aux:bn_moving_var"));
  for (const auto& [name, value] :
       {std::pair("net", 2), std::pair("", 2), std::pair("net-symbol.json", 2),
        std::pair("net-9999.params", 1)}) {
    EXPECT_EQ(load_checkpoint(folder / name).arrays.at("fc_weight").to_vector()[0], value) << name;
  }
}

TEST(Checkpoint, FilesOfUnrelatedNamesPairOnlyWithoutDoubt) {
  const scratch::Folder folder;
  move_file(save_checkpoint(folder / "net", 1, checkpoint_of(1)), folder / "iter_100.params");
  move_file(folder / "net-symbol.json", folder / "deploy.json");
  folder.write("config.json", "{}");
  EXPECT_EQ(load_checkpoint(folder / "deploy.json").arrays.size(), 6);
  EXPECT_EQ(load_checkpoint(folder / "iter_100.params").arrays.size(), 6);
  folder.write("iter_200.params", folder.read("iter_100.params"));
  EXPECT_THAT(error_of([&] { load_checkpoint(folder / "deploy.json"); }),
              HasSubstr("several files"));
}

TEST(Checkpoint, MismatchesAreErrors) {
  const scratch::Folder folder;
  const NDArray one = NDArray::ones({1});
  EXPECT_THAT(error_of([&] { load_checkpoint(folder / "net"); }), HasSubstr("found no model"));
  EXPECT_THAT(error_of([&] { save_checkpoint(folder / "net", 0, {network(), {{"typo", one}}}); }),
              HasSubstr("no variable 'typo'"));
  EXPECT_TRUE(file_names_in(folder.path()).empty());

  const Path params = save_checkpoint(folder / "net", 0, checkpoint_of(1));
  save_arrays(params, {{one}, {"arg:other"}});
  EXPECT_THAT(error_of([&] { load_checkpoint(params); }), HasSubstr("such as 'arg:other'"));
  save_arrays(params, {{one}});
  EXPECT_THAT(error_of([&] { load_checkpoint(params); }), HasSubstr("have no names"));
}

}  // namespace
}  // namespace emmex
