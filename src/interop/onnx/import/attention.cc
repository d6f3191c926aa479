// Attention. It is written as matmuls and a softmax, which a pass then fuses like any others.

#include <cmath>

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

enum Operand { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// As (batch, heads, steps, width).
Value by_heads(NodeCall& s, Operand input) {
  const char* const name = input == kQuery ? "q_num_heads" : "kv_num_heads";
  if (s[kQuery].rank() != 3) {
    s.pass_over(name);
    return s.with_rank(input, 4);
  }
  const Value x = s.with_rank(input, 3);
  const std::int64_t heads = s.integer(name);
  if (heads < 1 || x.dim(2) % heads != 0)
    fail("{} heads don't divide the features of {}", heads, x.shape());
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value with_past(NodeCall& s, Operand input, Operand past) {
  return s.optional(past) ? ir::concatenate({s.with_rank(past, 4), by_heads(s, input)}, 2)
                          : by_heads(s, input);
}

// What is added to the scores, or no value. It has four axes.
Value bias_of(NodeCall& s, const ir::Type& scores) {
  Value bias;
  const auto add = [&](Value term) { bias = bias ? bias + term : term; };
  const auto allow = [&](Value is_allowed) {
    add(where(is_allowed, 0, s.scalar(kHidden, scores.dtype)));
  };
  const Dim keys = scores.shape.dim(3);
  if (Value mask = s.optional(kMask)) {
    if (mask.rank() < 1 || mask.rank() > 4)
      fail("the mask is {}, but must have 1 to 4 axes", mask.shape());
    mask = reshape(mask, Shape::filled(4 - mask.rank(), 1).followed_by(mask.shape()));
    const bool is_bool = mask.dtype() == DType::kBool;
    mask = pad(mask, {0, 0, 0, 0}, {0, 0, 0, keys - mask.dim(3)}, is_bool ? 0 : kHidden);
    is_bool ? allow(mask) : add(cast(mask, scores.dtype));
  }
  const Value key = positions(s.graph(), scores.shape, 3, DType::kInt64);
  Value query = positions(s.graph(), scores.shape, 2, DType::kInt64);
  if (s.optional(kPastKey)) query = query + s[kPastKey].dim(2);
  if (s.optional(kKeyCounts)) {
    if (s.optional(kPastKey)) fail("it takes either past keys or nonpad_kv_seqlen");
    const Value counts = along_axis(cast(s[kKeyCounts], DType::kInt64), 0, 4);
    query = query + counts - scores.shape.dim(2);
    allow(key < counts);
  }
  if (s.flag("is_causal")) allow(key <= query);
  const std::int64_t left = s.integer("left_window_size", -1);
  const std::int64_t right = s.integer("right_window_size", -1);
  if (std::min(left, right) < -1) fail("a window's size must be -1 or more");
  if (left >= 0) allow(query - key <= static_cast<double>(left));
  if (right >= 0) allow(key - query <= static_cast<double>(right));
  return bias;
}

Values attention(NodeCall& s) {
  const Value query = widened(by_heads(s, kQuery));
  if (static_cast<bool>(s.optional(kPastKey)) != static_cast<bool>(s.optional(kPastValue)))
    fail("it needs both past keys and past values, or neither");
  const Value key = with_past(s, kKey, kPastKey);
  const Value value = with_past(s, kValue, kPastValue);
  const auto for_each_head = [&](Value x) {
    if (x.dim(1) == 0 || query.dim(1) % x.dim(1) != 0)
      fail("{} heads of keys and values don't divide {} of queries", x.dim(1), query.dim(1));
    return repeat(cast(x, query.dtype()), 1, query.dim(1) / x.dim(1));
  };
  const double scale =
      s.has("scale") ? s.real("scale") : 1 / std::sqrt(static_cast<double>(query.shape()[3]));
  const double cap = s.real("softcap", 0);
  // The scores after each step, one of which is the last output.
  Values scores = {matmul(query, swap_last_axes(for_each_head(key))) * scale};
  scores.push_back(cap > 0 ? tanh(scores[0] / cap) * cap : scores[0]);
  const Value bias = bias_of(s, scores[0].type());
  scores.push_back(bias ? scores[1] + broadcast_to(bias, scores[1].shape()) : scores[1]);
  // A query that may see no key gets zeros. A causal mask alone leaves each the first key.
  Value sees_a_key;
  if (s.optional(kMask) || s.optional(kKeyCounts) || s.has("left_window_size"))
    sees_a_key = bias ? sum(cast(not_equal(bias, kHidden), DType::kFloat32), {3}) > 0 : Value();
  const DType precision = dtype_of_code(s.integer("softmax_precision", 1)) == DType::kFloat64
                              ? DType::kFloat64
                              : query.dtype();
  const Value weights =
      cast(softmax(cast(sees_a_key ? where(sees_a_key, scores[2], 0) : scores[2], precision), 3),
           query.dtype());
  scores.push_back(sees_a_key ? where(sees_a_key, weights, 0) : weights);
  Value y = matmul(scores[3], for_each_head(value));
  if (s[kQuery].rank() == 3)
    y = reshape(transpose(y, {0, 2, 1, 3}), {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
  const std::int64_t shown = s.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode is {}, but must be from 0 to 3", shown);
  return {cast(y, s[kQuery].dtype()), key, value, cast(scores[shown], s[kQuery].dtype())};
}

}  // namespace

void add_attention(Lowerings& table) { table.insert({{"Attention", attention}}); }

}  // namespace emmex::onnx
