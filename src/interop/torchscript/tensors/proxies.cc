// MXNet's classic operators are preferred, so that a captured graph also runs on Apache MXNet.
// NumPy's serve where those can't: for scalars and for empty arrays.

#include "interop/torchscript/tensors/proxies.h"

#include <algorithm>
#include <cmath>

#include "array/invoke.h"
#include "array/state.h"
#include "base/collections.h"
#include "base/element.h"
#include "base/error.h"
#include "emmex/ops/activation.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/numpy_creation.h"
#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_layout.h"
#include "emmex/ops/numpy_products.h"
#include "emmex/ops/numpy_reduction.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/selection.h"
#include "emmex/ops/softmax.h"
#include "interop/torchscript/tensors/formulas.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

bool is_classic(const Shape& shape) { return shape.rank() > 0 && !shape.is_empty(); }

// An operator's options can't hold an open dimension, and so an export records primitives.
Proxy with_open_sizes(const Proxies& inputs,
                      FunctionRef<ir::Value(ir::Graph&, const ir::Values&)> function) {
  Proxy result = cached_formula("", inputs, [&](ir::Graph& graph, const ir::Values& values) {
    return ir::Values{function(graph, values)};
  })[0];
  result.slot().is_symbolic = true;
  return result;
}

bool is_open_slice(const Proxy& x, int axis, const Dim& begin, const Dim& count) {
  return begin.is_symbolic() || count.is_symbolic() || x.shape().dim(axis).is_symbolic();
}

ir::Slice slice_of(const Shape& whole, int axis, const Dim& begin, const Dim& count,
                   std::int64_t step) {
  return {Shape::filled(whole.rank(), 0).with(axis, begin),
          Shape::filled(whole.rank(), 1).with(axis, step), whole.with(axis, count)};
}

Proxy with_rank(const Proxy& x, int rank) {
  return reshape(x, Shape::filled(rank - x.rank(), 1).followed_by(x.shape()));
}

op::Slice range_along(const Proxy& x, int axis, std::int64_t begin, std::int64_t count,
                      std::int64_t step) {
  op::Slice range;
  for (auto* bounds : {&range.begin, &range.end, &range.step}) bounds->resize(axis + 1);
  const std::int64_t end = count == 0 ? begin : begin + (count - 1) * step + 1;
  range.begin[axis] = begin;
  if (count == 0 || x.shape()[axis] - end >= step) range.end[axis] = end;
  range.step[axis] = step;
  return range;
}

Proxy with_scalar(op::Function<op::Scalar> function, const Proxy& x, double number) {
  return apply(function, {x}, {.scalar = number});
}

}  // namespace

Proxies apply_all(const ops::Call& call, const Proxies& inputs) {
  Run& run = Run::current();
  if (!call.op->is_opaque()) return run.add(call, inputs);
  std::vector<NDArray> arrays;
  for (const Proxy& input : inputs) arrays.push_back(run.compute(input));
  std::shared_ptr<void> state;
  return map_to_vector(run_operator(call, call.op->name, arrays, {}, {}, state),
                       [](const NDArray& result) { return Proxy::of(result); });
}

