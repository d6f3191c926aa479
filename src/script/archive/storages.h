#pragma once

// An archive's tensors are views of storages, each of which is one entry.

#include <map>

#include "base/file.h"
#include "script/value.h"

namespace emmex::script {

/// By their names below the archive's top folder.
using Entries = std::map<std::string, Bytes, std::less<>>;

/// In elements.
struct StorageView {
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;

  bool operator==(const StorageView&) const = default;
};

class Storages {
 public:
  Storages(const Entries& entries, std::string folder);

  /// A row-major copy of the view, and the same array for the same view. Scripts can't write to
  /// an array whose view shares elements or is in another order.
  NDArray array(const std::string& key, DType dtype, const StorageView& view);

 private:
  struct Made {
    StorageView view;
    std::int64_t end;
    NDArray array;
    bool is_shared = false;
  };

  const Entries& entries_;
  std::string folder_;
  std::size_t spare_bytes_;
  /// By their storages' keys.
  std::map<std::string, std::vector<Made>> made_;
};

}  // namespace emmex::script
