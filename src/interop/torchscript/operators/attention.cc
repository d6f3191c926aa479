// Attention, and the whole layers that PyTorch has as one operator for inference.

#include <cmath>
#include <limits>

#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_reduction.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

constexpr double kExcluded = -std::numeric_limits<double>::infinity();

Proxy last_axes_swapped(const Proxy& x) { return swap_axes(x, x.rank() - 2, x.rank() - 1); }

// Computes in float32, since in 16 bits the scores could overflow before they are scaled.
Proxy attention_scores(const Proxy& queries, const Proxy& keys) {
  if (queries.dtype() != keys.dtype())
    fail(ErrorKind::kType, "the dtypes {} and {} must be equal", queries.dtype(), keys.dtype());
  return matmul(widened(queries), last_axes_swapped(widened(keys)));
}

// The additive form of a boolean mask.
Proxy bias_for(const Proxy& is_allowed, DType dtype) {
  const Shape ones = Shape::filled(is_allowed.rank(), 1);
  return where(is_allowed, filled(ones, 0.0, dtype), filled(ones, kExcluded, dtype));
}

// A query that may see no key gets zeros, and not NaN.
Proxy masked_softmax(const Proxy& scores, const Proxy& bias) {
  const int axis = scores.rank() - 1;
  if (!bias) return softmax(scores, axis);
  const Proxy row_bias = bias.rank() == 0 ? reshape(bias, {1}) : bias;
  const Proxy sees_a_key =
      apply(np::any, {combine(np::not_equal, row_bias, number_like(row_bias, kExcluded))},
            {Shape{row_bias.rank() - 1}, true});
  return softmax(scores + where(sees_a_key, row_bias, number_like(row_bias, 0.0)), axis) *
         cast(sees_a_key, scores.dtype());
}

Proxy scaled_dot_product(In in) {
  const Proxy query = in[0];
  if (query.rank() < 2 || in[1].rank() < 2) fail("query and key need at least 2 axes");
  const auto for_each_head = [&](int index) {
    Proxy x = in[index];
    if (!in.flag(7) || x.rank() < 3 || x.rank() != query.rank() || x.shape().is_empty()) return x;
    const int axis = x.rank() - 3;
    return proxy_of(
        call_operator("repeat_interleave", {x, query.shape()[axis] / x.shape()[axis], Int{axis}}));
  };
  const double scale =
      in.has(6) ? in.real(6) : 1 / std::sqrt(static_cast<double>(query.shape().back()));
  const Proxy scores = attention_scores(query, for_each_head(1)) * scale;
  Proxy mask = in[3];
  if (in.flag(5)) {
    if (mask) fail("is_causal takes no attn_mask");
    const Dim rows = scores.shape().dim(scores.rank() - 2);
    mask = combine(np::less_equal, positions(scores.shape().dim(scores.rank() - 1)),
                   reshape(positions(rows), {rows, 1}));
  }
  if (mask)
    mask =
        mask.dtype() == DType::kBool ? bias_for(mask, scores.dtype()) : cast(mask, scores.dtype());
  const Proxy weights = dropout(masked_softmax(scores, mask), in.real(4));
  return matmul(cast(weights, query.dtype()), for_each_head(2));
}

struct Heads {
  Int count;
  Proxy packed_weight;
  Proxy packed_bias;
  Proxy output_weight;
  Proxy output_bias;
  /// Not zero where a key is hidden; may be none.
  Proxy mask;
  /// Whether the mask is (batch, keys), rather than ending in (queries, keys).
  bool masks_padding;
};