Shape axes_of(int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Proxy filled(const Shape& shape, const IValue& number, DType dtype) {
  if (!shape.is_known()) fail("a tensor can't have the shape {}", shape);
  if (number.is<DimPointer>()) {
    return with_open_sizes({}, [&](ir::Graph& graph, const ir::Values&) {
      return broadcast_to(size_value(graph, number.dim(), dtype), shape);
    });
  }
  const bool exceeds_double = !number.is<double>() && std::abs(number.real()) >= 0x1p53;
  const double value = dtype == DType::kBool ? (number.real() != 0 ? 1 : 0) : number.real();
  const Shape ones = Shape::filled(std::max(shape.rank(), 1), 1);
  const Proxy one =
      exceeds_double ? table(ones, {number}, dtype) : apply(op::full, {}, {ones, "", dtype, value});
  return shape.rank() == 0 ? reshape(one, shape) : broadcast_to(one, shape);
}

Proxy number_like(const Proxy& like, const IValue& number) {
  return filled(Shape::filled(like.rank(), 1), number, like.dtype());
}

Proxy positions(const Dim& count) {
  if (count.is_symbolic())
    return with_open_sizes({},
                           [&](ir::Graph& graph, const ir::Values&) { return iota(graph, count); });
  if (count == 0) return filled({0}, 0.0, DType::kInt64);
  return apply(op::arange, {},
               {.stop = static_cast<double>(count.pinned()), .dtype = DType::kInt64});
}

Proxy table(const Shape& shape, const IValues& numbers, DType dtype) {
  std::vector<std::byte> bytes(numbers.size() * size_of(dtype));
  for (std::byte* place = bytes.data(); const IValue& number : numbers) {
    if (number.is<double>()) {
      store_real(dtype, number.real(), place);
    } else {
      store_integer(dtype, number.integer(), place);
    }
    place += size_of(dtype);
  }
  return Proxy::of(NDArray::from_bytes(shape, dtype, bytes));
}

Proxy cast(const Proxy& x, DType dtype) {
  return x.dtype() == dtype ? x : apply(op::cast, {x}, {dtype});
}

Proxy without_gradient(const Proxy& x) {
  Proxy result = apply(op::block_grad, {x});
  result.slot().is_tracked = false;
  result.slot().number = x.slot().number;
  return result;
}

Proxy reshape(const Proxy& x, const Shape& shape) {
  if (surely_equal(x.shape(), shape)) return x;
  if (shape.is_symbolic())
    return with_open_sizes({x},
                           [&](ir::Graph&, const ir::Values& in) { return reshape(in[0], shape); });
  if (is_classic(shape) && is_classic(x.shape())) return apply(op::reshape, {x}, {.shape = shape});
  return apply(np::reshape, {x}, {shape});
}

Proxy broadcast_to(const Proxy& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcast_shapes(x.shape(), shape) != shape)
    fail("shape {} does not broadcast to {}", x.shape(), shape);
  Proxy source = with_rank(x, shape.rank());
  if (source.shape() == shape) return source;
  if (shape.is_symbolic())
    return with_open_sizes(
        {source}, [&](ir::Graph&, const ir::Values& in) { return broadcast_to(in[0], shape); });
  return apply(is_classic(shape) ? op::broadcast_to : np::broadcast_to, {source}, {shape});
}

Proxy transpose(const Proxy& x, const Shape& axes) {
  return axes == axes_of(x.rank()) ? x : apply(op::transpose, {x}, {axes});
}

Proxy swap_axes(const Proxy& x, int a, int b) {
  return transpose(x, axes_of(x.rank()).with(a, b).with(b, a));
}

Proxy slice(const Proxy& x, int axis, const Dim& begin, const Dim& count, std::int64_t step) {
  if (surely_equal(count, x.shape().dim(axis))) return x;
  if (is_open_slice(x, axis, begin, count)) {
    return with_open_sizes({x}, [&](ir::Graph&, const ir::Values& in) {
      return ir::apply(slice_of(x.shape(), axis, begin, count, step), in);
    });
  }
  const op::Slice range = range_along(x, axis, begin.pinned(), count.pinned(), step);
  if (step == 1) return apply(op::slice_axis, {x}, {axis, begin.pinned(), range.end[axis]});
  return apply(op::slice, {x}, range);
}

Proxy with_slice(const Proxy& x, const Proxy& part, int axis, const Dim& begin, std::int64_t step) {
  if (surely_equal(part.shape(), x.shape())) return part;
  const Dim count = part.shape().dim(axis);
  if (is_open_slice(x, axis, begin, count)) {
    const ir::Slice place = slice_of(x.shape(), axis, begin, count, step);
    return with_open_sizes({x, part}, [&](ir::Graph&, const ir::Values& in) {
      return ir::apply(ir::SliceUpdate{place.begin, place.step}, in);
    });
  }
  return apply(op::slice_assign, {x, part},
               range_along(x, axis, begin.pinned(), count.pinned(), step));
}

Proxy concatenate(const Proxies& parts, int axis) {
  return apply(op::concat, parts, {.dim = axis});
}

Proxy take(const Proxy& x, const Proxy& indices, int axis) {
  return apply(op::take, {x, indices}, {axis, op::IndexMode::kRaise});
}

