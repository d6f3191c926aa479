// A job's connections and collectives, on Gloo's TCP transport.

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/broadcast.h>
#include <gloo/transport/context.h>
#include <gloo/transport/tcp/device.h>

#include <mutex>
#include <set>

#include "base/network.h"
#include "base/system.h"
#include "distributed/job/mesh.h"

namespace emmex::distributed {
namespace {

using gloo::transport::UnboundBuffer;
using std::chrono::milliseconds;

// The heartbeat decides who is lost.
constexpr std::chrono::hours kNoDeadline{24 * 365 * 10};
// Collectives take slots that have a prefix in the highest byte.
constexpr std::uint64_t kMessageSlot = 1;

// The buffers that may be waited on. Gloo has no call that ends the waits of a collective, and
// misses some of them when a connection breaks.
struct Waits {
  std::function<void(int, const std::string&)> on_loss;
  std::mutex mutex;
  std::set<UnboundBuffer*> buffers;
  std::atomic<bool> is_aborted = false;

  template <class Call>
  void guarded(const int& peer, Call call) const {
    std::string cause = "the job has ended";
    try {
      if (!is_aborted && call()) return;
    } catch (const std::exception& error) {
      cause = error.what();
      cause.erase(0, cause.starts_with('[') ? cause.find("] ") + 2 : 0);  // Gloo's file and line.
    }
    on_loss(peer, cause);
  }
};

// NOLINTBEGIN(readability-identifier-naming): Gloo names these methods.
class AbortableBuffer final : public UnboundBuffer {
 public:
  AbortableBuffer(std::unique_ptr<UnboundBuffer> inner, Waits& waits)
      : UnboundBuffer(inner->ptr, inner->size), inner_(std::move(inner)), waits_(waits) {
    const std::scoped_lock lock(waits_.mutex);
    waits_.buffers.insert(inner_.get());
  }
  ~AbortableBuffer() override {
    const std::scoped_lock lock(waits_.mutex);
    waits_.buffers.erase(inner_.get());
  }

  bool waitRecv(int* rank, milliseconds /*timeout*/) override {
    waits_.guarded(source_, [&] { return inner_->waitRecv(rank, kNoDeadline); });
    return true;
  }
  bool waitSend(int* rank, milliseconds /*timeout*/) override {
    waits_.guarded(target_, [&] { return inner_->waitSend(rank, kNoDeadline); });
    return true;
  }
  void abortWaitRecv() override { inner_->abortWaitRecv(); }
  void abortWaitSend() override { inner_->abortWaitSend(); }
  void send(int target, std::uint64_t slot, std::size_t offset, std::size_t size) override {
    waits_.guarded(target_ = target, [&] {
      inner_->send(target, slot, offset, size);
      return true;
    });
  }
  void recv(int source, std::uint64_t slot, std::size_t offset, std::size_t size) override {
    waits_.guarded(source_ = source, [&] {
      inner_->recv(source, slot, offset, size);
      return true;
    });
  }
  void recv(std::vector<int> /*sources*/, std::uint64_t /*slot*/, std::size_t /*offset*/,
            std::size_t /*size*/) override {
    expect(false, "a collective names the source of each piece");
  }

 private:
  std::unique_ptr<UnboundBuffer> inner_;
  Waits& waits_;
  int source_ = 0;
  int target_ = 0;
};

class AbortableTransport final : public gloo::transport::Context {
 public:
  AbortableTransport(std::shared_ptr<Context> inner, Waits& waits)
      : Context(inner->rank, inner->size), inner_(std::move(inner)), waits_(waits) {}

  std::unique_ptr<gloo::transport::Pair>& getPair(int peer) override {
    return inner_->getPair(peer);
  }
  std::unique_ptr<gloo::transport::Pair>& createPair(int peer) override {
    return inner_->createPair(peer);
  }
  std::unique_ptr<UnboundBuffer> createUnboundBuffer(void* data, std::size_t size) override {
    return std::make_unique<AbortableBuffer>(inner_->createUnboundBuffer(data, size), waits_);
  }

 private:
  std::shared_ptr<Context> inner_;
  Waits& waits_;
};
// NOLINTEND(readability-identifier-naming)

// The workers, on the connections of the whole job.
class Group final : public gloo::Context {
 public:
  Group(const MeshOptions& options, std::shared_ptr<gloo::transport::Context> transport)
      : Context(options.node, options.worker_count) {
    transportContext_ = std::move(transport);
  }
};

template <class T>
void add(void* result, const void* a, const void* b, std::size_t count) {
  T* const totals = static_cast<T*>(result);
  for (std::size_t i = 0; i < count; ++i)
    totals[i] = static_cast<const T*>(a)[i] + static_cast<const T*>(b)[i];
}

// Gloo takes what it only reads without const too.
template <class T>
T* elements_of(ByteView bytes) {
  return reinterpret_cast<T*>(const_cast<std::byte*>(bytes.data()));
}

class GlooMesh final : public Mesh {
 public:
  explicit GlooMesh(const MeshOptions& options) : timeout_(options.timeout) {
    waits_.on_loss = options.on_loss;
    // Gloo's thread, which inherits this, spins while a sender has a connection's lock. If it took
    // that sender's core, it would spin for a whole time slice.
    stop_preempting_on_this_thread();
    const auto device = gloo::transport::tcp::CreateDevice(options.address.c_str());
    auto inner = device->createContext(options.node, options.node_count);
    // For connecting alone. A silent peer is the scheduler's to name, so this comes later.
    inner->setTimeout(std::chrono::duration_cast<milliseconds>(timeout_ + Seconds(10)));
    transport_ = std::make_shared<AbortableTransport>(std::move(inner), waits_);
    if (options.node < options.worker_count) group_ = std::make_shared<Group>(options, transport_);
  }