// Takes query, key and value as (batch, steps, features); returns the result and each head's
// weights.
std::pair<Proxy, Proxy> attended(const Proxies& inputs, const Heads& heads) {
  const Shape shape = inputs[0].shape();
  if (shape.rank() != 3 || heads.count < 1 || shape[2] % heads.count != 0 ||
      heads.packed_weight.shape() != Shape{3 * shape[2], shape[2]} ||
      heads.packed_bias.shape() != Shape{3 * shape[2]})
    fail("a query of shape {} does not suit {} heads with weights {}", shape, heads.count,
         heads.packed_weight.shape());
  const Int width = shape[2];
  const bool is_self = inputs[0] == inputs[1] && inputs[0] == inputs[2];
  const Proxy packed =
      is_self ? linear(inputs[0], heads.packed_weight, heads.packed_bias) : Proxy();
  const auto projected = [&](Int i) {
    if (inputs[i].rank() != 3) fail("the key and the value need 3 axes");
    const Proxy x = is_self ? slice(packed, 2, i * width, width)
                            : linear(inputs[i], slice(heads.packed_weight, 0, i * width, width),
                                     slice(heads.packed_bias, 0, i * width, width));
    return swap_axes(
        reshape(x, {x.shape().dim(0), x.shape().dim(1), heads.count, width / heads.count}), 1, 2);
  };
  const Proxy queries = projected(0);
  Proxy scores = attention_scores(queries, projected(1)) /
                 std::sqrt(static_cast<double>(queries.shape().back()));
  if (heads.mask) {
    const Proxy bias = bias_for(apply(np::logical_not, {heads.mask}), scores.dtype());
    scores =
        scores +
        (heads.masks_padding ? reshape(bias, {shape.dim(0), 1, 1, scores.shape().dim(3)}) : bias);
  }
  const Proxy weights = cast(softmax(scores, 3), queries.dtype());
  const Proxy joined = reshape(swap_axes(matmul(weights, projected(2)), 1, 2), shape);
  return {linear(joined, heads.output_weight, heads.output_bias), weights};
}

IValue multi_head_attention(In in) {
  const auto [result, weights] = attended(
      {in[0], in[1], in[2]},
      {in.integer(4), in[5], in[6], in[7], in[8], in[9], in.has(12) && in.integer(12) == 1});
  if (!in.flag(10)) return tuple_of({result, {}});
  return tuple_of(
      {result, in.flag(11) ? reshape(mean(weights, {1}), weights.shape().without(1)) : weights});
}

Proxy encoder_layer(In in) {
  const Heads heads = {
      in.integer(2), in[3], in[4], in[5], in[6], in[18], in.has(19) && in.integer(19) == 1};
  const auto normalized = [&](const Proxy& x, int weight) {
    return proxy_of(call_operator(
        "layer_norm", {x, in.value(1), in.value(weight), in.value(weight + 1), in.value(9)}));
  };
  const auto attention = [&](const Proxy& x) { return attended({x, x, x}, heads).first; };
  const auto feed_forward = [&](const Proxy& x) {
    return linear(
        proxy_of(call_operator(in.flag(7) ? "gelu" : "relu", {linear(x, in[14], in[15])})), in[16],
        in[17]);
  };
  if (in.flag(8)) {
    const Proxy x = in[0] + attention(normalized(in[0], 10));
    return x + feed_forward(normalized(x, 12));
  }
  const Proxy x = normalized(in[0] + attention(in[0]), 10);
  return normalized(x + feed_forward(x), 12);
}

}  // namespace

void add_attention_operators(Table& table) {
  table.add(
      "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? "
      "attn_mask=None, float dropout_p=0, bool is_causal=False, float? scale=None, bool "
      "enable_gqa=False)",
      scaled_dot_product);
  table.add(
      "_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int "
      "num_head, Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? "
      "mask=None, bool need_weights=True, bool average_attn_weights=True, int? mask_type=None)",
      multi_head_attention);
  table.add(
      "_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, "
      "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, "
      "float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor "
      "norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor "
      "ffn_bias_2, Tensor? mask=None, int? mask_type=None)",
      encoder_layer);
  // Every scripted TransformerEncoder names these, and most calls never reach them.
  table.add(
      "_nested_tensor_from_mask|_nested_tensor_from_mask_left_aligned|to_padded_tensor(Any... all)",
      [](In) -> IValue {
        fail(ErrorKind::kNotImplemented,
             "nested tensors are not supported; make the TransformerEncoder with "
             "enable_nested_tensor=False");
      });
}

}  // namespace emmex::torchscript
