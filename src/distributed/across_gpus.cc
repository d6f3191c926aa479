#include "distributed/across_gpus.h"

#include <algorithm>
#include <set>

#include "array/state.h"
#include "base/collections.h"
#include "emmex/sparse.h"
#include "engine/driver.h"
#include "engine/placement.h"

namespace emmex::distributed {
namespace {

bool suit_nccl(const std::vector<NDArray>& arrays) {
  if (arrays.size() < 2 || arrays[0].size() == 0) return false;
  std::set<int> gpus;
  return std::ranges::all_of(arrays, [&](const NDArray& array) {
    return is_on_gpu(array) && storage_of(array) == Storage::kDense &&
           array.dtype() == arrays[0].dtype() && gpus.insert(array.context().id).second;
  });
}

std::vector<engine::DevicePointer> pointers_of(const std::vector<engine::Region>& regions) {
  return map_to_vector(regions, [](const engine::Region& region) {
    return engine::DevicePointer{region.buffer->device(), region.data()};
  });
}

void submit_across(const std::vector<NDArray>& reads, const std::vector<NDArray>& writes,
                   engine::Work launch) {
  const auto work = [launch = std::move(launch)](const engine::Access& access) {
    engine::run_across(access, [&] { launch(access); });
  };
  engine::submit({regions_of(reads), regions_of(writes), true}, work, engine::Cost::kSmall);
}

}  // namespace

bool is_on_gpu(const NDArray& array) { return array.context().type == DeviceType::kGpu; }

NDArray on_host(const NDArray& array) { return is_on_gpu(array) ? array.to(cpu()) : array; }

std::vector<NDArray> summed_across_gpus(std::vector<NDArray> addends) {
  if (!suit_nccl(addends) || !engine::driver().can_sum(addends[0].dtype())) return addends;
  const NDArray& first = addends[0];
  const NDArray total = NDArray::empty(first.shape(), first.dtype(), first.context());
  submit_across(addends, {total}, [dtype = first.dtype(), count = first.size()](auto& access) {
    engine::driver().sum(pointers_of(access.reads), access.writes[0].data(), dtype, count);
  });
  return {total};
}

bool broadcast_across_gpus(const NDArray& source, const std::vector<NDArray>& targets) {
  if (!suit_nccl(targets)) return false;
  // One copy brings the value to a target, on its own GPU if it can, and NCCL from there.
  std::vector<NDArray> others = targets;
  const auto nearest = std::ranges::find(others, source.context(), &NDArray::context);
  const auto place = nearest != others.end() ? nearest : others.begin();
  const NDArray root = std::move(*place);
  others.erase(place);
  source.copy_to(root);
  submit_across({root}, others, [](const engine::Access& access) {
    std::vector<engine::DevicePointer> copies = pointers_of(access.writes);
    copies.insert(copies.begin(), pointers_of(access.reads)[0]);
    engine::driver().broadcast(copies, access.reads[0].size_bytes);
  });
  return true;
}

}  // namespace emmex::distributed
