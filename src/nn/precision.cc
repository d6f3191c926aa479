#include "nn/precision.h"

#include <algorithm>
#include <limits>

#include "base/element.h"
#include "ir/numerics.h"

namespace emmex::nn {
namespace {

using ir::is_16_bit_float;
using ir::Opcode;

// Whether its result may need rounding, unlike that of a step that moves or chooses elements.
bool is_arithmetic(const ir::Node& node) {
  if (const auto* map = node.as<ir::Map>())
    return is_transcendental(map->op) || (map->op >= Opcode::kAdd && map->op <= Opcode::kDivide);
  if (const auto* reduce = node.as<ir::Reduce>()) return reduce->op < ir::Reduction::kMax;
  if (const auto* pool = node.as<ir::Pool>()) return pool->op == ir::Reduction::kSum;
  if (const auto* unpool = node.as<ir::Unpool>()) return unpool->op == ir::Reduction::kSum;
  return node.as<ir::WindowNorm>() || node.as<ir::Scan>() || node.as<ir::ScatterAdd>() ||
         node.as<ir::Softmax>() || node.as<ir::Normalize>();
}

bool rounds(const ir::Node& node) {
  const DType dtype = node.output().dtype();
  if (!is_16_bit_float(dtype)) return false;
  if (const auto* constant = node.as<ir::Constant>())
    return rounded_to(dtype, constant->value) != constant->value;
  return is_arithmetic(node) || node.as<ir::Cast>() || node.as<ir::Iota>();
}

}  // namespace

DType promoted(DType a, DType b) {
  if (a == b || b == DType::kBool) return a;
  if (a == DType::kBool) return b;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  const DType wider = size_of(a) > size_of(b) ? a : b;
  if (is_floating(a)) return size_of(a) != size_of(b) ? wider : DType::kFloat32;
  const bool signs_differ = (lowest_of(a) < 0) != (lowest_of(b) < 0);
  if (!signs_differ || (size_of(a) != size_of(b) && lowest_of(wider) < 0)) return wider;
  if (size_of(wider) == 1) return DType::kInt16;
  return size_of(wider) == 2 ? DType::kInt32 : DType::kInt64;
}

bool rounds_early(const ir::Graph& graph, std::size_t exact_inputs) {
  ir::ValueMap<bool> is_rounded(graph);
  for (std::size_t i = exact_inputs; i < graph.inputs().size(); ++i)
    is_rounded[graph.inputs()[i]] = is_16_bit_float(graph.inputs()[i].dtype());
  bool found = false;
  for (const ir::Node* node : live_nodes(graph)) {
    const bool is_product = node->as<ir::MatMul>() || node->as<ir::Conv>();
    if (is_product && is_16_bit_float(node->output().dtype())) return false;
    const bool reads_rounded =
        std::ranges::any_of(node->inputs, [&](ir::Value x) { return is_rounded[x]; });
    found = found || (reads_rounded && is_arithmetic(*node));
    for (const ir::Value output : node->outputs())
      is_rounded[output] = is_floating(output.dtype()) && (reads_rounded || rounds(*node));
  }
  return found;
}

std::int64_t position_capacity(DType dtype) {
  // A float holds every whole number up to 2 to the power of its precision.
  if (dtype == DType::kBfloat16) return (1 << 8) + 1;
  if (dtype == DType::kFloat16) return (1 << 11) + 1;
  if (dtype == DType::kFloat32) return (1 << 24) + 1;
  if (size_of(dtype) == 8) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(highest_of(dtype)) + 1;
}

DType dtype_for_positions(DType dtype, const Dim& size) {
  for (const DType candidate : {dtype, DType::kFloat32}) {
    if (size <= position_capacity(candidate)) return candidate;
  }
  return DType::kFloat64;
}

}  // namespace emmex::nn
