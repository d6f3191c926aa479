#pragma once

// A worker's connections to the parameter servers.

#include <deque>
#include <map>

#include "distributed/messages.h"
#include "distributed/transfer.h"

namespace emmex::distributed {

struct Request {
  int server = 0;
  Message message{};
  /// Receives the values of the reply.
  engine::Region destination{};
};

class Client {
 public:
  explicit Client(Job& job);

  int server_count() const { return static_cast<int>(links_.size()); }

  /// Sends the requests in the order of `sequence`. Its next transfer starts once these are sent,
  /// and answered if they get a reply.
  void submit(std::vector<Request> requests, const engine::Region& sequence, int priority);
  /// Sends a message to every server after all earlier requests, and waits for the replies.
  void ask_all(const Message& message);
  /// Picks the least loaded server for a value of that size.
  int place(std::size_t size_bytes);

 private:
  struct PendingRequest {
    Request request;
    CompletionToken token;
  };

  struct Link {
    int node = 0;
    std::size_t held_bytes = 0;
    Mailbox<PendingRequest> unsent;
    std::mutex mutex;
    std::map<std::uint64_t, PendingRequest> unanswered;
  };

  void send_loop(Link& link);
  void receive_loop(Link& link);

  Job& job_;
  std::deque<Link> links_;
  /// Every transfer reads it, so a write waits for them all.
  engine::Region transfers_ = new_sequence();
};

}  // namespace emmex::distributed
