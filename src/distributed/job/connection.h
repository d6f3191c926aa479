#pragma once

// The connection between the scheduler and another process. Each message is a JSON object on a
// line of its own, and an empty one is a heartbeat.

#include <chrono>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "io/formats/json.h"

namespace emmex::distributed {

using formats::Json;
using Clock = std::chrono::steady_clock;

/// Changes with the messages, here or between workers and servers.
inline constexpr int kProtocol = 2;
/// The JSON key of a list of PeerEndpoint. Renaming it would change the protocol.
inline constexpr const char* kEndpointsKey = "doors";
inline constexpr Seconds kHeartbeatPeriod{0.25};

class Connection {
 public:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  bool is_open() const { return socket_.is_open(); }
  void close() { socket_ = Descriptor(); }
  const Descriptor& socket() const { return socket_; }
  Interest interest() const { return {socket_.number(), !unsent_.empty()}; }
  Seconds silence() const { return Clock::now() - last_heard_; }

  void send(Json::Object message);
  /// Whether nothing has been sent for a beat's time.
  bool is_heartbeat_due() const { return Clock::now() - last_sent_ >= kHeartbeatPeriod; }
  /// Never waits. Anything but objects of at most that size closes the line.
  std::vector<Json> receive(std::size_t limit_bytes = std::size_t{4} << 20);

 private:
  Descriptor socket_;
  std::string unsent_;
  std::string unread_;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point last_sent_ = Clock::now();
};

}  // namespace emmex::distributed
