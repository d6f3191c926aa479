#pragma once

// Views and in-place writes over immutable proxies. Tensors share a Storage, which holds the latest
// proxy for all its elements, and each tensor knows the steps from that to its own view.

#include <optional>

#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

/// Storages that may be one and the same in PyTorch. After a write to one, the others can't be
/// read.
struct AliasGroup {
  std::uint64_t writes = 0;
  bool includes_an_array = false;
};

struct Storage {
  Proxy proxy;
  std::uint64_t version = 0;
  /// The caller's or the module's array, which gets what is written here.
  NDArray origin{};
  std::shared_ptr<AliasGroup> alias_group{};
  std::uint64_t alias_writes_seen = 0;
};

struct ViewStep {
  enum class Kind { kReshape, kPermute, kSlice, kExpand, kDetach };

  Kind kind = Kind::kReshape;
  /// The result's shape.
  Shape shape;
  /// The axes of a permutation, or the one of a slice.
  Shape axes{};
  Dim begin{};
  std::int64_t step = 1;
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  std::vector<ViewStep> steps;
  /// The view of the storage at `version`.
  Proxy proxy;
  std::uint64_t version = 0;
  /// The strides that PyTorch would have, if known. They decide whether `reshape` copies.
  std::optional<Shape> strides;
};

/// A row-major tensor with a storage of its own.
Tensor fresh(Proxy proxy);
/// The tensor's current elements.
const Proxy& read(const Tensor& tensor);
/// Overwrites the tensor with a proxy, which is cast and broadcast to fit.
void write(const Tensor& tensor, const Proxy& proxy);

/// A view by any step but kReshape.
Tensor view(const Tensor& source, ViewStep step);
/// A view in that shape; throws if the strides are known to rule that out.
Tensor view_as(const Tensor& source, const Shape& shape);
/// A view where the strides allow it, and else a copy.
Tensor reshaped(const Tensor& source, const Shape& shape);
/// The tensor itself if it is row-major, and else a copy.
Tensor contiguous(const Tensor& source);
/// A new tensor with these elements, which in PyTorch might be a view of `source`.
Tensor possible_view_of(const Tensor& source, Proxy proxy);

/// None where the strides aren't known.
std::optional<bool> is_contiguous(const Tensor& tensor);
/// Whether its axes are known to lie in memory in their own order, which results then inherit.
bool has_ordered_axes(const Tensor& tensor);

}  // namespace emmex::torchscript
