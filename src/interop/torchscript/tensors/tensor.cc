#include "interop/torchscript/tensors/tensor.h"

#include <algorithm>

#include "base/error.h"
#include "base/shape_env.h"
#include "interop/torchscript/tensors/proxies.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

using Kind = ViewStep::Kind;

constexpr std::size_t kMaxViewSteps = 64;
constexpr const char* kUnknownSharing =
    "whether reshape, flatten or contiguous made a copy here depends on PyTorch's memory layout, "
    "so a write to one of the two tensors is refused; use view() to share or clone() to copy";

// Strides decide only what shares memory, for which an open dimension's hint stands in.
Shape row_major_strides(const Shape& shape) {
  if (shape.is_symbolic()) return row_major_strides(Sizes()(shape));
  Shape strides = shape;
  std::int64_t stride = shape.size() == 0 ? 0 : 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// Each new axis must lie within a run of old axes that are evenly spaced in memory.
std::optional<Shape> reshaped_strides(const Shape& old, const Shape& strides, const Shape& shape) {
  if (old.is_symbolic() || shape.is_symbolic())
    return reshaped_strides(Sizes()(old), strides, Sizes()(shape));
  if (old.size() <= 1) return row_major_strides(shape);
  Shape result = shape;
  int next = old.rank() - 1;
  std::int64_t run_dimension = 1;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (; run_dimension % shape[axis] != 0; --next) {
      if (old[next] == 1) continue;
      if (run_dimension == 1) stride = strides[next];
      if (strides[next] != stride * run_dimension) return std::nullopt;
      run_dimension *= old[next];
    }
    result[axis] = stride;
    stride *= shape[axis];
    run_dimension /= shape[axis];
  }
  return result;
}

Shape strides_after(const ViewStep& step, const Shape& shape, Shape strides) {
  if (step.kind == Kind::kSlice && step.shape.dim(static_cast<int>(step.axes[0])).hint() > 1)
    strides[static_cast<int>(step.axes[0])] *= step.step;
  if (step.kind == Kind::kPermute) {
    Shape permuted;
    for (const std::int64_t axis : step.axes) permuted.push_back(strides[static_cast<int>(axis)]);
    return permuted;
  }
  if (step.kind != Kind::kExpand) return strides;
  const int added = step.shape.rank() - shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis).hint() != step.shape.dim(axis + added).hint()) strides[axis] = 0;
  }
  return Shape::filled(added, 0).followed_by(strides);
}

Proxy stepped(const Proxy& x, const ViewStep& step) {
  switch (step.kind) {
    case Kind::kReshape:
      return reshape(x, step.shape);
    case Kind::kPermute:
      return transpose(x, step.axes);
    case Kind::kSlice: {
      const int axis = static_cast<int>(step.axes[0]);
      return slice(x, axis, step.begin, step.shape.dim(axis), step.step);
    }
    case Kind::kExpand:
      return broadcast_to(x, step.shape);
    default:
      return without_gradient(x);
  }
}

// `whole`, with the elements that the view step selects replaced by `part`.
Proxy with_view_replaced(const Proxy& whole, const ViewStep& step, const Proxy& part) {
  if (step.kind == Kind::kSlice)
    return with_slice(whole, part, static_cast<int>(step.axes[0]), step.begin, step.step);
  if (step.kind == Kind::kPermute) {
    Shape inverse = step.axes;
    for (int axis = 0; axis < inverse.rank(); ++axis)
      inverse[static_cast<int>(step.axes[axis])] = axis;
    return transpose(part, inverse);
  }
  if (part.shape().count() != whole.shape().count())
    fail("a tensor that expand() made can't be written to, as its elements share memory");
  return reshape(part, whole.shape());
}

Tensor extended(const Tensor& source, ViewStep step, std::optional<Shape> strides) {
  Proxy proxy = stepped(read(source), step);
  if (source->steps.size() >= kMaxViewSteps) return possible_view_of(source, std::move(proxy));
  Tensor result = std::make_shared<TensorState>(*source);
  result->proxy = std::move(proxy);
  result->strides = std::move(strides);
  result->steps.push_back(std::move(step));
  return result;
}

void check_size(const Shape& old, const Shape& shape) {
  if (!shape.is_known() || old.count() != shape.count())
    fail("a tensor of shape {} can't take the shape {}", old, shape);
}

}  // namespace

Tensor fresh(Proxy proxy) {
  auto storage = std::make_shared<Storage>(Storage{proxy});
  Shape strides = row_major_strides(proxy.shape());
  return std::make_shared<TensorState>(
      TensorState{std::move(storage), {}, std::move(proxy), 0, std::move(strides)});
}

