#include "array/sharing.h"

#include "array/sparse/parts.h"
#include "base/error.h"
#include "engine/device.h"
#include "engine/engine.h"

namespace emmex {
namespace {

constexpr Context kShared = {DeviceType::kCpuShared, 0};

}  // namespace

bool is_same_memory(const NDArray& a, const NDArray& b) {
  const engine::Region& first = a.state().region;
  const engine::Region& second = b.state().region;
  return first.buffer == second.buffer && first.offset_bytes == second.offset_bytes;
}

void wait_until_idle(const NDArray& array) {
  if (sparse::is_sparse(array)) return wait_until_idle(sparse::parts_of(array).values);
  const engine::Region& region = region_of(array);
  engine::wait_then({{region}, {region}});
}

std::byte* exposed_address(const NDArray& array) {
  const engine::Region& region = region_of(array);
  std::byte* address = nullptr;
  engine::wait_then({{region}, {region}}, [&](const engine::Access&) {
    engine::Device* const device = region.buffer->device();
    const bool allocates_later = device != nullptr && !region.buffer->has_memory();
    region.buffer->lend();
    address = region.data();
    if (allocates_later) device->compute().record()->wait();
  });
  return address;
}

NDArray array_at(std::byte* data, const ir::Type& type, std::shared_ptr<void> owner,
                 Context context) {
  const std::size_t size_bytes = type.size_bytes();
  return array_over({std::make_shared<engine::Buffer>(data, size_bytes, context, std::move(owner)),
                     0, size_bytes},
                    type);
}

NDArray in_shared_memory(const NDArray& array) {
  NDArray shared = array.detach();
  const engine::Region& region = region_of(shared);
  if (region.buffer->shared_memory() == nullptr ||
      region.size_bytes != region.buffer->size_bytes()) {
    const NDArray source =
        std::exchange(shared, NDArray::empty(array.shape(), array.dtype(), kShared));
    source.copy_to(shared);
  }
  wait_until_idle(shared);
  return shared;
}

int shared_descriptor(const NDArray& array) {
  const SharedMemory* const memory = array.state().region.buffer->shared_memory();
  expect(memory != nullptr, "the array is in shared memory");
  return memory->descriptor();
}

NDArray from_shared_memory(int descriptor, const ir::Type& type) {
  if (!type.shape.is_known()) fail("an array can't have shape {}", type.shape);
  const std::size_t size_bytes = type.size_bytes();
  auto memory = std::make_shared<SharedMemory>(descriptor, size_bytes);
  return array_over(
      {std::make_shared<engine::Buffer>(std::move(memory), size_bytes, kShared), 0, size_bytes},
      type);
}

}  // namespace emmex
