#include "backend/cuda/libraries/collectives.h"

#include <nccl.h>

#include <algorithm>
#include <map>
#include <optional>

#include "backend/cuda/gpu.h"

namespace emmex::cuda {
namespace {

using DevicePointers = std::span<const engine::DevicePointer>;

void check(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) return;
  fail("NCCL: {} failed: {}; NCCL_DEBUG=WARN tells more", call, ncclGetErrorString(result));
}

std::optional<ncclDataType_t> nccl_type(DType dtype) {
  static const auto* const types = new std::map<DType, ncclDataType_t>{
      {DType::kFloat32, ncclFloat32}, {DType::kFloat64, ncclFloat64},
      {DType::kFloat16, ncclFloat16}, {DType::kBfloat16, ncclBfloat16},
      {DType::kInt8, ncclInt8},       {DType::kUint8, ncclUint8},
      {DType::kInt32, ncclInt32},     {DType::kUint32, ncclUint32},
      {DType::kInt64, ncclInt64},     {DType::kUint64, ncclUint64}};
  const auto found = types->find(dtype);
  return found == types->end() ? std::nullopt : std::optional(found->second);
}

Gpu& gpu_of(const engine::DevicePointer& pointer) { return static_cast<Gpu&>(*pointer.device); }

// For the GPUs with those ids, in that order. They last as long as the process.
const std::vector<ncclComm_t>& communicators(const std::vector<int>& ids, DevicePointers pointers) {
  static auto* const known = new std::map<std::vector<int>, std::vector<ncclComm_t>>;
  if (const auto found = known->find(ids); found != known->end()) return found->second;
  // Within one process NCCL reads and writes the other GPUs' arrays directly.
  for (const engine::DevicePointer& owner : pointers) {
    for (const engine::DevicePointer& other : pointers)
      gpu_of(owner).share_memory_with(gpu_of(other));
  }
  std::vector<ncclComm_t> made(ids.size());
  check(ncclCommInitAll(made.data(), static_cast<int>(ids.size()), ids.data()), "ncclCommInitAll");
  return (*known)[ids] = std::move(made);
}

struct Member {
  std::byte* data;
  bool is_root;
  int root_rank;
  ncclComm_t communicator;
  CUstream stream;
};

// One thread makes all ranks' calls, which NCCL allows only in a group. The lock keeps the
// collectives in one order on all GPUs.
void collectively(DevicePointers pointers, const char* name,
                  FunctionRef<ncclResult_t(const Member&)> call) {
  const LibraryCall guard(gpu_of(pointers[0]).handle());
  std::vector<int> ids;
  for (const engine::DevicePointer& pointer : pointers) ids.push_back(gpu_of(pointer).id());
  std::ranges::sort(ids);
  const std::vector<ncclComm_t>& all = communicators(ids, pointers);
  const auto rank_of = [&](const engine::DevicePointer& pointer) {
    return static_cast<int>(std::ranges::find(ids, gpu_of(pointer).id()) - ids.begin());
  };
  check(ncclGroupStart(), "ncclGroupStart");
  ncclResult_t result = ncclSuccess;
  for (const engine::DevicePointer& pointer : pointers) {
    if (result != ncclSuccess) break;
    result = call({pointer.data, &pointer == pointers.data(), rank_of(pointers[0]),
                   all[rank_of(pointer)], gpu_of(pointer).compute().handle()});
  }
  const ncclResult_t ended = ncclGroupEnd();
  check(result != ncclSuccess ? result : ended, name);
}

}  // namespace

bool nccl_can_sum(DType dtype) { return nccl_type(dtype).has_value(); }

void nccl_sum(DevicePointers addends, std::byte* total, DType dtype, std::size_t count) {
  // Only the root's result is written.
  collectively(addends, "ncclReduce", [&](const Member& own) {
    return ncclReduce(own.data, own.is_root ? total : own.data, count, nccl_type(dtype).value(),
                      ncclSum, own.root_rank, own.communicator, own.stream);
  });
}

void nccl_broadcast(DevicePointers copies, std::size_t size_bytes) {
  collectively(copies, "ncclBroadcast", [&](const Member& own) {
    return ncclBroadcast(own.data, own.data, size_bytes, ncclUint8, own.root_rank, own.communicator,
                         own.stream);
  });
}

}  // namespace emmex::cuda