const Proxy& read(const Tensor& tensor) {
  const Storage& storage = *tensor->storage;
  if (storage.alias_group != nullptr && storage.alias_group->writes != storage.alias_writes_seen)
    fail(ErrorKind::kNotImplemented, "{}", kUnknownSharing);
  if (tensor->version != storage.version) {
    Proxy proxy = storage.proxy;
    for (const ViewStep& step : tensor->steps) proxy = stepped(proxy, step);
    tensor->proxy = std::move(proxy);
    tensor->version = storage.version;
  }
  return tensor->proxy;
}

void write(const Tensor& tensor, const Proxy& proxy) {
  const Proxy old = read(tensor);
  Storage& storage = *tensor->storage;
  Proxy part = broadcast_to(cast(proxy, old.dtype()), old.shape());
  if (part == old || old.shape().is_empty()) return;
  if (!storage.origin.is_none()) {
    Run::current().check_writable(storage.origin);
  } else if (storage.alias_group != nullptr && storage.alias_group->includes_an_array) {
    fail(ErrorKind::kNotImplemented, "{}", kUnknownSharing);
  }
  Proxies wholes = {storage.proxy};
  for (std::size_t i = 0; i + 1 < tensor->steps.size(); ++i)
    wholes.push_back(stepped(wholes.back(), tensor->steps[i]));
  for (std::size_t i = tensor->steps.size(); i-- > 0;)
    part = with_view_replaced(wholes[i], tensor->steps[i], part);
  storage.proxy = std::move(part);
  ++storage.version;
  if (storage.alias_group != nullptr) storage.alias_writes_seen = ++storage.alias_group->writes;
  read(tensor);  // It would otherwise keep the old proxy, and so have that stored.
}

Tensor view(const Tensor& source, ViewStep step) {
  std::optional<Shape> strides;
  if (source->strides) strides = strides_after(step, source->proxy.shape(), *source->strides);
  return extended(source, std::move(step), std::move(strides));
}

Tensor view_as(const Tensor& source, const Shape& shape) {
  const Shape& old = source->proxy.shape();
  check_size(old, shape);
  std::optional<Shape> strides;
  if (source->strides) {
    strides = reshaped_strides(old, *source->strides, shape);
    if (!strides) {
      fail("a tensor of shape {} with strides {} has no view of shape {}; use reshape()", old,
           *source->strides, shape);
    }
  }
  return extended(source, {Kind::kReshape, shape}, std::move(strides));
}

Tensor reshaped(const Tensor& source, const Shape& shape) {
  const Shape old = read(source).shape();
  check_size(old, shape);
  if (surely_equal(old, shape)) return source;
  if (!source->strides) return possible_view_of(source, reshape(read(source), shape));
  if (reshaped_strides(old, *source->strides, shape)) return view_as(source, shape);
  return fresh(reshape(read(source), shape));
}

Tensor contiguous(const Tensor& source) {
  if (const std::optional<bool> is_already = is_contiguous(source))
    return *is_already ? source : fresh(read(source));
  Tensor result = possible_view_of(source, read(source));
  result->strides = row_major_strides(result->proxy.shape());
  return result;
}

Tensor possible_view_of(const Tensor& source, Proxy proxy) {
  Storage& old = *source->storage;
  if (old.alias_group == nullptr)
    old.alias_group = std::make_shared<AliasGroup>(AliasGroup{0, !old.origin.is_none()});
  Tensor result = fresh(std::move(proxy));
  result->strides.reset();
  result->storage->alias_group = old.alias_group;
  result->storage->alias_writes_seen = old.alias_group->writes;
  return result;
}

std::optional<bool> is_contiguous(const Tensor& tensor) {
  const Shape shape = Sizes()(tensor->proxy.shape());
  if (shape.size() <= 1) return true;
  if (!tensor->strides) return std::nullopt;
  const Shape wanted = row_major_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && (*tensor->strides)[axis] != wanted[axis]) return false;
  }
  return true;
}

bool has_ordered_axes(const Tensor& tensor) {
  const Shape& shape = tensor->proxy.shape();
  int long_axes = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) long_axes += shape.dim(axis).hint() != 1 ? 1 : 0;
  if (long_axes <= 1) return true;
  if (!tensor->strides) return false;
  std::int64_t inner = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const std::int64_t stride = (*tensor->strides)[axis];
    if (shape.dim(axis).hint() > 1 && stride != 0 && stride < std::exchange(inner, stride))
      return false;
  }
  return true;
}

}  // namespace emmex::torchscript
