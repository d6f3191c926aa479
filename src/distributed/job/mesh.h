#pragma once

// The interface of the data connections among a job's workers and servers, which libemmex-gloo.so
// implements.

#include <functional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/file.h"
#include "emmex/dtype.h"

namespace emmex::distributed {

struct MeshOptions {
  /// This machine's address, on which to listen.
  std::string address;
  int node = 0;
  int node_count = 1;
  /// The first nodes, which take part in collectives.
  int worker_count = 1;
  /// How long a peer's machine may fail to answer.
  Seconds timeout{};
  /// Is called by a wait that can't end, and must throw.
  std::function<void(int peer, const std::string& cause)> on_loss;
};

/// Its calls wait without a deadline, and need a thread that blocks SIGPIPE. Each peer may have one
/// thread that sends and one that receives, and one more thread may run collectives.
class Mesh {
 public:
  virtual ~Mesh() = default;

  /// Returns the text that the peer connects with.
  virtual std::string listen_for(int peer) = 0;
  virtual void connect(int peer, const std::string& its_text) = 0;

  /// The peer receives the pieces one by one. Empty ones are skipped on both sides.
  virtual void send(int peer, const std::vector<ByteView>& pieces) = 0;
  virtual void receive(int peer, std::span<std::byte> piece) = 0;

  /// For float32, float64 and int64; `totals` may be `addends`. The elements go round in segments
  /// of `segment_bytes`, if that gives each worker the same whole number of two or more. The order
  /// of an element's sum then depends only on the worker in whose share it lies.
  virtual void all_sum(DType dtype, ByteView addends, std::span<std::byte> totals,
                       std::size_t segment_bytes) = 0;
  virtual void all_gather(ByteView own, std::span<std::byte> all) = 0;
  /// From worker 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;

  /// From any thread: ends all waits, now and later.
  virtual void abort() = 0;
};

using NewMesh = Mesh* (*)(const MeshOptions& options);

/// Whether this build has libemmex-gloo.so.
bool has_transport();
/// Loads that library; throws if this build lacks it.
NewMesh load_transport();

}  // namespace emmex::distributed
