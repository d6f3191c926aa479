// A collective runs on its root's stream, once every rank's stream has come to it.

#include <nccl.h>

#include <algorithm>
#include <map>
#include <utility>

#include "suites/gpu/simulator/operands.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are NCCL's names.
struct ncclComm {
  int device;
  int rank;
  int size;
};

namespace {

struct Part {
  bool sums;
  Operand sent;
  Operand received;
  int root;
  ncclComm_t communicator;
  CUstream stream;
};

thread_local std::optional<std::vector<Part>> group;

ncclResult_t add_part(bool sums, const void* sent, void* received, std::size_t count,
                      ncclDataType_t type, int root, ncclComm_t communicator, CUstream stream) {
  require(group.has_value(), "one thread's calls for several ranks are in a group");
  require(stream->device == communicator->device, "a rank's stream is on its GPU");
  const std::map<ncclDataType_t, DType> dtypes = {{ncclFloat32, DType::kFloat32},
                                                  {ncclFloat16, DType::kFloat16},
                                                  {ncclInt32, DType::kInt32},
                                                  {ncclUint8, DType::kUint8}};
  const Layout layout = Layout::row_major({dtypes.at(type), {static_cast<std::int64_t>(count)}});
  group->push_back({sums, {layout, sent}, {layout, received}, root, communicator, stream});
  return ncclSuccess;
}

void exchange(const std::vector<Part>& parts, const Part& root) {
  Cells cells = root.sent.read(root.stream->device);
  for (const Part& part : parts) {
    if (part.communicator == root.communicator) continue;
    if (root.sums) {
      std::ranges::transform(cells, part.sent.read(part.stream->device), cells.begin(),
                             std::plus());
    } else {
      part.received.write(part.stream->device, cells);
    }
  }
  root.received.write(root.stream->device, cells);
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "the simulation refuses it"; }

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int count, const int* devices) {
  for (int rank = 0; rank < count; ++rank)
    communicators[rank] = new ncclComm{devices[rank], rank, count};
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  group.emplace();
  return ncclSuccess;
}

ncclResult_t ncclReduce(const void* sent, void* received, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t communicator, cudaStream_t stream) {
  const Call call(__func__);
  return op == ncclSum ? add_part(true, sent, received, count, type, root, communicator, stream)
                       : ncclInvalidArgument;
}

ncclResult_t ncclBroadcast(const void* sent, void* received, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  const Call call(__func__);
  return add_part(false, sent, received, count, type, root, communicator, stream);
}

ncclResult_t ncclGroupEnd() {
  const Call call(__func__);
  const std::vector<Part> parts = std::exchange(group, std::nullopt).value();
  require(std::ssize(parts) == parts.at(0).communicator->size, "every rank takes part");
  const Part root = *std::ranges::find(parts, parts[0].root,
                                       [](const Part& part) { return part.communicator->rank; });
  for (const Part& part : parts) {
    require(part.root == root.root, "the ranks agree on the root");
    require(may_address(root.stream->device, part.stream->device),
            "the ranks can address each other's memory");
    enqueue(root.stream, {.after = end_of(part.stream)});
  }
  enqueue(root.stream, {[=] { exchange(parts, root); }});
  for (const Part& part : parts) enqueue(part.stream, {.after = end_of(root.stream)});
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming)
