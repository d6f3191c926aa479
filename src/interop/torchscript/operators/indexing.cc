// Operators that read or write at positions that tensors give.

#include "nn/indexing.h"

#include <algorithm>
#include <numeric>

#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/numpy_selection.h"
#include "emmex/ops/selection.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

constexpr nn::IndexCheck kFromZero = {.allows_negative = false};

Proxy whole_numbers(const Proxy& x) {
  if (x.dtype() != DType::kInt64 && x.dtype() != DType::kInt32)
    fail(ErrorKind::kIndex, "indices must be int64 or int32, not {}", x.dtype());
  return cast(x, DType::kInt64);
}

// The same positions, but reading them fails if one is outside an axis of that size.
Proxy from_zero(const Proxy& x, Int size) {
  const Proxy indices = whole_numbers(x);
  const Proxy is_negative = combine(np::less, indices, number_like(indices, Int{0}));
  return where(is_negative, number_like(indices, size), indices);
}

// One row for each element that is not zero.
Proxy nonzero(const Proxy& x) {
  const Proxy rows = cast(apply(np::nonzero, {cast(x, DType::kBool)}), DType::kInt64);
  return x.rank() == 0 ? slice(rows, 1, 0, 0) : rows;
}

Proxies columns_of(const Proxy& rows) {
  Proxies columns;
  for (Int i = 0; i < rows.shape()[1]; ++i)
    columns.push_back(reshape(slice(rows, 1, i, 1), {rows.shape().dim(0)}));
  return columns;
}

// For each of the first axes, positions or none; a mask gives those for as many axes as it has.
Proxies positions_by_axis(const Shape& shape, const IValues& given) {
  Proxies all;
  for (const IValue& value : given) {
    const Proxy index = value.is_none() ? Proxy() : proxy_of(value);
    const int axis = static_cast<int>(all.size());
    const bool is_mask = index && (index.dtype() == DType::kBool || index.dtype() == DType::kUint8);
    if (axis + (is_mask ? index.rank() : 1) > shape.rank())
      fail(ErrorKind::kIndex, "too many indices for a tensor of shape {}", shape);
    if (!is_mask) {
      all.push_back(index ? whole_numbers(index) : index);
      continue;
    }
    if (index.rank() == 0 || index.shape() != shape.axes(axis, axis + index.rank()))
      fail(ErrorKind::kIndex, "a mask of shape {} does not fit axis {} of {}", index.shape(), axis,
           shape);
    for (const Proxy& column : columns_of(nonzero(index))) all.push_back(column);
  }
  return all;
}

// The inputs from `first` on are indices, or none, for the first axes of the first input.
ir::Values checked(const ir::Values& in, int first) {
  ir::Values indices(in.begin() + first, in.end());
  if (std::ranges::count(indices, ir::Value()) == std::ssize(indices))
    fail(ErrorKind::kIndex, "at least one index must be a tensor");
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    if (indices[axis]) indices[axis] = nn::checked_indices(indices[axis], in[0].shape().dim(axis));
  }
  return indices;
}

// A formula's checks hold the sizes of the indexed axes, so MXNet's operators take its place where
// one of those may be an export's batch.
Proxy gathered(const Proxy& x, Proxies given) {
  const auto count = static_cast<int>(given.size());
  if (count > 0 && given.back() && std::ranges::count(given, Proxy()) + 1 == count)
    return take(x, given.back(), count - 1);
  if (count == 0 || !given[0]) {
    given.insert(given.begin(), x);
    return formula(given, [](const ir::Values& in) { return nn::index(in[0], checked(in, 1)); });
  }
  std::vector<Int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](Int axis) { return axis < count && given[axis]; });
  std::erase(given, Proxy());
  Shape block;
  for (const Proxy& index : given) block = broadcast_shapes(block, index.shape());
  for (Proxy& index : given) index = reshape(broadcast_to(index, block), {1, block.count()});
  const Proxy rows = apply(op::gather_nd, {transpose(x, Shape(order)), concatenate(given, 0)});
  return reshape(rows, block.followed_by(rows.shape().without(0)));
}

Proxy scattered(const Proxy& x, Proxies given, const Proxy& values, bool adds) {
  given.insert(given.begin(), {x, values});
  const auto write = [](const ir::Values& in, nn::Scatter how) {
    return nn::index_put(in[0], checked(in, 2), in[1], how);
  };
  return formula(given, write, adds ? nn::Scatter::kAdd : nn::Scatter::kReplace);
}

Proxy put(In in) {
  const IValues& given = in.items(1);
  // One mask and one value need no positions, and so no wait.
  if (given.size() == 1 && given[0].is_tensor() && !in.flag(3) && in[2].shape().count() == 1) {
    const Proxy mask = proxy_of(given[0]);
    const int spare = in[0].rank() - mask.rank();
    if (mask.dtype() == DType::kBool && spare >= 0 &&
        mask.shape() == in[0].shape().axes(0, mask.rank())) {
      return where(reshape(mask, mask.shape().followed_by(Shape::filled(spare, 1))),
                   reshape(cast(in[2], in[0].dtype()), Shape::filled(in[0].rank(), 1)), in[0]);
    }
  }
  return scattered(in[0], positions_by_axis(in[0].shape(), given), in[2], in.flag(3));
}

