#include "unit/ops/odd/starts.h"

#include "emmex/custom.h"
#include "emmex/io.h"

namespace emmex::odd {
namespace {

using enum DType;
using enum Filling;

class Doubling : public CustomOperator {
 public:
  Arrays forward(const Arrays& inputs) const override {
    return invoke("elemwise_add", {inputs[0], inputs[0]});
  }
  Arrays backward(const Arrays& /*inputs*/, const Arrays& /*outputs*/,
                  const Arrays& gradients) const override {
    return forward(gradients);
  }
};

Operand real(Shape shape, Filling filling = kFractions) {
  return {std::move(shape), kFloat32, filling};
}

Trial row(std::string_view op, std::vector<Operand> inputs, Attrs attrs = {},
          std::vector<Symbol> subgraphs = {}) {
  return {&ops::operator_named(op), std::move(attrs), std::move(inputs), std::move(subgraphs)};
}

std::vector<Trial> trials_with_graphs() {
  const Symbol x = Symbol::variable("x");
  const Symbol y = Symbol::variable("y");
  const Symbol product = compose("broadcast_mul", {x, y});
  const Symbol step = Symbol::group({product, compose("broadcast_add", {x, y})});
  const Symbol test = compose("_greater_scalar", {compose("max", {x})}, {{"scalar", "0.5"}});
  const std::vector<Operand> pair = {real({3}), real({3})};
  const Attrs loop = {{"num_outputs", "2"},
                      {"num_out_data", "1"},
                      {"in_data_locs", "(0,)"},
                      {"in_state_locs", "(1,)"},
                      {"remain_locs", "()"}};
  Attrs indexed_loop = loop;
  indexed_loop["in_state_index"] = "(0,)";
  std::vector<Trial> trials = {
      row("_CachedOp", pair, {}, {product}),
      row("_CachedOpThreadSafe", pair, {}, {compose("_contrib_boolean_mask", {x, y})}),
      row("_gradient", pair, {{"wrt", "(0,1)"}}, {product}),
      row("_foreach", {real({2, 3}), real({3})}, loop, {step}),
      row("_npx_foreach", {real({2, 3}), real({3})}, indexed_loop, {step}),
      row("_while_loop", {real({3}, kBits), real({3})},
          {{"num_outputs", "2"},
           {"num_out_data", "1"},
           {"max_iterations", "3"},
           {"cond_input_locs", "(1,)"},
           {"func_input_locs", "(0,1)"},
           {"func_var_locs", "(1,)"}},
          {test, Symbol::group({product, compose("zeros_like", {y})})}),
      row("_cond", pair,
          {{"num_outputs", "1"},
           {"cond_input_locs", "(0,)"},
           {"then_input_locs", "(0,1)"},
           {"else_input_locs", "(1,)"}},
          {test, product, compose("exp", {x})}),
  };
  const Symbol dense = compose("FullyConnected", {x}, {{"num_hidden", "2"}});
  const Symbol conv = compose("Convolution", {x}, {{"num_filter", "2"}, {"kernel", "(2,2)"}});
  const Attrs quantized = {{"quantized", "True"}, {"channel_wise_quantize", "True"}};
  for (const std::string dialect : {"_sg_mkldnn_", "_sg_onednn_"}) {
    trials.push_back(
        row(dialect + "conv", {real({1, 3, 4, 4}), real({2, 3, 2, 2}), real({2})}, {}, {conv}));
    trials.push_back(row(dialect + "conv",
                         {{{1, 3, 4, 4}, kInt8, kSigned},
                          real({2, 3, 2, 2}),
                          real({2}),
                          real({1}, kZeros),
                          real({1})},
                         quantized, {conv}));
    trials.push_back(
        row(dialect + "fully_connected", {real({4, 3}), real({2, 3}), real({2})}, {}, {dense}));
    trials.push_back(
        row(dialect + "fully_connected",
            {{{4, 3}, kInt8, kSigned}, real({2, 3}), real({2}), real({1}, kZeros), real({1})},
            quantized, {dense}));
  }
  return trials;
}

}  // namespace

std::vector<Trial> starting_trials(const Path& folder) {
  register_operator<Doubling>("odd_doubling");
  write_file(folder / "image.png", bytes_of(image_file()));
  const Attrs heads = {{"heads", "2"}};
  const Attrs window = {{"w", "1"}, {"symmetric", "True"}};
  const Operand dilation = {{2}, kInt32, kOnes};
  const Operand regions = real({2, 5});
  const Operand graph = {{3, 3}, kFloat32, kBits, Storage::kCsr};
  std::vector<Trial> trials = {
      row("Custom", {real({2, 3})}, {{"op_type", "odd_doubling"}}),
      row("_cvimdecode", {{{std::ssize(image_file())}, kUint8, kImage}}),
      row("_contrib_DeformablePSROIPooling", {real({1, 8, 5, 5}), regions, real({2, 2, 2, 2})},
          {{"spatial_scale", "1"}, {"output_dim", "2"}, {"group_size", "2"}, {"pooled_size", "2"}}),
      row("_contrib_PSROIPooling", {real({1, 8, 5, 5}), regions},
          {{"spatial_scale", "1"}, {"output_dim", "2"}, {"pooled_size", "2"}}),
      row("_contrib_MultiBoxDetection", {real({2, 5, 3}), real({2, 12}), real({1, 3, 4}, kRising)}),
      row("_contrib_MultiBoxTarget", {real({1, 3, 4}), real({2, 6, 5}), real({2, 7, 3})}),
      row("_contrib_box_encode",
          {real({2, 3}), real({2, 3}), real({2, 3, 4}), real({2, 5, 4}), real({4}), real({4})}),
      row("_contrib_dgl_adjacency", {graph}),
      row("_contrib_edge_id", {graph, real({2}, kBits), real({2}, kBits)}),
      row("_contrib_getnnz", {graph}),
      row("_contrib_hawkesll", {real({2, 3}),
                                real({3}),
                                real({3}),
                                real({2, 3}),
                                real({2, 4}),
                                {{2, 4}, kInt32, kBits},
                                real({2}, kOnes),
                                real({2}, kOnes)}),
      row("_sg_onednn_selfatt_valatt", {real({1, 2, 3, 3}), real({1, 3, 12})}, heads),
      row("_linalg_potrf", {real({2, 3, 3}, kDominant)}),
      row("_npi_cholesky", {real({2, 3, 3}, kDominant)}),
      row("_contrib_RROIAlign", {real({1, 2, 5, 5}), real({2, 6})},
          {{"spatial_scale", "1"}, {"pooled_size", "(2,3)"}}),
      row("_contrib_interleaved_matmul_encdec_qk", {real({3, 1, 4}), real({5, 1, 8})}, heads),
      row("_contrib_interleaved_matmul_encdec_valatt", {real({5, 1, 8}), real({2, 3, 5})}, heads),
      row("_contrib_interleaved_matmul_selfatt_valatt", {real({3, 1, 12}), real({2, 3, 3})}, heads),
      row("_sg_mkldnn_selfatt_valatt", {real({3, 1, 12}), real({2, 3, 3})}, heads),
      row("_contrib_sldwin_atten_score", {real({1, 5, 2, 4}), real({1, 5, 2, 4}), dilation},
          window),
      row("_contrib_sldwin_atten_context", {real({1, 5, 2, 3}), real({1, 5, 2, 4}), dilation},
          window),
      row("_contrib_sldwin_atten_mask_like", {real({1, 5, 2, 3}), dilation, {{1}, kInt32, kOnes}},
          window),
      row("_contrib_quantized_pooling",
          {{{1, 2, 4, 4}, kInt8, kSigned}, real({1}, kZeros), real({1})}, {{"kernel", "(2,2)"}}),
      row("SpatialTransformer", {real({1, 2, 4, 4}), real({1, 6})},
          {{"target_shape", "(3,5)"}, {"transform_type", "affine"}, {"sampler_type", "bilinear"}}),
      row("col2im", {real({2, 8, 6})}, {{"output_size", "(3,4)"}, {"kernel", "(2,2)"}}),
      row("_cvimread", {}, {{"filename", folder / "image.png"}}),
  };
  std::ranges::move(trials_with_graphs(), std::back_inserter(trials));
  return trials;
}

}  // namespace emmex::odd
