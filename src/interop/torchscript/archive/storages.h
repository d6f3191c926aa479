#pragma once

// The storages of an archive. Each is one zip entry, and tensors are views of them.

#include <map>

#include "base/file.h"
#include "interop/torchscript/ivalue.h"

namespace emmex::torchscript {

/// By their names below the archive's top folder.
using Entries = std::map<std::string, Bytes, std::less<>>;

/// The offset and the strides count elements, not bytes.
struct StorageView {
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;
};

class Storages {
 public:
  Storages(const Entries& entries, std::string folder);
  /// For tensors that were saved without their elements: each array is empty, but has its dtype.
  Storages() = default;

  /// A row-major copy of the view, and the same array for the same view. Scripts can't write to
  /// an array whose view shares elements or is in another order.
  NDArray array(const std::string& key, DType dtype, const StorageView& view);

 private:
  /// The elements from its map key up to `end`, and the only array that views them, if just one
  /// does.
  struct Stretch {
    std::int64_t end;
    NDArray sole_array;
  };
  struct Made {
    /// By their dtypes, offsets, shapes and strides.
    std::map<std::vector<std::int64_t>, NDArray> arrays;
    /// They don't overlap.
    std::map<std::int64_t, Stretch> stretches;

    void cover(std::int64_t begin, std::int64_t end, const NDArray& array);
  };

  const Entries* entries_ = nullptr;
  std::string folder_;
  std::size_t spare_bytes_ = 0;
  /// By their storages' keys.
  std::map<std::string, Made> made_;
};

}  // namespace emmex::torchscript
