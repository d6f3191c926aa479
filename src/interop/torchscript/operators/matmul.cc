// PyTorch's matmuls, tensordot and einsum.

#include "nn/matmul.h"

#include <algorithm>

#include "emmex/ops/numpy_products.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"
#include "interop/torchscript/tensors/tensor.h"
#include "ops/inference.h"

namespace emmex::torchscript {
namespace {

Proxy checked_matmul(const Proxy& a, int a_rank, const Proxy& b, int b_rank) {
  if (a.rank() != a_rank || b.rank() != b_rank ||
      (a_rank == 3 && a.shape().dim(0) != b.shape().dim(0)))
    fail("shapes {} and {} don't suit a matmul of {} axes with {}", a.shape(), b.shape(), a_rank,
         b_rank);
  return matmul(a, b);
}

// `in` is (self, a, b, beta, alpha). With a beta of 0, not even a NaN in `self` counts.
Proxy addmm(In in, int rank) {
  const auto scaled = [](const Proxy& x, const IValue& factor) {
    return factor.real() == 1 ? x : x * number_like(x, factor);
  };
  Proxy product = scaled(checked_matmul(in[1], rank, in[2], rank), in.value(4));
  return in.real(3) == 0 ? product
                         : product + broadcast_to(scaled(in[0], in.value(3)), product.shape());
}

Proxy tensordot(In in) {
  const auto contraction = [](const ir::Values& x, const Shape& first, const Shape& second) {
    return nn::tensordot(x[0], x[1], ops::distinct_axes(first, x[0].shape()),
                         ops::distinct_axes(second, x[1].shape()));
  };
  return formula({in[0], in[1]}, contraction, in.ints(2), in.ints(3));
}

Proxy einsum(In in) {
  std::string equation = in.string(0);
  std::erase(equation, ' ');
  return apply(op::np::einsum, in.proxies(1), {.subscripts = equation, .optimize = 1});
}

}  // namespace

void add_matmul_operators(Table& table) {
  table.add("matmul(Tensor self, Tensor other)", [](In in) { return matmul(in[0], in[1]); });
  table.add("mm(Tensor self, Tensor mat2)",
            [](In in) { return checked_matmul(in[0], 2, in[1], 2); });
  table.add("bmm(Tensor self, Tensor mat2)",
            [](In in) { return checked_matmul(in[0], 3, in[1], 3); });
  table.add("mv(Tensor self, Tensor vec)",
            [](In in) { return checked_matmul(in[0], 2, in[1], 1); });
  table.add("dot(Tensor self, Tensor tensor)",
            [](In in) { return checked_matmul(in[0], 1, in[1], 1); });
  table.add("outer|ger(Tensor self, Tensor vec2)", [](In in) {
    if (in[0].rank() != 1 || in[1].rank() != 1) fail("outer needs two vectors");
    return call_operator("mul", {reshape(in[0], {in[0].shape().dim(0), 1}), in.value(1)});
  });
  table.add("addmm(Tensor self, Tensor mat1, Tensor mat2, Scalar beta=1, Scalar alpha=1)",
            [](In in) { return addmm(in, 2); });
  table.add("baddbmm(Tensor self, Tensor batch1, Tensor batch2, Scalar beta=1, Scalar alpha=1)",
            [](In in) { return addmm(in, 3); });
  table.mark_compound("addmm baddbmm", [](In in) { return in.real(3) != 1 || in.real(4) != 1; });
  table.add("linear(Tensor self, Tensor weight, Tensor? bias=None)",
            [](In in) { return linear(in[0], in[1], in[2]); });
  table.add("tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)", tensordot);
  table.mark_row_major("tensordot mm bmm mv addmm baddbmm linear");
  table.add("einsum(str equation, Tensor[] tensors)", [](In in) {
    // PyTorch's result is often a transposed view.
    Tensor result = fresh(einsum(in));
    result->strides.reset();
    return result;
  });
}

}  // namespace emmex::torchscript
