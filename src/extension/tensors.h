#pragma once

// Arrays as an extension library sees them. It gets copies in the host's memory, so that it can't
// change an array behind the engine's back.

#include <deque>

#include "emmex/sparse.h"
#include "engine/memory.h"
#include "ir/value.h"

namespace emmex::extension {

struct Tensor {
  /// A copy of the array.
  explicit Tensor(const NDArray& array);
  /// Of zeros.
  Tensor(ir::Type tensor_type, Storage tensor_storage);

  /// Allocates a sparse tensor for that many values or rows.
  void allocate(std::int64_t index_count, std::int64_t row_start_count);
  /// A new array.
  NDArray array(Context context) const;

  ir::Type type;
  Storage storage;
  engine::Memory values;
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> row_starts;

 private:
  ir::Type values_type() const;
};

/// Tensors as the parallel lists that the entry points take. It borrows them.
struct TensorList {
  explicit TensorList(std::deque<Tensor>& tensors);

  int count;
  std::vector<const std::int64_t*> shapes;
  std::vector<int> ranks, dtypes, device_ids, storages;
  std::vector<void*> data, indices, row_starts;
  std::vector<std::size_t> versions;
  std::vector<const char*> devices;
  std::vector<std::int64_t> index_counts, row_start_counts;
};

}  // namespace emmex::extension
