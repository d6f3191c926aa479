#include "nn/matmul.h"

#include "base/error.h"
#include "ir/build.h"

namespace emmex::nn {
namespace {

using ir::Value;

ir::Axes joined(ir::Axes first, const ir::Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Value tensordot(Value a, Value b, const ir::Axes& a_summed, const ir::Axes& b_summed,
                const ir::Axes& a_batch, const ir::Axes& b_batch) {
  const Shape summed = ir::permuted(a.shape(), a_summed);
  if (summed != ir::permuted(b.shape(), b_summed)) {
    fail("shapes {} and {} differ in the axes to sum over: {} against {}", a.shape(), b.shape(),
         summed, ir::permuted(b.shape(), b_summed));
  }
  const ir::Axes a_kept = ir::other_axes(a.rank(), joined(a_summed, a_batch));
  const ir::Axes b_kept = ir::other_axes(b.rank(), joined(b_summed, b_batch));
  const Shape batch = ir::permuted(a.shape(), a_batch);
  const Shape rows = ir::permuted(a.shape(), a_kept);
  const Shape columns = ir::permuted(b.shape(), b_kept);
  const Shape lead = a_batch.empty() ? Shape() : Shape{batch.count()};
  const Value left = reshape(transpose(a, joined(joined(a_batch, a_kept), a_summed)),
                             lead.followed_by({rows.count(), summed.count()}));
  const Value right = reshape(transpose(b, joined(joined(b_batch, b_summed), b_kept)),
                              lead.followed_by({summed.count(), columns.count()}));
  return reshape(ir::matmul(left, right), batch.followed_by(rows).followed_by(columns));
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail("a scalar is no matrix; multiply by it instead");
  const Value left = a.rank() == 1 ? with_axis(a, 0) : a;
  const Value right = b.rank() == 1 ? with_axis(b, 1) : b;
  if (left.dim(-1) != right.dim(-2))
    fail("shapes {} and {} differ in the axes to sum over", a.shape(), b.shape());
  const auto batch_of = [](Value x) { return x.shape().axes(0, x.rank() - 2); };
  const Shape batch = ir::broadcast_shapes(batch_of(left), batch_of(right));
  Shape result = batch;
  if (a.rank() > 1) result.push_back(left.dim(-2));
  if (b.rank() > 1) result.push_back(right.dim(-1));
  if (right.rank() == 2) {
    // One large matmul is faster than many small ones with the same weights.
    const Shape rows = {left.shape().without(left.rank() - 1).count(), left.dim(-1)};
    return reshape(ir::matmul(reshape(left, rows), right), result);
  }
  const auto spread = [&](Value x) {
    return broadcast_to(x, batch.followed_by(x.shape().axes(x.rank() - 2, x.rank())));
  };
  return reshape(ir::matmul(spread(left), spread(right)), result);
}

}  // namespace emmex::nn