Proxy combine(op::Function<> function, const Proxy& x, const Proxy& y) {
  if (x.dtype() != y.dtype())
    fail(ErrorKind::kType, "the dtypes {} and {} must be equal", x.dtype(), y.dtype());
  broadcast_shapes(x.shape(), y.shape());
  return apply(function, {x, y});
}

Proxy operator+(const Proxy& x, const Proxy& y) { return combine(op::broadcast_add, x, y); }
Proxy operator-(const Proxy& x, const Proxy& y) { return combine(op::broadcast_sub, x, y); }
Proxy operator*(const Proxy& x, const Proxy& y) { return combine(op::broadcast_mul, x, y); }
Proxy operator/(const Proxy& x, const Proxy& y) { return combine(op::broadcast_div, x, y); }

Proxy operator+(const Proxy& x, double number) { return with_scalar(op::plus_scalar, x, number); }
Proxy operator*(const Proxy& x, double number) { return with_scalar(op::mul_scalar, x, number); }
Proxy operator/(const Proxy& x, double number) { return with_scalar(op::div_scalar, x, number); }

Proxy where(const Proxy& condition, const Proxy& x, const Proxy& y) {
  return apply(np::where, {condition, x, y});
}

Proxy clamp(const Proxy& x, double low, double high) { return apply(op::clip, {x}, {low, high}); }

Proxy sum(const Proxy& x, const Shape& axes) {
  if (axes.rank() == 0) return x;
  if (is_classic(x.shape())) return apply(op::sum, {x}, {axes, true});
  return apply(np::sum, {x}, {.axis = axes, .keepdims = true});
}

Proxy mean(const Proxy& x, const Shape& axes) {
  if (axes.rank() == 0) return x;
  if (is_classic(x.shape())) return apply(op::mean, {x}, {axes, true});
  return apply(np::mean, {x}, {.axis = axes, .keepdims = true});
}

Proxy matmul(const Proxy& a, const Proxy& b) {
  if (a.dtype() != b.dtype())
    fail(ErrorKind::kType, "the dtypes {} and {} must be equal", a.dtype(), b.dtype());
  if (a.rank() == 2 && b.rank() == 2 && is_floating(a.dtype())) return apply(op::dot, {a, b});
  return apply(np::matmul, {a, b});
}

Proxy linear(const Proxy& x, const Proxy& weight, const Proxy& bias) {
  if (weight.rank() != 2 || x.rank() < 2 || !is_classic(x.shape()) || weight.shape().is_empty() ||
      (bias && bias.shape() != Shape{weight.shape()[0]})) {
    const Proxy product = matmul(x, weight.rank() == 2 ? swap_axes(weight, 0, 1) : weight);
    return bias ? product + bias : product;
  }
  return apply(op::fully_connected, bias ? Proxies{x, weight, bias} : Proxies{x, weight},
               {.num_hidden = weight.shape()[0], .no_bias = !bias, .flatten = false});
}

Proxy softmax(const Proxy& x, int axis) { return apply(op::softmax, {x}, {.axis = axis}); }

Proxy dropout(const Proxy& x, double share) {
  if (share == 0) return x;
  return apply(op::dropout, {x}, {.p = share, .mode = op::DropoutMode::kAlways});
}

std::optional<IValue> known_number(const Proxy& x) {
  if (!x.slot().number) return std::nullopt;
  return std::visit([](auto number) { return IValue(number); }, *x.slot().number);
}

IValues elements_of(const Proxy& x) {
  if (const std::optional<IValue> number = known_number(x)) return {*number};
  const std::vector<std::byte> bytes = bytes_of(Run::current().compute(x));
  IValues elements;
  for (std::size_t offset = 0; offset < bytes.size(); offset += size_of(x.dtype())) {
    if (is_floating(x.dtype())) {
      elements.emplace_back(load_real(x.dtype(), &bytes[offset]));
      continue;
    }
    const std::int64_t integer = load_integer(x.dtype(), &bytes[offset]);
    elements.push_back(x.dtype() == DType::kBool ? IValue(integer != 0) : IValue(integer));
  }
  return elements;
}

IValue item_of(const Proxy& x) {
  if (x.shape().count() != 1)
    fail(ErrorKind::kValue, "a tensor of shape {} is not one number", x.shape());
  return elements_of(x)[0];
}

}  // namespace emmex::torchscript
