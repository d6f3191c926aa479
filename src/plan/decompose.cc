// The pass that decomposes, or computes in float32, what the back end has no kernel for.

#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/math.h"
#include "ir/numerics.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

// A 64-bit index stays as it is.
ir::Value with_32_bits(ir::Value x) {
  if (is_floating(x.dtype())) return ir::widened(x);
  return size_of(x.dtype()) < 4 ? ir::cast(x, DType::kInt32) : x;
}

// A layer's bias joins the float32 sums of a widened MatMul or Conv, so that they are rounded once.
ir::Value with_bias_before_rounding(const ir::Node& node, const ir::Values& inputs) {
  if (!is_map(node.output(), ir::Opcode::kAdd) || !ir::is_16_bit_float(node.output().dtype()))
    return {};
  const ir::Node& gemm = node.inputs[0].node();
  // Between two operators, a rounding is the user's.
  if (node.origin == nullptr || gemm.origin != node.origin) return {};
  const ir::Node& rounding = inputs[0].node();
  const ir::Node& spread = inputs[1].node();
  if ((!gemm.as<ir::MatMul>() && !gemm.as<ir::Conv>()) || !rounding.as<ir::Cast>() ||
      (!spread.as<ir::Broadcast>() && !spread.as<ir::Reshape>()))
    return {};
  const ir::Value bias = spread.as<ir::Broadcast>() ? spread.inputs[0] : inputs[1];
  return ir::cast(rounding.inputs[0] + ir::widened(bias), node.output().dtype());
}

}  // namespace

GraphPointer decompose(const ir::Graph& graph, const backend::Backend& backend) {
  bool has_more = false;
  GraphPointer result =
      ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, ir::Values inputs) {
        switch (node.as<ir::Loop>() ? backend::Support::kKernel : backend.support(node)) {
          case backend::Support::kDecompose:
            has_more |= node.as<ir::Attention>() || node.as<ir::Recurrent>() || node.as<ir::Fft>();
            return ir::decomposition(node.primitive, inputs, ir::Form::kToRun);
          case backend::Support::kWiden:
            for (ir::Value& input : inputs) input = with_32_bits(input);
            return ir::Values{ir::cast(target.add(node.primitive, inputs), node.output().dtype())};
          default:
            if (const ir::Value sum = with_bias_before_rounding(node, inputs))
              return ir::Values{sum};
            return target.add_node(node.primitive, std::move(inputs));
        }
      });
  return has_more ? decompose(*result, backend) : std::move(result);
}

}  // namespace emmex::plan
