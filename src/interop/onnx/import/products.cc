// Matrix products.

#include <algorithm>

#include "interop/onnx/import/step.h"

namespace emmex::onnx {
namespace {

Value gemm(Step& s) {
  const Value a = s.flag("transA") ? swap_last_axes(s.with_rank(0, 2)) : s.with_rank(0, 2);
  const Value b = s.with_rank(1, 2);
  const Value c = s.optional(2);
  const double alpha = s.real("alpha", 1);
  const double beta = s.real("beta", 1);
  const bool is_transposed = s.flag("transB");
  const std::int64_t width = b.shape()[is_transposed ? 0 : 1];
  if (is_transposed && alpha == 1 && beta == 1 && c && c.shape() == Shape{width} && width > 0)
    return s.apply("FullyConnected", {a, b, c}, {{"num_hidden", std::to_string(width)}});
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

Value einsum(Step& s) {
  std::string equation = s.word("equation");
  std::erase(equation, ' ');
  return s.apply("_npi_einsum", s.inputs(),
                 {{"subscripts", equation}, {"num_args", std::to_string(s.input_count())}});
}

Value determinant(Step& s) {
  const Value x = s[0];
  const Shape batch = x.shape().axes(0, checked_axis(-2, x.shape()));
  return cast(reshape(s.apply("_linalg_det", {widened(x)}), batch), x.dtype());
}

}  // namespace

Value product(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail("a matrix product takes no scalars");
  const Value left = a.rank() == 1 ? with_axis(a, 0) : a;
  const Value right = b.rank() == 1 ? with_axis(b, 1) : b;
  const auto batch_of = [](Value x) { return x.shape().axes(0, x.rank() - 2); };
  const Shape batch = ir::broadcast_shapes(batch_of(left), batch_of(right));
  Shape result = batch;
  if (a.rank() > 1) result.push_back(left.shape()[left.rank() - 2]);
  if (b.rank() > 1) result.push_back(right.shape().back());
  if (right.rank() == 2) {
    // One large product is faster than many small ones with the same weights.
    const Shape rows = {left.shape().without(left.rank() - 1).size(), left.shape().back()};
    return reshape(matmul(reshape(left, rows), right), result);
  }
  const auto spread = [&](Value x) {
    return broadcast_to(x, batch.followed_by(x.shape().axes(x.rank() - 2, x.rank())));
  };
  return reshape(matmul(spread(left), spread(right)), result);
}

void add_products(Lowerings& table) {
  table.insert({{"Det", determinant}, {"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", [](Step& s) {
                                                                             return product(s[0],
                                                                                            s[1]);
                                                                           }}});
}

}  // namespace emmex::onnx
