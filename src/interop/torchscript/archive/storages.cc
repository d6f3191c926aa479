#include "interop/torchscript/archive/storages.h"

#include <algorithm>

#include "interop/torchscript/tensors/run.h"
#include "io/formats/binary.h"

namespace emmex::torchscript {
namespace {

// Views may repeat elements, so a small archive could ask for any amount of memory.
constexpr std::size_t kSpareBytes = std::size_t{1} << 30;
constexpr std::size_t kCopiesOfEachByte = 8;

// One past the last element of the storage that the view reaches.
std::int64_t checked_end(const StorageView& view, std::int64_t count) {
  const Shape& shape = view.shape;
  if (!shape.is_known() || !view.strides.is_known() || view.offset < 0 ||
      shape.rank() != view.strides.rank() || shape.rank() > formats::kMaxRank)
    fail("no tensor has the shape {}, the strides {} and the offset {}", shape, view.strides,
         view.offset);
  if (shape.size() == 0) return view.offset;
  std::int64_t slack = count - 1 - view.offset;
  for (int axis = 0; axis < shape.rank() && slack >= 0; ++axis)
    slack -= Shape{shape[axis] - 1, view.strides[axis]}.size();
  if (slack < 0)
    fail("a tensor of shape {} reaches beyond its storage of {} elements", shape, count);
  return count - slack;
}

bool is_row_major(const StorageView& view) {
  std::int64_t stride = 1;
  for (int axis = view.shape.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != stride) return false;
    stride *= view.shape[axis];
  }
  return true;
}

// Fills `target` with the part of the view from that axis on, which starts at `source`.
void gather(ByteView source, const StorageView& view, int axis, std::size_t item_bytes,
            std::span<std::byte> target) {
  if (target.size() == item_bytes) {
    std::memcpy(target.data(), source.data(), item_bytes);
    return;
  }
  const std::size_t part_bytes = target.size() / view.shape[axis];
  const std::int64_t distinct = view.strides[axis] == 0 ? 1 : view.shape[axis];
  for (std::int64_t i = 0; i < distinct; ++i) {
    gather(source.subspan(i * view.strides[axis] * item_bytes), view, axis + 1, item_bytes,
           target.subspan(i * part_bytes, part_bytes));
  }
  for (std::size_t filled = distinct * part_bytes; filled < target.size(); filled *= 2)
    std::memcpy(&target[filled], target.data(), std::min(filled, target.size() - filled));
}

Bytes gathered(ByteView storage, const StorageView& view, std::size_t item_bytes) {
  Bytes elements(view.shape.size() * item_bytes);
  gather(storage.subspan(view.offset * item_bytes), view, 0, item_bytes, elements);
  return elements;
}

NDArray copied(ByteView storage, DType dtype, const StorageView& view) {
  if (view.shape.size() == 0) return NDArray::empty(view.shape, dtype);
  const std::size_t item_bytes = size_of(dtype);
  if (is_row_major(view))
    return formats::array_of(
        view.shape, dtype,
        storage.subspan(view.offset * item_bytes, view.shape.size() * item_bytes));
  NDArray array = formats::array_of(view.shape, dtype, gathered(storage, view, item_bytes));
  forbid_writes(array, array);
  return array;
}

}  // namespace

Storages::Storages(const Entries& entries, std::string folder)
    : entries_(&entries), folder_(std::move(folder)), spare_bytes_(kSpareBytes) {
  for (const auto& [_, content] : entries) spare_bytes_ += kCopiesOfEachByte * content.size();
}

NDArray Storages::array(const std::string& key, DType dtype, const StorageView& view) {
  if (entries_ == nullptr) return NDArray::empty({0}, dtype);
  const auto entry = entries_->find(folder_ + key);
  if (entry == entries_->end())
    fail("the archive lacks the storage {}", string_literal(folder_ + key));
  const std::int64_t end =
      checked_end(view, static_cast<std::int64_t>(entry->second.size() / size_of(dtype)));
  Made& made = made_[key];
  std::vector<std::int64_t> facts = {static_cast<int>(dtype), view.offset};
  for (const Shape* items : {&view.shape, &view.strides})
    facts.insert(facts.end(), items->begin(), items->end());
  if (const auto same = made.arrays.find(facts); same != made.arrays.end()) return same->second;

  if (std::cmp_greater(view.shape.size(), spare_bytes_ / size_of(dtype)))
    fail("a tensor of shape {} is far larger than the archive", view.shape);
  spare_bytes_ -= view.shape.size() * size_of(dtype);
  NDArray array = copied(entry->second, dtype, view);
  if (view.offset < end) made.cover(view.offset, end, array);
  return made.arrays[std::move(facts)] = std::move(array);
}

// Overlapping ranges are merged, and their arrays become read-only.
void Storages::Made::cover(std::int64_t begin, std::int64_t end, const NDArray& array) {
  auto next = stretches.upper_bound(begin);
  if (next != stretches.begin() && std::prev(next)->second.end > begin) --next;
  bool is_shared = false;
  for (; next != stretches.end() && next->first < end; next = stretches.erase(next)) {
    const auto& [other_end, other] = next->second;
    if (!other.is_none()) forbid_writes(other, other);
    begin = std::min(begin, next->first);
    end = std::max(end, other_end);
    is_shared = true;
  }
  if (is_shared) forbid_writes(array, array);
  stretches.emplace(begin, Stretch{end, is_shared ? NDArray() : array});
}

}  // namespace emmex::torchscript
