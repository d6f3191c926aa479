#include "train/process_group.h"

namespace emmex::train {

Bytes ProcessGroup::broadcast_bytes(const std::string& name, Bytes bytes) const {
  if (!store_) return bytes;
  const NDArray size = NDArray::from({1}, std::vector<std::int64_t>{std::ssize(bytes)});
  broadcast({{"size of " + name, size}});
  bytes.resize(size.item<std::int64_t>());
  const NDArray content = NDArray::from_bytes({std::ssize(bytes)}, DType::kUint8, bytes);
  broadcast({{name, content}});
  content.read_bytes(bytes);
  return bytes;
}

void ProcessGroup::broadcast(const ByName<NDArray>& arrays) const {
  if (!store_) return;
  KVStore::Entries entries;
  for (const auto& [name, array] : arrays) entries.emplace_back("first " + name, array);
  store_->broadcast(entries, entries);
}

void ProcessGroup::all_reduce(const std::string& name, const NDArray& array, int priority) {
  if (!store_) return;
  const KVStore::Entries entries = {{name, array}};
  if (initialized_.insert(name).second)
    store_->init({{name, NDArray::zeros(array.shape(), array.dtype())}});
  store_->push_pull(entries, entries, priority);
}

std::vector<double> ProcessGroup::all_reduce_numbers(const std::string& name,
                                                     std::vector<double> numbers) {
  if (!store_) return numbers;
  const NDArray array = NDArray::from({std::ssize(numbers)}, numbers);
  all_reduce(name, array);
  return array.to_vector<double>();
}

}  // namespace emmex::train
