#pragma once

// Tensor functions on proxies, recorded in the current Run. Axes are never negative here.

#include "emmex/function.h"
#include "interop/torchscript/tensors/run.h"
#include "ir/build.h"

namespace emmex::torchscript {

/// Records a call and returns its outputs. An opaque operator runs at once.
Proxies apply_all(const ops::Call& call, const Proxies& inputs);

template <class Options>
Proxies apply_all(op::Function<Options> function, const Proxies& inputs,
                  std::type_identity_t<Options> options = {}) {
  return apply_all(ops::call_of(function, std::move(options), inputs.size()), inputs);
}

/// Records a call and returns its first output.
template <class Options>
Proxy apply(op::Function<Options> function, const Proxies& inputs,
            std::type_identity_t<Options> options = {}) {
  return apply_all(function, inputs, std::move(options))[0];
}

using ir::broadcast_shapes;
/// 0, 1, 2 and so on, up to `rank`.
Shape axes_of(int rank);

Proxy filled(const Shape& shape, const IValue& number, DType dtype);
/// A number that broadcasts to `like`, and has its dtype.
Proxy number_like(const Proxy& like, const IValue& number);
/// 0, 1, 2 and so on, as int64.
Proxy positions(const Dim& count);
/// A constant tensor of these numbers, in row-major order.
Proxy table(const Shape& shape, const IValues& numbers, DType dtype);

Proxy cast(const Proxy& x, DType dtype);
Proxy without_gradient(const Proxy& x);
Proxy reshape(const Proxy& x, const Shape& shape);
/// Adds leading axes as needed.
Proxy broadcast_to(const Proxy& x, const Shape& shape);
Proxy transpose(const Proxy& x, const Shape& axes);
Proxy swap_axes(const Proxy& x, int a, int b);
/// Takes `count` positions of an axis.
Proxy slice(const Proxy& x, int axis, const Dim& begin, const Dim& count, std::int64_t step = 1);
/// `x` with the slice that starts at `begin` replaced by `part`.
Proxy with_slice(const Proxy& x, const Proxy& part, int axis, const Dim& begin, std::int64_t step);
Proxy concatenate(const Proxies& parts, int axis);
/// Whole slices, whose positions may count from the end; one out of range is an error.
Proxy take(const Proxy& x, const Proxy& indices, int axis);

// Operands broadcast, and must have one dtype.
Proxy operator+(const Proxy& x, const Proxy& y);
Proxy operator-(const Proxy& x, const Proxy& y);
Proxy operator*(const Proxy& x, const Proxy& y);
Proxy operator/(const Proxy& x, const Proxy& y);
Proxy operator+(const Proxy& x, double number);
Proxy operator*(const Proxy& x, double number);
Proxy operator/(const Proxy& x, double number);
Proxy where(const Proxy& condition, const Proxy& x, const Proxy& y);
/// Any function of two operands that broadcasts.
Proxy combine(op::Function<> function, const Proxy& x, const Proxy& y);
Proxy clamp(const Proxy& x, double low, double high);

// These keep the reduced axes, with size 1.
Proxy sum(const Proxy& x, const Shape& axes);
Proxy mean(const Proxy& x, const Shape& axes);

/// Broadcasts by NumPy's rules.
Proxy matmul(const Proxy& a, const Proxy& b);
/// `bias` may be none.
Proxy linear(const Proxy& x, const Proxy& weight, const Proxy& bias);
Proxy softmax(const Proxy& x, int axis);
Proxy dropout(const Proxy& x, double share);

/// The only element, if the host knows it without waiting.
std::optional<IValue> known_number(const Proxy& x);
/// Waits for the elements, and returns them as ints, floats or bools.
IValues elements_of(const Proxy& x);
/// Waits for the only element, like Tensor.item().
IValue item_of(const Proxy& x);

}  // namespace emmex::torchscript
