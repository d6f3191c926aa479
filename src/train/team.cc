#include "train/team.h"

namespace emmex::train {

Bytes Team::from_leader(const std::string& name, Bytes bytes) const {
  if (!store_) return bytes;
  const NDArray size = NDArray::from({1}, std::vector<std::int64_t>{std::ssize(bytes)});
  take_from_leader({{"size of " + name, size}});
  bytes.resize(size.item<std::int64_t>());
  const NDArray content = NDArray::from_bytes({std::ssize(bytes)}, DType::kUint8, bytes);
  take_from_leader({{name, content}});
  content.read_bytes(bytes);
  return bytes;
}

void Team::take_from_leader(const ByName<NDArray>& arrays) const {
  if (!store_) return;
  KVStore::Entries entries;
  for (const auto& [name, array] : arrays) entries.emplace_back("first " + name, array);
  store_->broadcast(entries, entries);
}

void Team::sum(const std::string& name, const NDArray& array, int priority) {
  if (!store_) return;
  const KVStore::Entries entries = {{name, array}};
  if (summed_.insert(name).second)
    store_->init({{name, NDArray::zeros(array.shape(), array.dtype())}});
  store_->push_pull(entries, entries, priority);
}

std::vector<double> Team::sums(const std::string& name, std::vector<double> numbers) {
  if (!store_) return numbers;
  const NDArray array = NDArray::from({std::ssize(numbers)}, numbers);
  sum(name, array);
  return array.to_vector<double>();
}

}  // namespace emmex::train
