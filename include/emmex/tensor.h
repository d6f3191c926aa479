#pragma once

// Arithmetic for any Tensor. Two tensors broadcast as in NumPy and must have one dtype.

#include <utility>

#include "emmex/ndarray.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/matrix.h"
#include "emmex/symbol.h"

namespace emmex {

// clang-format off
template <Tensor T> T operator-(const T& x) { return op::negative(x); }

template <Tensor T> T operator+(const T& x, const T& y) { return op::broadcast_add(x, y); }
template <Tensor T> T operator+(const T& x, double y) { return op::plus_scalar(x, {y}); }
template <Tensor T> T operator+(double x, const T& y) { return op::plus_scalar(y, {x}); }

template <Tensor T> T operator-(const T& x, const T& y) { return op::broadcast_sub(x, y); }
template <Tensor T> T operator-(const T& x, double y) { return op::minus_scalar(x, {y}); }
template <Tensor T> T operator-(double x, const T& y) { return op::rminus_scalar(y, {x}); }

template <Tensor T> T operator*(const T& x, const T& y) { return op::broadcast_mul(x, y); }
template <Tensor T> T operator*(const T& x, double y) { return op::mul_scalar(x, {y}); }
template <Tensor T> T operator*(double x, const T& y) { return op::mul_scalar(y, {x}); }

template <Tensor T> T operator/(const T& x, const T& y) { return op::broadcast_div(x, y); }
template <Tensor T> T operator/(const T& x, double y) { return op::div_scalar(x, {y}); }
template <Tensor T> T operator/(double x, const T& y) { return op::rdiv_scalar(y, {x}); }

template <Tensor T> T pow(const T& x, const T& y) { return op::broadcast_power(x, y); }
template <Tensor T> T pow(const T& x, double y) { return op::power_scalar(x, {y}); }
template <Tensor T> T pow(double x, const T& y) { return op::rpower_scalar(y, {x}); }

template <Tensor T> T maximum(const T& x, const T& y) { return op::broadcast_maximum(x, y); }
template <Tensor T> T maximum(const T& x, double y) { return op::maximum_scalar(x, {y}); }
template <Tensor T> T maximum(double x, const T& y) { return op::maximum_scalar(y, {x}); }

template <Tensor T> T minimum(const T& x, const T& y) { return op::broadcast_minimum(x, y); }
template <Tensor T> T minimum(const T& x, double y) { return op::minimum_scalar(x, {y}); }
template <Tensor T> T minimum(double x, const T& y) { return op::minimum_scalar(y, {x}); }

// A comparison returns a tensor of ones and zeros in its operands' dtype.
template <Tensor T> T operator==(const T& x, const T& y) { return op::broadcast_equal(x, y); }
template <Tensor T> T operator==(const T& x, double y) { return op::equal_scalar(x, {y}); }
template <Tensor T> T operator==(double x, const T& y) { return op::equal_scalar(y, {x}); }

template <Tensor T> T operator!=(const T& x, const T& y) { return op::broadcast_not_equal(x, y); }
template <Tensor T> T operator!=(const T& x, double y) { return op::not_equal_scalar(x, {y}); }
template <Tensor T> T operator!=(double x, const T& y) { return op::not_equal_scalar(y, {x}); }

template <Tensor T> T operator<(const T& x, const T& y) { return op::broadcast_lesser(x, y); }
template <Tensor T> T operator<(const T& x, double y) { return op::lesser_scalar(x, {y}); }
template <Tensor T> T operator<(double x, const T& y) { return op::greater_scalar(y, {x}); }

template <Tensor T> T operator<=(const T& x, const T& y) { return op::broadcast_lesser_equal(x, y); }
template <Tensor T> T operator<=(const T& x, double y) { return op::lesser_equal_scalar(x, {y}); }
template <Tensor T> T operator<=(double x, const T& y) { return op::greater_equal_scalar(y, {x}); }

template <Tensor T> T operator>(const T& x, const T& y) { return op::broadcast_greater(x, y); }
template <Tensor T> T operator>(const T& x, double y) { return op::greater_scalar(x, {y}); }
template <Tensor T> T operator>(double x, const T& y) { return op::lesser_scalar(y, {x}); }

template <Tensor T> T operator>=(const T& x, const T& y) { return op::broadcast_greater_equal(x, y); }
template <Tensor T> T operator>=(const T& x, double y) { return op::greater_equal_scalar(x, {y}); }
template <Tensor T> T operator>=(double x, const T& y) { return op::lesser_equal_scalar(y, {x}); }
// clang-format on

/// The sum of products over the last axis of x and the first of y.
template <Tensor T>
T dot(const T& x, const T& y) {
  return op::dot(x, y);
}

/// The same elements under another shape, with Reshape's codes: -1 infers a dimension, 0 keeps one.
template <Tensor T>
T reshape(const T& x, Shape shape) {
  return op::reshape(x, {.shape = std::move(shape)});
}

/// The axes in the given order, or reversed.
template <Tensor T>
T transpose(const T& x, Shape axes = {}) {
  return op::transpose(x, {.axes = std::move(axes)});
}

namespace op {
/// Overwrites an NDArray's elements with a function of them, or points a Symbol at the new node.
template <Tensor T, class Options>
T& update(T& x, Function<Options> function, const std::vector<T>& inputs, Options options = {}) {
  if constexpr (std::same_as<T, NDArray>) {
    function.into(x, inputs, options);
  } else {
    x = function(inputs, options);
  }
  return x;
}
}  // namespace op

// clang-format off
template <Tensor T> T& operator+=(T& x, const T& y) { return op::update(x, op::broadcast_add, {x, y}); }
template <Tensor T> T& operator-=(T& x, const T& y) { return op::update(x, op::broadcast_sub, {x, y}); }
template <Tensor T> T& operator*=(T& x, const T& y) { return op::update(x, op::broadcast_mul, {x, y}); }
template <Tensor T> T& operator/=(T& x, const T& y) { return op::update(x, op::broadcast_div, {x, y}); }
template <Tensor T> T& pow_in_place(T& x, const T& y) { return op::update(x, op::broadcast_power, {x, y}); }

template <Tensor T> T& operator+=(T& x, double y) { return op::update(x, op::plus_scalar, {x}, {y}); }
template <Tensor T> T& operator-=(T& x, double y) { return op::update(x, op::minus_scalar, {x}, {y}); }
template <Tensor T> T& operator*=(T& x, double y) { return op::update(x, op::mul_scalar, {x}, {y}); }
template <Tensor T> T& operator/=(T& x, double y) { return op::update(x, op::div_scalar, {x}, {y}); }
template <Tensor T> T& pow_in_place(T& x, double y) { return op::update(x, op::power_scalar, {x}, {y}); }
// clang-format on

}  // namespace emmex
