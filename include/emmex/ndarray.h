#pragma once

// NDArray, the n-dimensional array.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "emmex/context.h"
#include "emmex/dtype.h"
#include "emmex/shape.h"

namespace emmex {

/// What a backward pass does with a gradient's array. The numbers are MXNet's.
enum class GradReq { kNull = 0, kWrite = 1, kAdd = 3 };

/// A handle to an array, which is row-major unless it is sparse. Copies of the handle name the
/// same. Operators return at once and compute in the background. Reading waits, and raises their
/// errors.
class NDArray {
 public:
  struct State;

  /// A handle to no array.
  NDArray() = default;
  explicit NDArray(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// An array whose elements have no particular values.
  static NDArray empty(const Shape& shape, DType dtype = DType::kFloat32, Context context = cpu());
  static NDArray zeros(const Shape& shape, DType dtype = DType::kFloat32, Context context = cpu());
  static NDArray ones(const Shape& shape, DType dtype = DType::kFloat32, Context context = cpu());
  static NDArray full(const Shape& shape, double value, DType dtype = DType::kFloat32,
                      Context context = cpu());
  /// Copies raw elements, which must fill the shape exactly.
  static NDArray from_bytes(const Shape& shape, DType dtype, std::span<const std::byte> bytes,
                            Context context = cpu());
  /// Copies a vector, array or span; the dtype is that of its elements.
  template <std::ranges::contiguous_range Range>
  static NDArray from(const Shape& shape, const Range& values, Context context = cpu()) {
    return from_bytes(shape, dtype_of<std::ranges::range_value_t<Range>>(),
                      std::as_bytes(std::span(values)), context);
  }
  /// Copies a list of numbers as float32.
  static NDArray from(const Shape& shape, std::initializer_list<float> values,
                      Context context = cpu());

  bool is_none() const { return state_ == nullptr; }
  const Shape& shape() const;
  DType dtype() const;
  Context context() const;
  /// The number of elements.
  std::int64_t size() const;
  std::size_t size_bytes() const;

  /// One index of the first axis, sharing this array's storage.
  NDArray at(std::int64_t index) const;
  /// A range of the first axis, sharing this array's storage.
  NDArray slice(std::int64_t begin, std::int64_t end) const;
  /// The same storage under another shape of the same size.
  NDArray view(const Shape& shape) const;

  /// A new array with the same elements.
  NDArray copy() const;
  /// Overwrites an array of the same shape, converting to its dtype and context.
  void copy_to(const NDArray& target) const;
  /// This array if it has that dtype, else a converted copy.
  NDArray as_type(DType dtype) const;
  /// This array if it is on that context, else a copy there.
  NDArray to(Context context) const;

  /// Overwrites all elements; `bytes` may be reused on return.
  void write_bytes(std::span<const std::byte> bytes) const;
  /// Waits for the elements and copies all of them out.
  void read_bytes(std::span<std::byte> bytes) const;
  /// Waits for the elements and returns them converted to T.
  template <Element T = float>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {  // std::vector<bool> has no bytes to read into.
      const std::vector<std::uint8_t> flags = converted(DType::kBool).to_vector<std::uint8_t>();
      return {flags.begin(), flags.end()};
    } else {
      std::vector<T> values(size());
      converted(dtype_of<T>()).read_bytes(std::as_writable_bytes(std::span(values)));
      return values;
    }
  }
  /// The only element of an array of size one, converted to T.
  template <Element T = float>
  T item() const {
    return detach().view({1}).to_vector<T>()[0];
  }
  /// Waits until the elements are computed, and raises the error of work that failed to.
  void wait() const;

  /// Makes this array a variable of autograd, with a gradient of zeros; its history is cut off.
  void attach_grad(GradReq request = GradReq::kWrite) const;
  /// The gradient that attach_grad gave it, or a handle to no array.
  NDArray grad() const;
  /// The same storage, without history.
  NDArray detach() const;
  /// Computes the gradients of the sum of this array's elements; see autograd::backward.
  void backward() const;

  /// The library's own view of the array; throws for a handle to none.
  State& state() const;
  /// Like state(), for a holder that must not keep the array alive.
  std::weak_ptr<State> weak_state() const { return state_; }

 private:
  NDArray converted(DType dtype) const { return detach().as_type(dtype); }

  std::shared_ptr<State> state_;
};

}  // namespace emmex
