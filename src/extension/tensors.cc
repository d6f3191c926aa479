#include "extension/tensors.h"

#include <algorithm>
#include <atomic>

#include "array/sparse/parts.h"
#include "base/error.h"

namespace emmex::extension {

Tensor::Tensor(const NDArray& array)
    : type{array.dtype(), array.shape()}, storage(storage_of(array)) {
  if (storage != Storage::kDense) {
    sparse::check_format(array);
    indices = sparse::indices(array).to_vector<std::int64_t>();
  }
  if (storage == Storage::kCsr) row_starts = sparse::row_starts(array).to_vector<std::int64_t>();
  const NDArray stored = storage == Storage::kDense ? array : sparse::values(array);
  values = engine::Memory(stored.size_bytes());
  stored.read_bytes({values.data(), stored.size_bytes()});
}

Tensor::Tensor(ir::Type tensor_type, Storage tensor_storage)
    : type(std::move(tensor_type)), storage(tensor_storage) {
  if (storage != Storage::kDense && type.shape.rank() == 0) fail("a scalar can't be sparse");
  allocate(0, storage == Storage::kCsr ? type.shape[0] + 1 : 0);
}

ir::Type Tensor::values_type() const {
  if (storage == Storage::kDense) return type;
  const std::int64_t count = std::ssize(indices);
  return {type.dtype, storage == Storage::kCsr ? Shape{count} : type.shape.with(0, count)};
}

void Tensor::allocate(std::int64_t index_count, std::int64_t row_start_count) {
  if (index_count < 0 || row_start_count < 0)
    fail("a sparse output can't have {} indices and {} row starts", index_count, row_start_count);
  indices.assign(index_count, 0);
  row_starts.assign(row_start_count, 0);
  values = engine::Memory(values_type().size_bytes());
  std::fill_n(values.data(), values_type().size_bytes(), std::byte{0});
}

NDArray Tensor::array(Context context) const {
  const ir::Type held = values_type();
  NDArray dense =
      NDArray::from_bytes(held.shape, held.dtype, {values.data(), held.size_bytes()}, context);
  if (storage == Storage::kDense) return dense;
  const NDArray index_array = sparse::array_of(indices, context);
  if (storage == Storage::kRowSparse) return sparse::row_sparse(type.shape, dense, index_array);
  return sparse::csr(type.shape, dense, index_array, sparse::array_of(row_starts, context));
}

TensorList::TensorList(std::deque<Tensor>& tensors) : count(static_cast<int>(tensors.size())) {
  // A copy may lie where an earlier one lay, so each has a version of its own.
  static std::atomic<std::size_t> last_version = 0;
  for (Tensor& tensor : tensors) {
    shapes.push_back(std::to_address(tensor.type.shape.begin()));
    ranks.push_back(tensor.type.shape.rank());
    dtypes.push_back(static_cast<int>(tensor.type.dtype));
    device_ids.push_back(0);
    storages.push_back(static_cast<int>(tensor.storage));
    data.push_back(tensor.values.data());
    indices.push_back(tensor.indices.data());
    row_starts.push_back(tensor.row_starts.data());
    versions.push_back(++last_version);
    devices.push_back("cpu");
    index_counts.push_back(std::ssize(tensor.indices));
    row_start_counts.push_back(std::ssize(tensor.row_starts));
  }
}

}  // namespace emmex::extension
