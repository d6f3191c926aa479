// Operators that read or write at positions that tensors give.

#include <algorithm>

#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/numpy_selection.h"
#include "emmex/ops/selection.h"
#include "emmex/ops/signals.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

using Int = std::int64_t;
namespace np = op::np;

Proxy whole_numbers(const Proxy& x) {
  if (x.dtype() != DType::kInt64 && x.dtype() != DType::kInt32)
    fail(ErrorKind::kIndex, "indices must be int64 or int32, not {}", x.dtype());
  return cast(x, DType::kInt64);
}

// The same positions, but reading them fails if one is outside an axis of that dimension.
Proxy from_zero(const Proxy& x, Int dimension) {
  const Proxy indices = whole_numbers(x);
  const Proxy zero = number_like(indices, Int{0});
  return where(combine(np::less, indices, zero), number_like(indices, dimension), indices);
}

// One row for each element that is not zero.
Proxy nonzero(const Proxy& x) {
  const Proxy rows = cast(apply(np::nonzero, {cast(x, DType::kBool)}), DType::kInt64);
  return x.rank() == 0 ? slice(rows, 1, 0, 0) : rows;
}

Proxies columns_of(const Proxy& rows) {
  Proxies columns;
  for (Int i = 0; i < rows.shape()[1]; ++i)
    columns.push_back(reshape(slice(rows, 1, i, 1), {rows.shape()[0]}));
  return columns;
}

// Indexing by tensors as indexing of the leading axes, which MXNet's operators do.
struct Lookup {
  /// The indexed axes, and then the others.
  Shape order;
  /// The positions, stacked.
  Proxy indices;
  /// The common shape of the positions, and the axis of the result at which that starts.
  Shape block;
  int block_axis = 0;
  Shape rest;

  Shape leading_shape() const { return block.followed_by(rest); }
  Shape result_order() const {
    const Shape axes = axes_of(block.rank() + rest.rank());
    const int end = block.rank() + block_axis;
    return axes.axes(block.rank(), end)
        .followed_by(axes.axes(0, block.rank()))
        .followed_by(axes.axes(end, axes.rank()));
  }
};

Shape inverse_of(const Shape& order) {
  Shape inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
  return inverse;
}

Shape permuted(const Shape& shape, const Shape& order) {
  Shape result;
  for (const Int axis : order) result.push_back(shape[static_cast<int>(axis)]);
  return result;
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

Lookup lookup_of(const Shape& shape, Proxies given) {
  given.resize(shape.rank());
  Lookup lookup;
  Shape others;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (given[axis] ? lookup.order : others).push_back(axis);
    if (given[axis]) lookup.block = broadcast_shapes(lookup.block, given[axis].shape());
  }
  if (lookup.order.rank() == 0) fail(ErrorKind::kIndex, "at least one index must be a tensor");
  if (lookup.order.back() - lookup.order[0] < lookup.order.rank())
    lookup.block_axis = static_cast<int>(lookup.order[0]);
  Proxies rows;
  for (const Int axis : lookup.order)
    rows.push_back(reshape(broadcast_to(given[axis], lookup.block), {1, lookup.block.size()}));
  lookup.indices = concatenate(rows, 0);
  lookup.order = lookup.order.followed_by(others);
  lookup.rest = permuted(shape, others);
  return lookup;
}

Proxy gathered(const Proxy& x, const Proxies& given) {
  if (!given.empty() && given.back() && std::ranges::count(given, Proxy()) + 1 == std::ssize(given))
    return take(x, given.back(), static_cast<int>(given.size()) - 1);
  const Lookup lookup = lookup_of(x.shape(), given);
  const Proxy rows = apply(op::gather_nd, {transpose(x, lookup.order), lookup.indices});
  return transpose(reshape(rows, lookup.leading_shape()), lookup.result_order());
}