  std::string listen_for(int peer) override {
    std::string digits;
    for (const unsigned char byte : transport_->createPair(peer)->address().bytes())
      digits += {kDigits[byte >> 4], kDigits[byte & 15]};
    return digits;
  }

  void connect(int peer, const std::string& its_text) override {
    std::vector<char> address;
    for (std::size_t i = 0; i + 1 < its_text.size(); i += 2)
      address.push_back(static_cast<char>(std::stoi(its_text.substr(i, 2), nullptr, 16)));
    gloo::transport::Pair& pair = *transport_->getPair(peer);
    waits_.guarded(peer, [&] {
      pair.connect(address);
      return true;
    });
    const std::vector<char> own_address = pair.address().bytes();
    watch_socket_at(std::as_bytes(std::span(own_address)), timeout_);
  }

  void send(int peer, const std::vector<ByteView>& pieces) override {
    std::vector<std::unique_ptr<UnboundBuffer>> buffers;
    for (const ByteView piece : pieces) {
      if (piece.empty()) continue;
      buffers.push_back(transport_->createUnboundBuffer(elements_of<char>(piece), piece.size()));
      buffers.back()->send(peer, kMessageSlot);
    }
    for (const auto& buffer : buffers) buffer->waitSend();
  }

  void receive(int peer, std::span<std::byte> piece) override {
    if (piece.empty()) return;
    const auto buffer = transport_->createUnboundBuffer(piece.data(), piece.size());
    buffer->recv(peer, kMessageSlot);
    buffer->waitRecv();
  }

  void all_sum(DType dtype, ByteView addends, std::span<std::byte> totals,
               std::size_t segment_bytes) override {
    if (dtype == DType::kFloat32) return all_sum_of<float>(addends, totals, segment_bytes);
    if (dtype == DType::kFloat64) return all_sum_of<double>(addends, totals, segment_bytes);
    expect(dtype == DType::kInt64, "small types are widened for a sum");
    all_sum_of<std::uint64_t>(addends, totals, segment_bytes);
  }

  void all_gather(ByteView own, std::span<std::byte> all) override {
    if (own.empty()) return;
    gloo::AllgatherOptions options(group_);
    options.setInput(elements_of<char>(own), own.size());
    options.setOutput(elements_of<char>(all), all.size());
    gloo::allgather(options);
  }

  void broadcast(std::span<std::byte> bytes) override {
    if (bytes.empty()) return;
    gloo::BroadcastOptions options(group_);
    options.setOutput(elements_of<char>(bytes), bytes.size());
    options.setRoot(0);
    gloo::broadcast(options);
  }

  void abort() override {
    {
      const std::scoped_lock lock(waits_.mutex);
      waits_.is_aborted = true;
      for (UnboundBuffer* const buffer : waits_.buffers) {
        buffer->abortWaitRecv();
        buffer->abortWaitSend();
      }
    }
    for (int peer = 0; peer < transport_->size; ++peer) {
      if (const auto& pair = transport_->getPair(peer)) pair->close();
    }
  }

 private:
  static constexpr std::string_view kDigits = "0123456789abcdef";

  template <class T>
  void all_sum_of(ByteView addends, std::span<std::byte> totals, std::size_t segment_bytes) {
    if (totals.empty()) return;
    const std::size_t count = totals.size() / sizeof(T);
    gloo::AllreduceOptions options(group_);
    if (addends.data() != totals.data()) options.setInput(elements_of<T>(addends), count);
    options.setOutput(elements_of<T>(totals), count);
    options.setReduceFunction(add<T>);
    options.setMaxSegmentSize(segment_bytes);
    gloo::allreduce(options);
  }

  Seconds timeout_;
  Waits waits_;
  std::shared_ptr<gloo::transport::Context> transport_;
  std::shared_ptr<gloo::Context> group_;
};

}  // namespace
}  // namespace emmex::distributed

extern "C" emmex::distributed::Mesh* emmex_new_mesh(
    const emmex::distributed::MeshOptions& options) {
  return new emmex::distributed::GlooMesh(options);
}
