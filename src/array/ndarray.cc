// NDArray's methods: creation, views, copies and reads.

#include "emmex/ndarray.h"

#include <cstring>

#include "array/sparse/entries.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "emmex/autograd.h"
#include "emmex/ops/creation.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/sampling.h"
#include "emmex/random.h"
#include "engine/placement.h"

namespace emmex {
namespace {

void check_bytes(const ir::Type& type, std::size_t size_bytes) {
  if (size_bytes == type.size_bytes()) return;
  fail("{} {} takes {} bytes, not {}", type.dtype, type.shape, type.size_bytes(), size_bytes);
}

ir::Type checked_type(DType dtype, const Shape& shape) {
  if (!shape.is_known()) fail("an array's shape must be known and not negative, but is {}", shape);
  return {dtype, shape};
}

NDArray view_of(const NDArray& source, std::int64_t first_element, const Shape& shape) {
  const ir::Type type = checked_type(source.dtype(), shape);
  const engine::Region& whole = region_of(source);
  NDArray view = array_over(
      {whole.buffer, whole.offset_bytes + first_element * size_of(type.dtype), type.size_bytes()},
      type);
  view.state().is_recorded_view = autograd::is_recording();
  if (is_recorded(source)) record_view(source, view);
  return view;
}

engine::Region region_over(const std::byte* data, std::size_t size_bytes) {
  return {
      std::make_shared<engine::Buffer>(const_cast<std::byte*>(data), size_bytes, cpu(), nullptr), 0,
      size_bytes};
}

// Operators read an empty shape as (1,) and a size of 0 as unknown, so these fill a flat view.
template <class Options>
NDArray generated(op::Function<Options> function, Options options, NDArray array) {
  options.shape = {array.size()};
  options.dtype = array.dtype();
  if (array.size() > 0) function.into(array.view(options.shape), {}, options);
  return array;
}

NDArray copy_as(const NDArray& source, DType dtype, Context context) {
  NDArray target = sparse::is_sparse(source)
                       ? sparse::zeros(storage_of(source), source.shape(), dtype, context)
                       : NDArray::empty(source.shape(), dtype, context);
  source.copy_to(target);
  return target;
}

}  // namespace

NDArray array_over(engine::Region region, ir::Type type) {
  return NDArray(
      std::make_shared<NDArray::State>(NDArray::State{std::move(region), std::move(type)}));
}

const engine::Region& region_of(const NDArray& array) {
  if (!sparse::is_sparse(array)) return array.state().region;
  fail("this needs a dense array, but got a {} one of shape {}", name_of(storage_of(array)),
       array.shape());
}

std::vector<engine::Region> regions_of(const std::vector<NDArray>& arrays) {
  return map_to_vector(arrays, region_of);
}

NDArray NDArray::empty(const Shape& shape, DType dtype, Context context) {
  ir::Type type = checked_type(dtype, shape);
  engine::Region region = engine::Region::allocate(type.size_bytes(), context);
  return array_over(std::move(region), std::move(type));
}

NDArray NDArray::zeros(const Shape& shape, DType dtype, Context context) {
  return generated(op::zeros, {}, empty(shape, dtype, context));
}

NDArray NDArray::ones(const Shape& shape, DType dtype, Context context) {
  return full(shape, 1, dtype, context);
}

NDArray NDArray::full(const Shape& shape, double value, DType dtype, Context context) {
  return generated(op::full, {.value = value}, empty(shape, dtype, context));
}

NDArray random::uniform(const Shape& shape, double low, double high, DType dtype, Context context) {
  return generated(op::random_uniform, {low, high}, NDArray::empty(shape, dtype, context));
}

NDArray random::normal(const Shape& shape, double mean, double deviation, DType dtype,
                       Context context) {
  return generated(op::random_normal, {mean, deviation}, NDArray::empty(shape, dtype, context));
}

NDArray NDArray::from_bytes(const Shape& shape, DType dtype, std::span<const std::byte> bytes,
                            Context context) {
  NDArray array = empty(shape, dtype, context);
  array.write_bytes(bytes);
  return array;
}

NDArray NDArray::from(const Shape& shape, std::initializer_list<float> values, Context context) {
  return from_bytes(shape, DType::kFloat32, std::as_bytes(std::span(values)), context);
}

NDArray::State& NDArray::state() const {
  if (state_ == nullptr) fail("this NDArray is a handle to no array");
  return *state_;
}

const Shape& NDArray::shape() const { return state().type.shape; }
DType NDArray::dtype() const { return state().type.dtype; }
Context NDArray::context() const { return state().region.buffer->context(); }
std::int64_t NDArray::size() const { return shape().size(); }
std::size_t NDArray::size_bytes() const { return state().type.size_bytes(); }

NDArray NDArray::at(std::int64_t index) const {
  if (shape().rank() == 0 || index < 0 || index >= shape()[0]) {
    fail(ErrorKind::kIndex, "index {} is out of range for shape {}", index, shape());
  }
  const Shape item = shape().without(0);
  return view_of(*this, index * item.size(), item);
}

NDArray NDArray::slice(std::int64_t begin, std::int64_t end) const {
  if (shape().rank() == 0 || begin < 0 || begin > end || end > shape()[0]) {
    fail(ErrorKind::kIndex, "the range from {} to {} is not within shape {}", begin, end, shape());
  }
  return view_of(*this, begin * shape().without(0).size(), shape().with(0, end - begin));
}

NDArray NDArray::view(const Shape& new_shape) const {
  if (new_shape.size() != size())
    fail("an array of shape {} can't be viewed as {}", shape(), new_shape);
  return view_of(*this, 0, new_shape);
}

NDArray NDArray::copy() const { return op::identity(*this); }

void NDArray::copy_to(const NDArray& target) const {
  op::cast.into(target, {*this}, {target.dtype()});
}

NDArray NDArray::as_type(DType new_dtype) const {
  if (new_dtype == dtype()) return *this;
  return sparse::is_sparse(*this) ? copy_as(*this, new_dtype, context())
                                  : op::cast(*this, {new_dtype});
}

NDArray NDArray::to(Context new_context) const {
  return new_context == context() ? *this : copy_as(*this, dtype(), new_context);
}

void NDArray::write_bytes(std::span<const std::byte> bytes) const {
  check_bytes(state().type, bytes.size());
  engine::run_now({{}, {region_of(*this)}, true}, [&](const engine::Access& access) {
    const engine::Region& target = access.writes[0];
    if (!target.buffer->is_plain())
      return engine::transfer(region_over(bytes.data(), bytes.size()), target);
    if (!bytes.empty()) std::memcpy(target.data(), bytes.data(), bytes.size());
  });
}

std::vector<std::byte> bytes_of(const NDArray& array) {
  std::vector<std::byte> bytes(array.size_bytes());
  array.read_bytes(bytes);
  return bytes;
}

void NDArray::read_bytes(std::span<std::byte> bytes) const {
  check_bytes(state().type, bytes.size());
  if (sparse::is_sparse(*this)) return sparse::converted(*this, Storage::kDense).read_bytes(bytes);
  engine::run_now({{state().region}, {}, true}, [&](const engine::Access& access) {
    const engine::Region& source = access.reads[0];
    if (!source.buffer->is_plain())
      return engine::transfer(source, region_over(bytes.data(), bytes.size()));
    if (!bytes.empty()) std::memcpy(bytes.data(), source.data(), bytes.size());
  });
}

void NDArray::wait() const {
  if (sparse::is_sparse(*this)) return sparse::parts_of(*this).values.wait();
  engine::wait_then({{state().region}, {}});
}

void NDArray::attach_grad(GradReq request) const {
  autograd::mark_variable(*this, sparse::zeros(storage_of(*this), shape(), dtype(), context()),
                          request);
}

NDArray NDArray::grad() const {
  const autograd::TapeNode* const node = autograd::variable_of(*this);
  return node == nullptr ? NDArray() : node->gradient;
}

NDArray NDArray::detach() const {
  return NDArray(std::make_shared<State>(State{state().region, state().type, {}, state().sparse}));
}

void NDArray::backward() const { autograd::backward({*this}); }

}  // namespace emmex
