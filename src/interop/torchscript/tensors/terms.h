#pragma once

// Computing with terms, in the current Run. Axes are never negative here.

#include "emmex/function.h"
#include "interop/torchscript/tensors/pending.h"

namespace emmex::torchscript {

/// An opaque operator runs at once.
Terms apply_all(const ops::Call& call, const Terms& inputs);
Terms apply_all(std::string_view op, const std::type_info& options_type,
                std::shared_ptr<const void> options, const Terms& inputs);

template <class Options>
Terms apply_all(op::Function<Options> function, const Terms& inputs,
                std::type_identity_t<Options> options = {}) {
  return apply_all(function.op(), typeid(Options),
                   std::make_shared<const Options>(std::move(options)), inputs);
}

/// The first output.
template <class Options>
Term apply(op::Function<Options> function, const Terms& inputs,
           std::type_identity_t<Options> options = {}) {
  return apply_all(function, inputs, std::move(options))[0];
}

/// The shape that NumPy's rules give; throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// 0, 1, 2 and so on, up to `rank`.
Shape axes_of(int rank);

Term filled(const Shape& shape, const Value& number, DType dtype);
/// A number that broadcasts to `like`, and has its dtype.
Term number_like(const Term& like, const Value& number);
/// 0, 1, 2 and so on, as int64.
Term positions(std::int64_t count);
/// Numbers in row-major order.
Term table(const Shape& shape, const Values& numbers, DType dtype);

Term cast(const Term& x, DType dtype);
Term without_gradient(const Term& x);
Term reshape(const Term& x, const Shape& shape);
/// Adds leading axes as needed.
Term broadcast_to(const Term& x, const Shape& shape);
Term transpose(const Term& x, const Shape& axes);
Term swap_axes(const Term& x, int a, int b);
Term move_axis(const Term& x, int from, int to);
/// `count` positions of an axis.
Term slice(const Term& x, int axis, std::int64_t begin, std::int64_t count, std::int64_t step = 1);
/// `x` with such a slice replaced.
Term with_slice(const Term& x, const Term& part, int axis, std::int64_t begin, std::int64_t step);
Term concatenate(const Terms& parts, int axis);
/// Whole slices, whose positions may count from the end; one out of range is an error.
Term take(const Term& x, const Term& indices, int axis);

// Operands broadcast, and must have one dtype.
Term operator+(const Term& x, const Term& y);
Term operator-(const Term& x, const Term& y);
Term operator*(const Term& x, const Term& y);
Term operator/(const Term& x, const Term& y);
Term operator+(const Term& x, double number);
Term operator*(const Term& x, double number);
Term operator/(const Term& x, double number);
Term where(const Term& condition, const Term& x, const Term& y);
/// Any function of two operands that broadcasts.
Term combine(op::Function<> function, const Term& x, const Term& y);
Term clamp(const Term& x, double low, double high);

// These leave their axes with extent 1.
Term sum(const Term& x, const Shape& axes);
Term mean(const Term& x, const Shape& axes);

/// By NumPy's rules.
Term matmul(const Term& a, const Term& b);
/// `bias` may be none.
Term linear(const Term& x, const Term& weight, const Term& bias);
Term softmax(const Term& x, int axis);
Term dropout(const Term& x, double share);

/// Waits for the elements, and gives them as ints, floats or bools.
Values elements_of(const Term& x);
/// The only element.
Value item_of(const Term& x);

}  // namespace emmex::torchscript
