#pragma once

// PyTorch's tensors alias and change, and proxies do neither. So tensors share a Storage, which
// holds the latest proxy for all its elements, and each knows the steps from that to its own view.

#include <optional>

#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

/// Storages that PyTorch might have made one. After a write to one, the others can't be read.
struct Twins {
  std::uint64_t writes = 0;
  bool include_an_array = false;
};

struct Storage {
  Proxy proxy;
  std::uint64_t version = 0;
  /// The caller's or the module's array, which gets what is written here.
  NDArray origin{};
  std::shared_ptr<Twins> twins{};
  std::uint64_t twin_writes_seen = 0;
};

struct ViewStep {
  enum class Kind { kReshape, kPermute, kSlice, kExpand, kDetach };

  Kind kind = Kind::kReshape;
  /// The result's.
  Shape shape;
  /// Those of a permutation, or the one of a slice.
  Shape axes{};
  std::int64_t begin = 0;
  std::int64_t step = 1;
};

struct TensorState {
  std::shared_ptr<Storage> storage;
  std::vector<ViewStep> steps;
  /// The view of the storage at `version`.
  Proxy proxy;
  std::uint64_t version = 0;
  /// Those that PyTorch would have, where they are known. They decide what `reshape` copies.
  std::optional<Shape> strides;
};

/// A row-major tensor with a storage of its own.
Tensor fresh(Proxy proxy);
/// Its present elements.
const Proxy& read(const Tensor& tensor);
/// Overwrites it with a proxy that converts and broadcasts to it.
void write(const Tensor& tensor, const Proxy& proxy);

/// A view by any step but kReshape.
Tensor view(const Tensor& source, ViewStep step);
/// A view in that shape; throws if the strides are known to rule that out.
Tensor view_as(const Tensor& source, const Shape& shape);
/// A view where the strides allow it, and else a copy.
Tensor reshaped(const Tensor& source, const Shape& shape);
/// The tensor itself if it is row-major, and else a copy.
Tensor contiguous(const Tensor& source);
/// A tensor of that proxy, of which PyTorch might have made a view of `source`.
Tensor twin_of(const Tensor& source, Proxy proxy);

/// None where the strides aren't known.
std::optional<bool> is_contiguous(const Tensor& tensor);
/// Whether its axes are known to lie in memory in their own order, which results then inherit.
bool has_ordered_axes(const Tensor& tensor);

}  // namespace emmex::torchscript
