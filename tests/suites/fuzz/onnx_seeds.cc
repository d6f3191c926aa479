#include "suites/fuzz/onnx_seeds.h"

#include "base/parse.h"
#include "emmex/onnx.h"
#include "emmex/tensor.h"
#include "unit/interop/onnx/messages.h"

namespace emmex::fuzz {
namespace {

using namespace onnx::messages;

// A name tells its array: a letter for the dtype, and then `:ELEMENTS` of a vector, `=ELEMENT` of a
// scalar, or the shape of ones.
NDArray array_named(std::string_view name) {
  const DType dtype = name[0] == 'f'   ? DType::kFloat32
                      : name[0] == 'i' ? DType::kInt64
                      : name[0] == 'u' ? DType::kUint8
                                       : DType::kBool;
  if (name[1] == '=') return NDArray::full({}, parse_real(name.substr(2)), dtype);
  if (name[1] != ':') return NDArray::ones(parse_shape(name.substr(1)), dtype);
  const Shape items = parse_shape(name.substr(2));
  return NDArray::from({items.rank()}, std::vector(items.begin(), items.end())).as_type(dtype);
}

struct Case {
  /// Each of these gets a model.
  std::string_view ops;
  std::string_view inputs;
  onnx::Attributes attributes{};
  std::size_t output_count = 1;
};

std::vector<Case> cases() {
  const onnx::Attributes window = {{"kernel_shape", Shape{2, 2}},
                                   {"strides", Shape{1, 2}},
                                   {"dilations", Shape{1, 1}},
                                   {"pads", Shape{0, 1, 1, 0}}};
  const auto with = [](onnx::Attributes some, onnx::Attributes more) {
    some.merge(more);
    return some;
  };
  return {
      {"Abs Erf Log Relu Round Gelu Mish Softplus IsInf IsNaN Reciprocal Det Size NonZero Identity",
       "f2,2"},
      {"Add Div Pow Max Mean Greater PRelu MatMul CastLike SwiGLU", "f2,2 f2,2"},
      {"Mod", "i:5,-3 i:2,2", {{"fmod", 1}}},
      {"BitwiseAnd Sub Pow", "i:5,3 i=2"},
      {"And Xor", "b2 b2,1"},
      {"Where", "b2 f2 f=1"},
      {"Celu Elu LeakyRelu Selu HardSigmoid", "f3", {{"alpha", 0.5}}},
      {"Cast", "f3", {{"to", 10}}},
      {"Clip Range", "f=1 f=5 f=2"},
      {"Dropout", "f3 f=0 b=1", {}, 2},
      {"ConstantOfShape", "i:2,3"},
      {"EyeLike", "f2,3", {{"k", 1}, {"dtype", 7}}},
      {"HannWindow BlackmanWindow HammingWindow", "i=4", {{"periodic", 0}}},
      {"OneHot", "i:0,-1 i=3 f:0,1", {{"axis", 0}}},
      {"Shape", "f2,3", {{"start", 1}, {"end", -1}}},
      {"Reshape", "f2,3 i:0,-1,1", {{"allowzero", 0}}},
      {"Flatten Softmax LogSoftmax Hardmax ArgMax LpNormalization", "f2,3,2", {{"axis", 1}}},
      {"Squeeze Unsqueeze ReduceSum ReduceMax ReduceL2 ReduceLogSumExp ReduceProd ReduceMean",
       "f2,1,2 i:1"},
      {"Transpose", "f2,3", {{"perm", Shape{1, 0}}}},
      {"Split", "f2,3 i:1,2", {{"axis", 1}}, 2},
      {"Slice", "f4,3 i:3,0 i:0,9 i:0,1 i:-1,2"},
      {"Tile Expand CenterCropPad", "f1,3 i:2,3"},
      {"Pad", "f2,3 i:1,-1,0,2 f=1"},
      {"Pad", "f2,3 i:1,1,0,2", {{"mode", "reflect"}}},
      {"Concat", "f2,3 f1,3", {{"axis", 0}}},
      {"DepthToSpace SpaceToDepth", "f1,4,2,2", {{"blocksize", 2}}},
      {"Gather GatherElements", "f2,3 i2,2", {{"axis", 1}}},
      {"Compress", "f2,3 b2", {{"axis", 0}}},
      {"GatherND", "f2,3,2 i2,1", {{"batch_dims", 1}}},
      {"ScatterElements", "f2,3 i1,2 f1,2", {{"reduction", "mul"}}},
      {"ScatterND", "f2,3 i1,1 f1,3", {{"reduction", "add"}}},
      {"TensorScatter", "f2,3,2 f2,1,2 i2", {{"mode", "circular"}}},
      {"TopK", "f2,3 i:2", {{"largest", 0}}, 2},
      {"Trilu CumSum CumProd", "f2,3 i=1"},
      {"ReverseSequence", "f3,2 i:1,3", {{"time_axis", 0}, {"batch_axis", 1}}},
      {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "f2,3 i2 f3", {{"ignore_index", 0}}},
      {"BatchNormalization", "f2,2,2 f2 f2 f2 f2", {{"epsilon", 0.1}, {"training_mode", 0}}},
      {"LayerNormalization InstanceNormalization", "f2,2,2 f2 f2"},
      {"GroupNormalization", "f2,4,2 f4 f4", {{"num_groups", 2}}},
      {"RMSNormalization", "f2,2 f2", {{"axis", -1}}},
      {"LRN", "f1,3,2,2", {{"size", 3}}},
      {"MeanVarianceNormalization GlobalAveragePool GlobalMaxPool GlobalLpPool", "f1,2,2,2"},
      {"Gemm", "f2,3 f2,3 f2", {{"transB", 1}, {"alpha", 1.0}}},
      {"Einsum", "f2,3 f3,2", {{"equation", "...ij,jk->...ik"}}},
      {"QuantizeLinear", "f2,4 f2,2 u2,2", {{"axis", 1}, {"block_size", 2}}},
      {"DequantizeLinear", "u2,2 f2 u2"},
      {"DynamicQuantizeLinear", "f3", {}, 3},
      {"MatMulInteger ConvInteger", "u1,2,2 u1,2,2 u=1 u=0"},
      {"QLinearMatMul QLinearConv", "u1,2,2 f=1 u=0 u1,2,2 f=2 u=1 f=3 u=2"},
      {"RNN",
       "f2,1,2 f2,1,2 f2,1,1",
       {{"direction", "bidirectional"}, {"activations", onnx::Names{"Relu", "Tanh"}}},
       2},
      {"GRU",
       "f2,1,2 f1,3,2 f1,3,1 f1,6 i:1 f1,1,1",
       {{"linear_before_reset", 1}, {"layout", 0}},
       2},
      {"LSTM",
       "f2,1,2 f1,4,2 f1,4,1 f1,8 i:2 f1,1,1 f1,1,1 f1,3",
       {{"hidden_size", 1}, {"clip", 2.0}},
       3},
      {"Resize",
       "f2,3 f:0,0,1,1 f:2,2",
       {{"mode", "cubic"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}}},
      {"Resize",
       "f4,3   i:2,5",
       {{"mode", "linear"}, {"antialias", 1}, {"keep_aspect_ratio_policy", "not_larger"}}},
      {"Resize", "f2,3  f:2", {{"axes", Shape{1}}}},
      {"NonMaxSuppression", "f1,2,4 f1,1,2 i=2 f=0.5 f=0"},
      {"Conv", "f1,2,4,4 f2,1,2,2 f2", with(window, {{"group", 2}})},
      {"ConvTranspose", "f1,2,3,3 f2,1,2,2 f1",
       with(window, {{"output_padding", Shape{0, 1}}, {"group", 1}})},
      {"ConvTranspose", "f1,1,3 f1,1,2", {{"output_shape", Shape{4}}}},
      {"Conv ConvTranspose", "f1,1,3 f1,1,2", {{"auto_pad", "SAME_UPPER"}, {"strides", Shape{2}}}},
      {"MaxPool", "f1,2,4,4", with(window, {{"ceil_mode", 1}, {"storage_order", 1}}), 2},
      {"AveragePool", "f1,2,4,4", with(window, {{"ceil_mode", 1}, {"count_include_pad", 1}})},
      {"LpPool", "f1,2,4,4", with(window, {{"p", 3}})},
  };
}

Bytes model_of(const std::string& op, const Case& c) {
  onnx::Names inputs = words_in(c.inputs);
  Messages initializers;
  for (std::string& input : inputs) {
    if (input.empty()) continue;
    const NDArray array = array_named(input);
    input = std::string(1, static_cast<char>('a' + initializers.size()));
    initializers.push_back(tensor(input, array));
  }
  Messages attributes;
  for (const auto& [name, value] : c.attributes) attributes.push_back(attribute(name, value));
  onnx::Names outputs = {"x", "y", "z"};
  outputs.resize(c.output_count);
  return model(graph_with({node(op, inputs, outputs, attributes)}, {}, outputs, initializers));
}

std::vector<Bytes> nested_models() {
  const Messages given = {tensor("n", array_named("i=3")), tensor("c", array_named("b=1")),
                          tensor("x", array_named("f2,2"))};
  const auto around = [&](const Message& only, const Messages& functions = {}) {
    return model(graph_with({only}, {}, {"y"}, given), functions);
  };
  const Message branch = graph_with({node("Neg", {"x"}, {"r"})}, {}, {"r"});
  const Message pass = graph_with({node("Add", {"s", "s"}, {"t"}), node("Less", {"i", "n"}, {"d"})},
                                  {"i", "k", "s"}, {"d", "t", "s"});
  const Message reference = Message().string(1, "alpha").integer(20, 1).string(21, "slope");
  return {
      around(node("If", {"c"}, {"y"}, {body("then_branch", branch), body("else_branch", branch)})),
      around(node("Loop", {"n", "c", "x"}, {"z", "y"}, {body("body", pass)})),
      around(node("Scan", {"n", "x"}, {"z", "y"},
                  {body("body", graph_with({}, {"s", "e"}, {"s", "e"})),
                   attribute("num_scan_inputs", 1), attribute("scan_output_axes", Shape{1})})),
      around(node("F", {"x"}, {"y"}, {attribute("slope", 0.5)}),
             {function("F", {node("Elu", {"p"}, {"q"}, {reference})})}),
      around(node("Constant", {}, {"y"},
                  {Message()
                       .string(1, "value")
                       .integer(20, 4)
                       .message(5, Message().integer(2, 6).integer(5, 7))})),
      model(graph_with({node("Neg", {"w"}, {"y"})}, {}, {"y"},
                       {tensor_in("w", "inner/../weights.bin")}))};
}

Bytes exported_model() {
  const Symbol dense =
      compose("FullyConnected", {Symbol::variable("x")}, {{"num_hidden", "2"}}, "fc");
  return to_onnx(
      Checkpoint{compose("softmax", {dense}),
                 {{"fc_weight", NDArray::ones({2, 3})}, {"fc_bias", NDArray::ones({2})}}},
      {.shapes = {{"x", {1, 3}}}});
}

}  // namespace

Texts onnx_seeds() {
  Texts seeds = {string_of(exported_model())};
  for (const Bytes& bytes : nested_models()) seeds.push_back(string_of(bytes));
  for (const Case& c : cases()) {
    for (const std::string& op : words_in(c.ops)) seeds.push_back(string_of(model_of(op, c)));
  }
  return seeds;
}

}  // namespace emmex::fuzz
