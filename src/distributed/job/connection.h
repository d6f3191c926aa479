#pragma once

// The connection between the scheduler and another process. Each message is a JSON object on a
// line of its own, and an empty one is a heartbeat.

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "io/formats/json.h"

namespace emmex::distributed {

using formats::Json;
using Clock = std::chrono::steady_clock;

/// Changes with the messages, here or between workers and servers.
inline constexpr int kProtocol = 3;
/// The JSON key of a list of PeerEndpoint.
inline constexpr const char* kEndpointsKey = "endpoints";
inline constexpr Seconds kHeartbeatPeriod{0.25};

/// A non-blocking socket that carries those messages.
class Connection {
 public:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  bool is_open() const { return socket_.is_open(); }
  void close() { socket_ = Descriptor(); }
  const Descriptor& socket() const { return socket_; }
  Interest interest() const { return {socket_.number(), !unsent_.empty()}; }
  Seconds silence() const { return Clock::now() - last_heard_; }

  void send(Json::Object message);
  /// Whether nothing has been sent for a heartbeat period.
  bool is_heartbeat_due() const { return Clock::now() - last_sent_ >= kHeartbeatPeriod; }
  /// Never waits. Anything but objects of at most that size closes the connection.
  std::vector<Json> receive(std::size_t limit_bytes = std::size_t{4} << 20);

 private:
  Descriptor socket_;
  std::string unsent_;
  std::string unread_;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point last_sent_ = Clock::now();
};

// The rest is the content of the scheduler's messages.

inline constexpr int kSchedulerNode = -1;

/// Where a peer listens, and the challenge over which a connecting peer proves the token.
struct PeerEndpoint {
  std::string address;
  std::string challenge;
};

/// Parses one from a message; throws for anything else.
PeerEndpoint endpoint_in(const Json& entry);
/// The nodes that a failure's message names as lost; throws for numbers that no node has.
std::vector<int> lost_in(const Json& message, int node_count);

/// What a worker or a server has learned of its job from the scheduler.
struct JobView {
  /// Applies any message but a refusal or a failure. Throws for one that doesn't fit the job.
  void handle(const Json& message, int node_count);

  /// This process's number, or -1 before the job has formed.
  int node = -1;
  /// These two have one for each node, or none yet.
  std::vector<std::string> names;
  std::vector<PeerEndpoint> endpoints;
  /// The nodes that have been silent for long, each with its seconds.
  std::map<int, double> quiet;
  /// The nodes that have left, each with its count of rounds.
  std::map<int, std::int64_t> left;
};

}  // namespace emmex::distributed
