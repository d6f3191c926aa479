// MXNet's classic operators are preferred, so that a captured graph also runs on stock MXNet.
// NumPy's serve where those can't: for scalars and for empty arrays.

#include "interop/torchscript/tensors/terms.h"

#include <algorithm>
#include <cmath>

#include "array/invoke.h"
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
#include "interop/torchscript/tensors/run.h"
#include "ir/build.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

bool is_classic(const Shape& shape) { return shape.rank() > 0 && shape.size() > 0; }

Term with_rank(const Term& x, int rank) {
  return reshape(x, Shape::filled(rank - x.rank(), 1).followed_by(x.shape()));
}

op::Slice range_along(const Term& x, int axis, std::int64_t begin, std::int64_t count,
                      std::int64_t step) {
  op::Slice range;
  for (auto* bounds : {&range.begin, &range.end, &range.step}) bounds->resize(axis + 1);
  const std::int64_t end = count == 0 ? begin : begin + (count - 1) * step + 1;
  range.begin[axis] = begin;
  // An open end still holds for another batch size.
  if (count == 0 || x.shape()[axis] - end >= step) range.end[axis] = end;
  range.step[axis] = step;
  return range;
}

Term with_scalar(op::Function<op::Scalar> function, const Term& x, double number) {
  return apply(function, {x}, {.scalar = number});
}

}  // namespace

Terms apply_all(const ops::Call& call, const Terms& inputs) {
  Run& run = Run::current();
  if (!call.op->is_opaque()) return run.add(call, inputs);
  std::vector<NDArray> arrays;
  for (const Term& input : inputs) arrays.push_back(run.compute(input));
  std::shared_ptr<void> state;
  Terms results;
  for (const NDArray& result : run_operator(call, call.op->name, arrays, {}, {}, state))
    results.push_back(Term::of(result));
  return results;
}

Terms apply_all(std::string_view op, const std::type_info& options_type,
                std::shared_ptr<const void> options, const Terms& inputs) {
  return apply_all(ops::typed_call(ops::operator_named(op), options_type, std::move(options),
                                   static_cast<int>(inputs.size())),
                   inputs);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) { return ir::broadcast_shapes(a, b); }

Shape axes_of(int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Term filled(const Shape& shape, const Value& number, DType dtype) {
  if (!shape.is_known()) fail("a tensor can't have the shape {}", shape);
  const bool exceeds_double = !number.is<double>() && std::abs(number.real()) >= 0x1p53;
  const double value = dtype == DType::kBool ? (number.real() != 0 ? 1 : 0) : number.real();
  const Shape ones = Shape::filled(std::max(shape.rank(), 1), 1);
  const Term one =
      exceeds_double ? table(ones, {number}, dtype) : apply(op::full, {}, {ones, "", dtype, value});
  return shape.rank() == 0 ? reshape(one, shape) : broadcast_to(one, shape);
}

Term number_like(const Term& like, const Value& number) {
  return filled(Shape::filled(like.rank(), 1), number, like.dtype());
}

Term positions(std::int64_t count) {
  if (count == 0) return filled({0}, 0.0, DType::kInt64);
  return apply(op::arange, {}, {.stop = static_cast<double>(count), .dtype = DType::kInt64});
}

Term table(const Shape& shape, const Values& numbers, DType dtype) {
  std::vector<std::byte> bytes(numbers.size() * size_of(dtype));
  for (std::byte* place = bytes.data(); const Value& number : numbers) {
    if (number.is<double>()) {
      store_real(dtype, number.real(), place);
    } else {
      store_integer(dtype, number.integer(), place);
    }
    place += size_of(dtype);
  }
  return Term::of(NDArray::from_bytes(shape, dtype, bytes));
}

Term cast(const Term& x, DType dtype) {
  return x.dtype() == dtype ? x : apply(op::cast, {x}, {dtype});
}

Term without_gradient(const Term& x) {
  Term result = apply(op::block_grad, {x});
  result.slot().is_tracked = false;
  result.slot().number = x.slot().number;
  return result;
}

Term reshape(const Term& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (is_classic(shape) && is_classic(x.shape())) return apply(op::reshape, {x}, {.shape = shape});
  return apply(np::reshape, {x}, {shape});
}

Term broadcast_to(const Term& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcast_shapes(x.shape(), shape) != shape)
    fail("shape {} does not broadcast to {}", x.shape(), shape);
  Term source = with_rank(x, shape.rank());
  if (source.shape() == shape) return source;
  return apply(is_classic(shape) ? op::broadcast_to : np::broadcast_to, {source}, {shape});
}

Term transpose(const Term& x, const Shape& axes) {
  return axes == axes_of(x.rank()) ? x : apply(op::transpose, {x}, {axes});
}

Term swap_axes(const Term& x, int a, int b) {
  return transpose(x, axes_of(x.rank()).with(a, b).with(b, a));
}

