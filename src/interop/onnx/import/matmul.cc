// Matmul, and other linear algebra.

#include <algorithm>

#include "emmex/ops/linalg.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/numpy_products.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

Value gemm(NodeCall& s) {
  const Value a = s.flag("transA") ? swap_last_axes(s.with_rank(0, 2)) : s.with_rank(0, 2);
  const Value b = s.with_rank(1, 2);
  const Value c = s.optional(2);
  const double alpha = s.real("alpha", 1);
  const double beta = s.real("beta", 1);
  const bool is_transposed = s.flag("transB");
  const std::int64_t width = b.shape()[is_transposed ? 0 : 1];
  if (is_transposed && alpha == 1 && beta == 1 && c && c.shape() == Shape{width} && width > 0)
    return s.apply(op::fully_connected, {a, b, c}, {.num_hidden = width});
  const auto scaled = [](Value x, double factor) { return factor == 1 ? x : as_real(x) * factor; };
  // A 16-bit product could overflow before it is scaled.
  const auto factor = [&](Value x) { return alpha == 1 ? x : widened(x); };
  Value y = scaled(matmul(factor(a), factor(is_transposed ? swap_last_axes(b) : b)), alpha);
  if (c && beta != 0) {
    const Value addend = broadcast_to(scaled(c, beta), y.shape());
    y = y.dtype() == addend.dtype() ? y + addend : as_real(y) + as_real(addend);
  }
  return cast(y, a.dtype());
}

Value einsum(NodeCall& s) {
  std::string equation = s.word("equation");
  std::erase(equation, ' ');
  return s.apply(op::np::einsum, s.inputs(), {.subscripts = equation});
}

Value determinant(NodeCall& s) {
  const Value x = s[0];
  const Shape batch = x.shape().axes(0, checked_axis(-2, x.shape()));
  return cast(reshape(s.apply(op::linalg_det, {widened(x)}), batch), x.dtype());
}

}  // namespace

void add_matmul(Lowerings& table) {
  table.insert({
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", [](NodeCall& s) { return nn::matmul(s[0], s[1]); }},
  });
}

}  // namespace emmex::onnx
