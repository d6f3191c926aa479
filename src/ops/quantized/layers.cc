// Quantized layers. Each takes the parameters of its float operator, and that one's inputs followed
// by the ranges of those that are quantized.

#include "emmex/ops/activation.h"
#include "emmex/ops/convolution.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/normalization.h"
#include "emmex/ops/numpy_layout.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/selection.h"
#include "emmex/ops/sequence.h"
#include "ir/low_precision.h"
#include "ops/families.h"
#include "ops/quantized/scales.h"

namespace emmex::ops::quantized {
namespace {

using ops::weight;

// Bounds the bias, so that half of int32's range is left for the accumulated sums.
constexpr double kMostBiasSteps = 0x1p30;

template <class P>
ops::Declaration<P> declaration_like(const ops::Registry& registry, op::Function<P> real) {
  const auto infer = [real](const P& p, Shapes& s) {
    const ops::Call call = float_call(real.op(), p);
    infer_as(call, s);
    range_shapes(s, static_cast<int>(call.inputs().size()));
  };
  return {.inputs = {"data", "min_data", "max_data"},
          .outputs = with_range_outputs,
          .params = registry.find(real.op())->params,
          .infer = infer};
}

template <class P>
void layer_types(const P& p, Types& t) {
  check_bytes(t, 0);
  t.unify(1, DType::kInt8);
  if (!p.no_bias && t[2] != DType::kInt32) t.unify(2, DType::kInt8);
  t.unify(t.output(), DType::kInt32);
  range_types(t, p.no_bias ? 2 : 3);
}

Values lower_layer(const ops::Call& layer, Inputs& in) {
  const int count = in.size() / 3;
  const Sums sums = integer_sums(layer, in[0], in[1], DType::kInt32);
  const Value step =
      quantized_input(in, 0, count).step() * quantized_input(in, 1, count + 2).step();
  if (count == 2) return in_steps_of(step, sums.value).outputs();
  // An empty range holds only zeros, and then the bias is all of the result.
  const Quantized bias = quantized_input(in, 2, count + 4);
  const Value usable_step = where(step > 0, step, bias.step());
  const Value steps = bias.real() * where(usable_step > 0, 1 / usable_step, 0);
  const Value whole = cast(round(clamp(steps, -kMostBiasSteps, kMostBiasSteps)), DType::kInt32);
  return in_steps_of(usable_step, sums.value + sums.spread(whole)).outputs();
}

template <class P>
void add_weighted_layer(ops::Registry& registry, op::Function<P> real, std::string_view name,
                        std::string_view doc) {
  ops::Declaration<P> declared = declaration_like(registry, real);
  const auto biased = [](const char* input) { return ops::unless(&P::no_bias, weight(input)); };
  declared.doc = doc;
  declared.inputs = {"data",
                     weight("weight"),
                     biased("bias"),
                     "min_data",
                     "max_data",
                     weight("min_weight"),
                     weight("max_weight"),
                     biased("min_bias"),
                     biased("max_bias")};
  declared.types = layer_types<P>;
  declared.lower = [real](const P& p, Inputs& in) {
    return lower_layer(float_call(real.op(), p), in);
  };
  registry.add(op::Function<P>(name), std::move(declared));
}

void kept_types(Types& t) {
  t.equate({0, t.output()});
  check_bytes(t, 0);
  range_types(t, 1);
}

// For an operator whose result has the range of its input.
template <class P>
void add_range_keeper(ops::Registry& registry, op::Function<P> real, std::string_view name,
                      const ops::Names& aliases, std::string_view doc,
                      std::type_identity_t<Value (*)(const P&, Value)> compute = nullptr) {
  ops::Declaration<P> declared = declaration_like(registry, real);
  declared.aliases = aliases;
  declared.doc = doc;
  declared.types = kept_types;
  declared.lower = [real, compute](const P& p, Inputs& in) {
    const Value y = compute ? compute(p, in[0]) : lower_as(float_call(real.op(), p), {in[0]});
    return Quantized{y, quantized_input(in, 0, 1).range}.outputs();
  };
  registry.add(op::Function<P>(name), std::move(declared));
}

Value rectified(const op::Activation& p, Value x) {
  if (p.act_type != op::ActType::kRelu) fail("only act_type 'relu' can be quantized");
  return x.dtype() == DType::kUint8 ? x : where(x < 0, 0, x);
}

Value pooled(const op::Pooling& p, Value x) {
  const ops::Call call = float_call(op::pooling.op(), p);
  if (p.pool_type == op::PoolType::kMax) return lower_as(call, {x});
  if (p.pool_type != op::PoolType::kAvg) fail("only pool_type 'max' and 'avg' can be quantized");
  return saturated(lower_as(call, {cast(x, DType::kFloat32)}), x.dtype());
}

Values lower_batch_norm(const op::BatchNorm& p, Inputs& in) {
  if (p.output_mean_var) fail("output_mean_var can't be quantized");
  const Value y = lower_as(float_call(op::batch_norm.op(), p),
                           {quantized_input(in, 0, 5).real(), in[1], in[2], in[3], in[4]});
  return quantized(y, DType::kInt8, Calibrated{p.min_calib_range, p.max_calib_range}.range_of(y))
      .outputs();
}

void add_batch_norm(ops::Registry& registry) {
  auto declared = declaration_like(registry, op::batch_norm);
  declared.doc = "BatchNorm by the moving statistics, from 8 bits to int8.";
  declared.inputs = {"data",
                     weight("gamma"),
                     weight("beta"),
                     ops::state("moving_mean"),
                     ops::state("moving_var"),
                     "min_data",
                     "max_data"};
  declared.types = [](Types& t) {
    check_bytes(t, 0);
    t.unify(t.output(), DType::kInt8);
    range_types(t, 1);
  };
  declared.lower = lower_batch_norm;
  registry.add(op::Function<op::BatchNorm>("_contrib_quantized_batch_norm"), std::move(declared));
}

void add_embedding(ops::Registry& registry) {
  auto declared = declaration_like(registry, op::embedding);
  declared.doc = "Looks rows up in a table of int8.";
  declared.inputs = {"data", weight("weight"), weight("min_weight"), weight("max_weight")};
  declared.types = [](Types& t) {
    for (const int port : {1, t.output()}) t.unify(port, DType::kInt8);
    range_types(t, 2);
  };
  declared.lower = [](const op::Embedding& p, Inputs& in) {
    op::Embedding of_bytes = p;
    of_bytes.dtype = DType::kInt8;
    const Value rows = lower_as(float_call(op::embedding.op(), of_bytes), {in[0], in[1]});
    return Quantized{rows, quantized_input(in, 1, 2).range}.outputs();
  };
  registry.add(op::Function<op::Embedding>("_contrib_quantized_embedding"), std::move(declared));
}

// Only its input is quantized; the cells compute in float32.
Values lower_rnn(const op::RNN& p, Inputs& in) {
  if (p.mode != op::RnnMode::kLstm || p.use_sequence_length)
    fail("only mode 'lstm', without use_sequence_length, can be quantized");
  const Value data = (cast(in[0], DType::kFloat32) - flat(in[5])) / flat(in[4]);
  ops::Environment inference(in.graph(), false, false);
  return ops::lower(float_call(op::rnn.op(), p), "RNN", inference, {data, in[1], in[2], in[3]})
      .outputs;
}

void infer_rnn(const op::RNN& p, Shapes& s) {
  infer_as(float_call(op::rnn.op(), p), s);
  for (const int port : {4, 5}) s.unify(port, {1});
  for (int port = s.output(1); port < s.port_count(); ++port) s.equate(port, port - s.output() + 1);
}

void add_rnn(ops::Registry& registry) {
  registry.add(
      op::Function<op::RNN>("_contrib_quantized_rnn"),
      {.doc = "An LSTM over the uint8 that _contrib_quantize_asym returns.",
       .inputs = {"data", weight("parameters"), "state", "state_cell", "data_scale", "data_shift"},
       .outputs = [](const op::RNN& p) { return float_call(op::rnn.op(), p).outputs(); },
       .params = registry.find(op::rnn.op())->params,
       .infer = infer_rnn,
       .types =
           [](Types& t) {
             t.unify(0, DType::kUint8);
             t.unify(t.output(), DType::kFloat32);
             range_types(t, 1);
           },
       .lower = lower_rnn});
}

}  // namespace

void add_layer_ops(ops::Registry& registry) {
  add_weighted_layer(registry, op::convolution, "_contrib_quantized_conv",
                     "Convolution of 8-bit data with int8 weights, to int32.");
  add_weighted_layer(registry, op::fully_connected, "_contrib_quantized_fully_connected",
                     "FullyConnected of 8-bit data with int8 weights, to int32.");
  add_range_keeper(registry, op::activation, "_contrib_quantized_act", {},
                   "ReLU of quantized data.", rectified);
  add_range_keeper(registry, op::pooling, "_contrib_quantized_pooling", {},
                   "The maximum or the average of each window of quantized data.", pooled);
  add_range_keeper(registry, op::flatten, "_contrib_quantized_flatten", {},
                   "Flatten of quantized data.");
  add_range_keeper(registry, op::reshape, "_contrib_quantized_reshape", {"quantized_reshape"},
                   "Reshape of quantized data.");
  add_range_keeper(registry, op::transpose, "_contrib_quantized_transpose", {"quantized_transpose"},
                   "Transposes quantized data.");
  add_range_keeper(registry, op::np::coded_reshape, "_npx_quantized_reshape", {},
                   "Reshapes quantized data as _npx_reshape does.");
  add_range_keeper(registry, op::np::transpose, "_npx_quantized_transpose", {},
                   "Transposes quantized data as NumPy does.");
  add_batch_norm(registry);
  add_embedding(registry);
  add_rnn(registry);
}

}  // namespace emmex::ops::quantized
