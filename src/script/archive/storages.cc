#include "script/archive/storages.h"

#include <algorithm>

#include "formats/binary.h"
#include "script/tensors/run.h"

namespace emmex::script {
namespace {

// Views may repeat elements, so a small archive could ask for any amount of memory.
constexpr std::size_t kSpareBytes = std::size_t{1} << 30;
constexpr std::size_t kCopiesOfEachByte = 8;
constexpr std::size_t kMaxViewsOfAStorage = 16384;

// One past the last element that it shows.
std::int64_t checked_end(const StorageView& view, std::int64_t count) {
  const Shape& shape = view.shape;
  if (!shape.is_known() || !view.strides.is_known() || view.offset < 0 ||
      shape.rank() != view.strides.rank() || shape.rank() > formats::kMaxRank)
    fail("no tensor has the shape {}, the strides {} and the offset {}", shape, view.strides,
         view.offset);
  if (shape.size() == 0) return view.offset;
  std::int64_t room = count - 1 - view.offset;
  for (int axis = 0; axis < shape.rank() && room >= 0; ++axis)
    room -= Shape{shape[axis] - 1, view.strides[axis]}.size();
  if (room < 0)
    fail("a tensor of shape {} reaches beyond its storage of {} elements", shape, count);
  return count - room;
}

bool is_row_major(const StorageView& view) {
  std::int64_t stride = 1;
  for (int axis = view.shape.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != stride) return false;
    stride *= view.shape[axis];
  }
  return true;
}

Bytes gathered(ByteView storage, const StorageView& view, std::size_t item_bytes) {
  Bytes elements(view.shape.size() * item_bytes);
  Shape position = Shape::filled(view.shape.rank(), 0);
  std::int64_t source = view.offset;
  for (std::size_t target = 0; target < elements.size(); target += item_bytes) {
    std::memcpy(&elements[target], &storage[source * item_bytes], item_bytes);
    for (int axis = position.rank() - 1; axis >= 0; --axis) {
      if (++position[axis] < view.shape[axis]) {
        source += view.strides[axis];
        break;
      }
      source -= (std::exchange(position[axis], 0) - 1) * view.strides[axis];
    }
  }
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
    : entries_(entries), folder_(std::move(folder)), spare_bytes_(kSpareBytes) {
  for (const auto& [_, content] : entries) spare_bytes_ += kCopiesOfEachByte * content.size();
}

NDArray Storages::array(const std::string& key, DType dtype, const StorageView& view) {
  const auto entry = entries_.find(folder_ + key);
  if (entry == entries_.end())
    fail("the archive lacks the storage {}", string_literal(folder_ + key));
  const std::int64_t end =
      checked_end(view, static_cast<std::int64_t>(entry->second.size() / size_of(dtype)));
  std::vector<Made>& views = made_[key];
  if (views.size() >= kMaxViewsOfAStorage)
    fail("a storage has more than {} tensors", kMaxViewsOfAStorage);
  for (const Made& made : views) {
    if (made.view == view && made.array.dtype() == dtype) return made.array;
  }
  if (std::cmp_greater(view.shape.size(), spare_bytes_ / size_of(dtype)))
    fail("a tensor of shape {} is far larger than the archive", view.shape);
  spare_bytes_ -= view.shape.size() * size_of(dtype);
  NDArray array = copied(entry->second, dtype, view);
  Made fresh = {view, end, array};
  for (Made& made : views) {
    if (std::max(made.view.offset, view.offset) >= std::min(made.end, end)) continue;
    for (Made* const shared : {&made, &fresh}) {
      if (!std::exchange(shared->is_shared, true)) forbid_writes(shared->array, shared->array);
    }
  }
  views.push_back(std::move(fresh));
  return array;
}

}  // namespace emmex::script