// From (self, dim, index), and for a scatter its values.
Proxy along_axis(In in, std::optional<nn::Scatter> how) {
  if (in[0].rank() == 0) fail("this needs a tensor with an axis");
  const auto along = [](const ir::Values& x, int axis, nn::Scatter kind) {
    const ir::Value indices = nn::checked_indices(x[1], x[0].dim(axis), kFromZero);
    if (!x[2]) return nn::gather_elements(x[0], indices, axis);
    ir::Value updates = x[2];
    for (int i = 0; i < updates.rank() && updates.rank() == indices.rank(); ++i)
      updates = slice_axis(updates, i, 0, min(indices.dim(i), updates.dim(i)));
    return nn::scatter_elements(x[0], indices, broadcast_to(updates, indices.shape()), axis, kind);
  };
  const Proxy values = how ? operand_as(in.value(3), in[0].dtype(), 0) : Proxy();
  return formula({in[0], whole_numbers(in[2]), values}, along, in.axis(1, in[0].rank()),
                 how.value_or(nn::Scatter::kReplace));
}

// For the operators that take a dim and a vector of positions.
Proxies on_axis(In in) {
  if (in[0].rank() == 0 || in[2].rank() > 1)
    fail("this needs a tensor with an axis, and a vector of indices");
  Proxies all(in.axis(1, in[0].rank()) + 1);
  all.back() = from_zero(reshape(in[2], {in[2].shape().count()}),
                         in[0].shape()[static_cast<int>(all.size()) - 1]);
  return all;
}

Proxy embedded(In in) {
  const Proxy weight = in[0];
  if (weight.rank() != 2) fail("the table is {}, but must be a matrix", weight.shape());
  Proxy rows = take(weight, from_zero(in[1], weight.shape()[0]), 0);
  if (!weight.slot().is_tracked) return rows;
  if (in.flag(3)) fail(ErrorKind::kNotImplemented, "scale_grad_by_freq is not supported");
  if (in.integer(2) < 0) return rows;
  const Proxy is_padding = combine(np::equal, in[1], number_like(in[1], in.value(2)));
  return where(reshape(is_padding, in[1].shape().followed_by({1})), without_gradient(rows), rows);
}

Proxy one_hot(In in) {
  const Int depth =
      in.integer(1) >= 0 ? in.integer(1) : item_of(apply(np::max, {in[0]})).integer() + 1;
  if (depth < 0) fail("num_classes can't be {}", depth);
  const auto encoding = [](const ir::Values& x, Int size) {
    const ir::Value indices = nn::checked_indices(x[0], size, kFromZero);
    return cast(nn::one_hot(indices, size, indices.rank()), DType::kInt64);
  };
  return formula({whole_numbers(in[0])}, encoding, depth);
}

}  // namespace

void add_indexing_operators(Table& table) {
  table.add("index(Tensor self, Seq indices)",
            [](In in) { return gathered(in[0], positions_by_axis(in[0].shape(), in.items(1))); });
  table.add("index_put(Tensor self, Seq indices, Tensor values, bool accumulate=False)", put);
  table.add("index_select(Tensor self, int dim, Tensor index)",
            [](In in) { return gathered(in[0], on_axis(in)); });
  table.add("index_add(Tensor self, int dim, Tensor index, Tensor source)",
            [](In in) { return scattered(in[0], on_axis(in), in[3], true); });
  table.add("index_fill|index_copy(Tensor self, int dim, Tensor index, Operand value)", [](In in) {
    return scattered(in[0], on_axis(in), operand_as(in.value(3), in[0].dtype(), 0), false);
  });
  table.add("gather(Tensor self, int dim, Tensor index)",
            [](In in) { return along_axis(in, std::nullopt); });
  table.add("scatter(Tensor self, int dim, Tensor index, Operand src)",
            [](In in) { return along_axis(in, nn::Scatter::kReplace); });
  table.add("scatter_add(Tensor self, int dim, Tensor index, Tensor src)",
            [](In in) { return along_axis(in, nn::Scatter::kAdd); });
  table.add("masked_select(Tensor self, Tensor mask)", [](In in) {
    const Shape shape = broadcast_shapes(in[0].shape(), in[1].shape());
    const auto flat = [&](const Proxy& x) {
      return reshape(broadcast_to(x, shape), {shape.count()});
    };
    return gathered(flat(in[0]), columns_of(nonzero(flat(in[1]))));
  });
  table.add("nonzero(Tensor self)", [](In in) { return nonzero(in[0]); });
  table.add("where(Tensor condition)", [](In in) {
    const Proxies columns = columns_of(nonzero(in[0].rank() == 0 ? reshape(in[0], {1}) : in[0]));
    return list_of(IValues(columns.begin(), columns.end()));
  });
  table.add(
      "embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, "
      "bool sparse=False)",
      embedded);
  table.add("one_hot(Tensor self, int num_classes=-1)", one_hot);
  table.add_in_place("index_put index_add index_fill index_copy scatter scatter_add");
  table.mark_row_major("embedding index_select gather");
}

}  // namespace emmex::torchscript
