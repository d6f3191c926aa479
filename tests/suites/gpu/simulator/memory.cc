// Stream-ordered pools, pinned memory and copies.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

#include "suites/gpu/simulator/machine.h"

using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr): CUDA's names and
// addresses.
struct CUmemPoolHandle_st {
  int device = 0;
  std::size_t reserved_bytes = 0;
  /// By size and address, each with the point of its free.
  std::map<std::pair<std::size_t, CUdeviceptr>, Point> spare{};
  std::array<bool, kDeviceCount> is_shared_with{};
};

namespace {

constexpr std::size_t kTotalBytes = std::size_t{8} << 30;
constexpr std::size_t kAlignmentBytes = 256;
// As NaN. Larger blocks are left untouched past this, so that they take no real memory.
constexpr int kPoison = 0xFF;
constexpr std::size_t kMostPoisonedBytes = std::size_t{8} << 20;
constexpr int kFence = 0xA5;
// A device's address is the host's with this in the bits that no processor maps.
constexpr int kTagShift = 48;
constexpr CUdeviceptr kFirstTag = 0x7D5A;

struct Memory {
  std::array<CUmemPoolHandle_st, kDeviceCount> pools = {{{0}, {1}}};
  /// The sizes of blocks as the host knows them, and as the streams have got to.
  std::map<CUdeviceptr, std::size_t> allocated;
  std::map<CUdeviceptr, std::size_t> usable;
};

Memory& memory() {
  static auto* const instance = new Memory;
  return *instance;
}

CUdeviceptr number_of(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }
const void* pointer_to(CUdeviceptr address) { return reinterpret_cast<const void*>(address); }

std::byte* on_host(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address % (CUdeviceptr{1} << kTagShift));
}

std::size_t with_fence(std::size_t size_bytes) {
  return (size_bytes / kAlignmentBytes + 2) * kAlignmentBytes;
}

void poison(std::byte* data, std::size_t size_bytes) {
  std::memset(data, kPoison, std::min(size_bytes, kMostPoisonedBytes));
}

void release_spare(CUmemPoolHandle_st& pool) {
  std::erase_if(pool.spare, [&](const auto& block) {
    if (!has_passed(block.second)) return false;
    pool.reserved_bytes -= block.first.first;
    std::free(on_host(block.first.second));
    return true;
  });
}

// A block that was freed on this stream is good at once, as the stream keeps the order.
CUdeviceptr take(CUmemPoolHandle_st& pool, std::size_t size_bytes, CUstream stream) {
  for (auto block = pool.spare.lower_bound({size_bytes, 0});
       block != pool.spare.end() && block->first.first == size_bytes; ++block) {
    if (block->second.stream == stream || has_passed(block->second))
      return pool.spare.extract(block).key().second;
  }
  if (pool.reserved_bytes + size_bytes > kTotalBytes) release_spare(pool);
  if (pool.reserved_bytes + size_bytes > kTotalBytes) return 0;
  pool.reserved_bytes += size_bytes;
  return number_of(std::aligned_alloc(kAlignmentBytes, size_bytes)) | (kFirstTag + pool.device)
                                                                          << kTagShift;
}

void copy(CUstream stream, CUdeviceptr target, CUdeviceptr source, std::size_t size_bytes) {
  launch(stream, [=] {
    std::memmove(resolve(pointer_to(target), size_bytes), resolve(pointer_to(source), size_bytes),
                 size_bytes);
  });
}

}  // namespace