Term move_axis(const Term& x, int from, int to) {
  return transpose(x, axes_of(x.rank()).without(from).with_inserted(to, from));
}

Term slice(const Term& x, int axis, std::int64_t begin, std::int64_t count, std::int64_t step) {
  if (count == x.shape()[axis]) return x;
  const op::Slice range = range_along(x, axis, begin, count, step);
  if (step == 1) return apply(op::slice_axis, {x}, {axis, begin, range.end[axis]});
  return apply(op::slice, {x}, range);
}

Term with_slice(const Term& x, const Term& part, int axis, std::int64_t begin, std::int64_t step) {
  if (part.shape() == x.shape()) return part;
  return apply(op::slice_assign, {x, part}, range_along(x, axis, begin, part.shape()[axis], step));
}

Term concatenate(const Terms& parts, int axis) { return apply(op::concat, parts, {.dim = axis}); }

Term take(const Term& x, const Term& indices, int axis) {
  return apply(op::take, {x, indices}, {axis, op::IndexMode::kRaise});
}

Term combine(op::Function<> function, const Term& x, const Term& y) {
  if (x.dtype() != y.dtype())
    fail(ErrorKind::kType, "the dtypes {} and {} must be equal", x.dtype(), y.dtype());
  broadcast_shapes(x.shape(), y.shape());
  return apply(function, {x, y});
}

Term operator+(const Term& x, const Term& y) { return combine(op::broadcast_add, x, y); }
Term operator-(const Term& x, const Term& y) { return combine(op::broadcast_sub, x, y); }
Term operator*(const Term& x, const Term& y) { return combine(op::broadcast_mul, x, y); }
Term operator/(const Term& x, const Term& y) { return combine(op::broadcast_div, x, y); }

Term operator+(const Term& x, double number) { return with_scalar(op::plus_scalar, x, number); }
Term operator*(const Term& x, double number) { return with_scalar(op::mul_scalar, x, number); }
Term operator/(const Term& x, double number) { return with_scalar(op::div_scalar, x, number); }

Term where(const Term& condition, const Term& x, const Term& y) {
  return apply(np::where, {condition, x, y});
}

Term clamp(const Term& x, double low, double high) { return apply(op::clip, {x}, {low, high}); }

Term sum(const Term& x, const Shape& axes) {
  if (axes.rank() == 0) return x;
  if (is_classic(x.shape())) return apply(op::sum, {x}, {axes, true});
  return apply(np::sum, {x}, {.axis = axes, .keepdims = true});
}

Term mean(const Term& x, const Shape& axes) {
  if (axes.rank() == 0) return x;
  if (is_classic(x.shape())) return apply(op::mean, {x}, {axes, true});
  return apply(np::mean, {x}, {.axis = axes, .keepdims = true});
}

Term matmul(const Term& a, const Term& b) {
  if (a.dtype() != b.dtype())
    fail(ErrorKind::kType, "the dtypes {} and {} must be equal", a.dtype(), b.dtype());
  if (a.rank() == 2 && b.rank() == 2 && is_floating(a.dtype())) return apply(op::dot, {a, b});
  return apply(np::matmul, {a, b});
}

Term linear(const Term& x, const Term& weight, const Term& bias) {
  if (weight.rank() != 2 || x.rank() < 2 || !is_classic(x.shape()) || weight.shape().size() == 0 ||
      (bias && bias.shape() != Shape{weight.shape()[0]})) {
    const Term product = matmul(x, weight.rank() == 2 ? swap_axes(weight, 0, 1) : weight);
    return bias ? product + bias : product;
  }
  return apply(op::fully_connected, bias ? Terms{x, weight, bias} : Terms{x, weight},
               {.num_hidden = weight.shape()[0], .no_bias = !bias, .flatten = false});
}

Term softmax(const Term& x, int axis) { return apply(op::softmax, {x}, {.axis = axis}); }

Term dropout(const Term& x, double share) {
  if (share == 0) return x;
  return apply(op::dropout, {x}, {.p = share, .mode = op::DropoutMode::kAlways});
}

Values elements_of(const Term& x) {
  if (x.slot().number) return {*x.slot().number};
  const NDArray array = Run::current().compute(x);
  std::vector<std::byte> bytes(array.size_bytes());
  array.read_bytes(bytes);
  Values elements;
  for (std::size_t offset = 0; offset < bytes.size(); offset += size_of(x.dtype())) {
    if (is_floating(x.dtype())) {
      elements.emplace_back(load_real(x.dtype(), &bytes[offset]));
      continue;
    }
    const std::int64_t integer = load_integer(x.dtype(), &bytes[offset]);
    elements.push_back(x.dtype() == DType::kBool ? Value(integer != 0) : Value(integer));
  }
  return elements;
}

Value item_of(const Term& x) {
  if (x.shape().size() != 1)
    fail(ErrorKind::kValue, "a tensor of shape {} is not one number", x.shape());
  return elements_of(x)[0];
}

}  // namespace emmex::torchscript
