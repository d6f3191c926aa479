#pragma once

// The rendezvous: admits a job's processes, tells them of each other, and decides when one is lost.

#include <atomic>
#include <deque>
#include <optional>

#include "distributed/job/connection.h"
#include "distributed/job/settings.h"

namespace emmex::distributed {

class Scheduler {
 public:
  /// Listens at once. With port 0, on a free one.
  explicit Scheduler(JobSettings settings);

  int port() const;
  /// Returns when all have left, and throws the job's failure once they have been told of it.
  void run();
  /// One round of run(), which never waits: false once all have left. Throws the job's failure.
  bool step();
  /// Takes a connection that has yet to greet.
  void add_connection(Descriptor socket) {
    pending_peers_.push_back({Connection(std::move(socket))});
  }
  /// These two are for any thread.
  void stop() { is_stopped_ = true; }
  bool has_formed() const { return has_formed_; }

 private:
  /// A connection that has yet to prove the token.
  struct PendingPeer {
    Connection connection;
    Clock::time_point arrival = Clock::now();
    Json greeting{};
    /// Its own and then ours; empty until it has greeted.
    std::string challenges{};
  };

  struct Member {
    Connection connection;
    bool is_worker = true;
    std::optional<int> rank{};
    std::string host{};
    std::string name{};
    /// Where it listens for each other node.
    Json::Array endpoints{};
    bool has_left = false;
  };

  void wait_for_messages();
  void poll_pending_peers();
  void authenticate(PendingPeer& peer, const Json& message);
  void admit(Connection& connection, const Json& greeting);
  int count_of(bool workers) const;
  void gather();
  void form();
  void handle(int node, const Json& message);
  void take_endpoints(Member& member, const Json::Array& endpoints);
  void watch();
  void broadcast(const Json::Object& message);
  [[noreturn]] void give_up(const std::string& reason, Json::Array lost = {});
  void wait_for_disconnects();

  JobSettings settings_;
  Descriptor listener_;
  std::deque<PendingPeer> pending_peers_;
  bool has_refused_token_ = false;
  /// In the order of the nodes' numbers, once the job has formed.
  std::vector<Member> members_;
  std::optional<Clock::time_point> first_arrival_;
  std::atomic<bool> has_formed_ = false;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace emmex::distributed
