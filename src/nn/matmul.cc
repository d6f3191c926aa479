#include "nn/matmul.h"

#include "base/error.h"
#include "ir/build.h"

namespace emmex::nn {

ir::Value matmul(ir::Value a, ir::Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail("a scalar is no matrix; multiply by it instead");
  const ir::Value left = a.rank() == 1 ? with_axis(a, 0) : a;
  const ir::Value right = b.rank() == 1 ? with_axis(b, 1) : b;
  if (left.shape().back() != right.shape()[right.rank() - 2])
    fail("shapes {} and {} differ in the axes to sum over", a.shape(), b.shape());
  const auto batch_of = [](ir::Value x) { return x.shape().axes(0, x.rank() - 2); };
  const Shape batch = ir::broadcast_shapes(batch_of(left), batch_of(right));
  Shape result = batch;
  if (a.rank() > 1) result.push_back(left.shape()[left.rank() - 2]);
  if (b.rank() > 1) result.push_back(right.shape().back());
  if (right.rank() == 2) {
    // One large matmul is faster than many small ones with the same weights.
    const Shape rows = {left.shape().without(left.rank() - 1).size(), left.shape().back()};
    return reshape(ir::matmul(reshape(left, rows), right), result);
  }
  const auto spread = [&](ir::Value x) {
    return broadcast_to(x, batch.followed_by(x.shape().axes(x.rank() - 2, x.rank())));
  };
  return reshape(ir::matmul(spread(left), spread(right)), result);
}

}  // namespace emmex::nn