namespace emmex::simulator {

int device_at(const void* address) {
  return static_cast<int>((number_of(address) >> kTagShift) - kFirstTag);
}

bool is_on_device(const void* address) {
  return device_at(address) >= 0 && device_at(address) < kDeviceCount;
}

std::byte* resolve(const void* address, std::size_t size_bytes) {
  const auto next = memory().usable.upper_bound(number_of(address));
  const auto end_of_block = [](const auto& block) { return block.first + block.second; };
  require(next != memory().usable.begin() &&
              number_of(address) + size_bytes <= end_of_block(*std::prev(next)),
          "work touches only memory that is allocated and not yet freed");
  return on_host(number_of(address));
}

std::byte* resolve_on(int device, const void* address, std::size_t size_bytes) {
  require(device_at(address) == device, "a kernel's arrays are on its own GPU");
  return resolve(address, size_bytes);
}

bool may_address(int device, int owner) {
  return device == owner || memory().pools.at(owner).is_shared_with.at(device);
}

void use_workspace(int device, const void* address, std::size_t size_bytes,
                   std::size_t needed_bytes) {
  require(size_bytes >= needed_bytes, "a workspace is as large as was asked");
  require(number_of(address) % kAlignmentBytes == 0, "a workspace is aligned");
  if (size_bytes > 0) poison(resolve_on(device, address, size_bytes), size_bytes);
}

}  // namespace emmex::simulator

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  *pool = &memory().pools.at(properties->location.id);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute name, void* /*value*/) {
  return name == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceCanAccessPeer(int* is_connected, CUdevice device, CUdevice peer) {
  *is_connected = device != peer ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* access, std::size_t count) {
  const Call call(__func__);
  for (std::size_t i = 0; i < count; ++i) pool->is_shared_with.at(access[i].location.id) = true;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t /*kept_bytes*/) {
  const Call call(__func__);
  release_spare(*pool);
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  const Call call(__func__);
  *total_bytes = kTotalBytes;
  *free_bytes = kTotalBytes - memory().pools.at(current_device()).reserved_bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* result, std::size_t size_bytes, CUmemoryPool pool,
                                 CUstream stream) {
  const Call call(__func__);
  require(!stream->captured && size_bytes > 0, "an allocation is of some bytes, outside a capture");
  const CUdeviceptr address = *result = take(*pool, with_fence(size_bytes), stream);
  if (address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  memory().allocated[address] = size_bytes;
  launch(stream, [=] {
    require(memory().usable.emplace(address, size_bytes).second, "a block has one owner");
    poison(on_host(address), size_bytes);
    std::memset(on_host(address) + size_bytes, kFence, kAlignmentBytes);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  const Call call(__func__);
  require(memory().allocated.contains(address), "a block is freed once");
  const std::size_t size_bytes = memory().allocated.extract(address).mapped();
  launch(stream, [=] {
    require(memory().usable.erase(address) == 1, "a free comes after its allocation");
    const std::byte* const fence = on_host(address) + size_bytes;
    require(std::count(fence, fence + kAlignmentBytes, std::byte{kFence}) == kAlignmentBytes,
            "nothing is written past an array's end");
  });
  memory().pools.at(device_at(pointer_to(address))).spare[{with_fence(size_bytes), address}] =
      end_of(stream);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** data, std::size_t size_bytes, unsigned /*flags*/) {
  const Call call(__func__);
  *data = size_bytes > kTotalBytes ? nullptr
                                   : std::aligned_alloc(kAlignmentBytes, with_fence(size_bytes));
  if (*data == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  memory().usable[number_of(*data)] = size_bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* data) {
  const Call call(__func__);
  require(memory().usable.erase(number_of(data)) == 1, "pinned memory is freed once");
  std::free(data);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, std::size_t size_bytes,
                       CUstream stream) {
  const Call call(__func__);
  for (const void* address : {pointer_to(target), pointer_to(source)})
    require(!is_on_device(address) || device_at(address) == stream->device,
            "a copy stays on its GPU");
  copy(stream, target, source, size_bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from,
                           std::size_t size_bytes, CUstream stream) {
  const Call call(__func__);
  require(
      device_at(pointer_to(target)) == to->device && device_at(pointer_to(source)) == from->device,
      "a copy between GPUs names their contexts");
  copy(stream, target, source, size_bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, std::size_t size_bytes,
                           CUstream stream) {
  const Call call("cuMemcpyDtoHAsync");
  launch(stream, [=] {
    std::memcpy(target, resolve_on(stream->device, pointer_to(source), size_bytes), size_bytes);
  });
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)
