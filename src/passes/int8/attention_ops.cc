// MXNet's fused attention matmuls of two activations. Quantized operands are multiplied as float32.

#include <algorithm>

#include "emmex/ops/matrix.h"
#include "emmex/ops/sequence.h"
#include "passes/families.h"
#include "passes/int8/fused_result.h"
#include "passes/subgraph.h"

namespace emmex::passes {
namespace {

struct Attention : FusedResult {
  std::int64_t heads = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

using Product = Value (*)(const Attention& p, const Values& operands);

// (batch, heads, sequence, width), from the three side by side as (batch, sequence, 3 * all).
Value part_of(const Attention& p, Value projections, int part) {
  const Shape& shape = projections.shape();
  if (shape.rank() != 3 || shape[2] % 3 != 0 || shape[2] / 3 % p.heads != 0) {
    fail("queries_keys_values is {}, but must have 3 axes, the last a multiple of 3 * {} heads",
         shape, p.heads);
  }
  const Value split =
      reshape(projections, {shape[0], shape[1], 3, p.heads, shape[2] / 3 / p.heads});
  return transpose(index_axis(split, 2, part), {0, 2, 1, 3});
}

Value scores(const Attention& p, const Values& in) {
  return matmul(part_of(p, in[0], 0), swap_last_axes(part_of(p, in[0], 1)));
}

Value weighted_values(const Attention& p, const Values& in) {
  const Value mixed = transpose(matmul(in[0], part_of(p, in[1], 2)), {0, 2, 1, 3});
  return reshape(mixed, in[1].shape().with(2, in[1].shape()[2] / 3));
}

Value interleaved(const char* op, const Attention& p, const Values& in) {
  return lower_as(ops::parse_call(ops::operator_named(op), {{"heads", std::to_string(p.heads)}},
                                  static_cast<int>(in.size())),
                  in);
}

Value interleaved_scores(const Attention& p, const Values& in) {
  return interleaved("_contrib_interleaved_matmul_selfatt_qk", p, in);
}

Value interleaved_values(const Attention& p, const Values& in) {
  return interleaved("_contrib_interleaved_matmul_selfatt_valatt", p, in);
}

Value batch_dot(const Attention& p, const Values& in) {
  return lower_as(float_call(op::batch_dot.op(), op::Dot{p.transpose_a, p.transpose_b}), in);
}

void infer_shapes(int count, Product product, const Attention& p, ops::Shapes& s) {
  range_shapes(s, count);
  ir::Graph graph;
  for (int port = 0; port < count; ++port) {
    if (!s[port].is_known()) return;
    graph.add_input({DType::kFloat32, s[port]});
  }
  s.unify(s.output(), product(p, Values(graph.inputs())).shape());
}

void infer_types(const Attention& p, ops::Types& t) {
  if (!p.quantized && !p.enabled_float_output) return ops::floating_types(t);
  const int count = p.quantized ? t.input_count() / 3 : t.input_count();
  for (int port = 0; p.quantized && port < count; ++port) check_bytes(t, port);
  t.unify(t.output(), p.dtype(DType::kInt8));
  range_types(t, count);
}

Values lower(int count, Product product, const Attention& p, ops::Inputs& in) {
  Values operands;
  for (int i = 0; i < count; ++i)
    operands.push_back(p.quantized ? quantized_input(in, i, count + (2 * i)).real() : in[i]);
  return p.outputs_of(product(p, operands), DType::kInt8);
}

void add(ops::Registry& registry, std::string_view name, const ops::Names& operands,
         const ops::Params& params, std::string_view doc, Product product) {
  const int count = static_cast<int>(operands.size());
  std::vector<ops::InputRule> inputs;
  for (const std::string& operand : operands) inputs.emplace_back(operand.c_str());
  for (const std::string& operand : operands) {
    for (const char* end : {"min_", "max_"}) {
      inputs.push_back(ops::when<Attention>([](const Attention& p) { return p.quantized; },
                                            ops::Input{end + operand}));
    }
  }
  ops::Operator& op = registry.add(
      op::Function<Attention>(name),
      {.doc = doc,
       .inputs = inputs,
       .outputs =
           [](const Attention& p) {
             return p.returns_integers() ? with_range_outputs() : ops::Outputs(1);
           },
       .params = params + result_params<Attention>(),
       .infer = [=](const Attention& p, ops::Shapes& s) { infer_shapes(count, product, p, s); },
       .types = infer_types,
       .lower = [=](const Attention& p, ops::Inputs& in) { return lower(count, product, p, in); }});
  op.input_names = operands;
  // MXNet saves the nodes that it fused beside the parameters, which say all.
  op.read_call = [&op](const Attrs& attrs, std::vector<Symbol> subgraphs) {
    return ops::Call{&op, parsed_options(op, attrs), std::move(subgraphs)};
  };
}

}  // namespace

void add_attention_ops(ops::Registry& registry) {
  const std::string all = "queries_keys_values";
  const ops::Params heads = {
      ops::required(&Attention::heads, "heads", "The number of heads.").at_least(1)};
  add(registry, "_sg_mkldnn_selfatt_qk", {all}, heads,
      "_contrib_interleaved_matmul_selfatt_qk, also of quantized data.", interleaved_scores);
  add(registry, "_sg_mkldnn_selfatt_valatt", {all, "attention"}, heads,
      "_contrib_interleaved_matmul_selfatt_valatt, also of quantized data.", interleaved_values);
  add(registry, "_sg_onednn_selfatt_qk", {all}, heads,
      "Each head's queries times its keys, also of quantized data.", scores);
  add(registry, "_sg_onednn_selfatt_valatt", {"attention", all}, heads,
      "Each head's attention times its values, also of quantized data.", weighted_values);
  add(registry, "_sg_onednn_batch_dot", {"lhs", "rhs"},
      {ops::param(&Attention::transpose_a, "transpose_a", "Transpose the left matrices first."),
       ops::param(&Attention::transpose_b, "transpose_b", "Transpose the right matrices first.")},
      "batch_dot, also of quantized data.", batch_dot);
}

}  // namespace emmex::passes