// Of MXNet's operators only count_sketch adds up what goes to one place. It takes its places as
// floats, which float64 holds exactly.
Proxy sums_at(const Proxy& rows, const Lookup& lookup, const Shape& shape) {
  const Shape indexed = shape.axes(0, shape.rank() - lookup.rest.rank());
  const Int count = lookup.block.size();
  const Proxy places =
      apply(op::gather_nd, {reshape(positions(indexed.size()), indexed), lookup.indices});
  const Proxy columns = swap_axes(reshape(rows, {count, lookup.rest.size()}), 0, 1);
  const Proxy sums = apply(op::count_sketch,
                           {cast(columns, DType::kFloat64), cast(places, DType::kFloat64),
                            filled({count}, 1.0, DType::kFloat64)},
                           {indexed.size()});
  return cast(reshape(swap_axes(sums, 0, 1), shape), rows.dtype());
}

Proxy scattered(const Proxy& x, const Proxies& given, Proxy values, bool adds) {
  const Lookup lookup = lookup_of(x.shape(), given);
  const Shape shape = permuted(lookup.leading_shape(), lookup.result_order());
  while (values.rank() > shape.rank() && values.shape()[0] == 1)
    values = reshape(values, values.shape().without(0));
  values =
      transpose(broadcast_to(cast(values, x.dtype()), shape), inverse_of(lookup.result_order()));
  if (shape.size() == 0) return x;
  const Proxy rows = reshape(values, Shape{lookup.block.size()}.followed_by(lookup.rest));
  const Proxy base = transpose(x, lookup.order);
  const Proxy result =
      adds ? base + sums_at(rows, lookup, base.shape())
           : apply(op::scatter_set_nd, {base, rows, lookup.indices}, {base.shape()});
  return transpose(result, inverse_of(lookup.order));
}

Proxy put(In in) {
  const IValues& given = in.items(1);
  // One mask and one value need no positions, and so no wait.
  if (given.size() == 1 && given[0].is_tensor() && !in.flag(3) && in[2].shape().size() == 1) {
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

// For gather and scatter: `index` along one axis, and each element's own position along the others.
Proxies along_axis(In in) {
  const Shape shape = in[0].shape();
  const Proxy index = in[2];
  if (shape.rank() == 0 || index.rank() != shape.rank())
    fail("index {} must have as many axes as the tensor {}, and at least one", index.shape(),
         shape);
  Proxies all;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Int dimension = index.shape()[axis];
    if (axis == in.axis(1, shape.rank())) {
      all.push_back(from_zero(index, shape[axis]));
    } else if (dimension <= shape[axis]) {
      all.push_back(
          reshape(positions(dimension), Shape::filled(shape.rank(), 1).with(axis, dimension)));
    } else {
      fail("index {} is larger than the tensor {} on axis {}", index.shape(), shape, axis);
    }
  }
  return all;
}

Proxy scatter(In in, bool adds) {
  const Proxies all = along_axis(in);
  Proxy values = operand_as(in.value(3), in[0].dtype(), 0);
  for (int axis = 0; axis < values.rank() && values.rank() == in[2].rank(); ++axis)
    values = slice(values, axis, 0, std::min(in[2].shape()[axis], values.shape()[axis]));
  return scattered(in[0], all, values, adds);
}

// For the operators that take a dim and a vector of positions.
Proxies on_axis(In in) {
  if (in[0].rank() == 0 || in[2].rank() > 1)
    fail("this needs a tensor with an axis, and a vector of indices");
  Proxies all(in.axis(1, in[0].rank()) + 1);
  all.back() = from_zero(reshape(in[2], {in[2].shape().size()}),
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
  const Proxy checked = take(positions(depth), from_zero(in[0], depth), 0);
  return cast(
      combine(np::equal, reshape(checked, in[0].shape().followed_by({1})), positions(depth)),
      DType::kInt64);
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
            [](In in) { return gathered(in[0], along_axis(in)); });
  table.add("scatter(Tensor self, int dim, Tensor index, Operand src)",
            [](In in) { return scatter(in, false); });
  table.add("scatter_add(Tensor self, int dim, Tensor index, Tensor src)",
            [](In in) { return scatter(in, true); });
  table.add("masked_select(Tensor self, Tensor mask)", [](In in) {
    const Shape shape = broadcast_shapes(in[0].shape(), in[1].shape());
    const auto flat = [&](const Proxy& x) {
      return reshape(broadcast_to(x, shape), {shape.size()});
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
