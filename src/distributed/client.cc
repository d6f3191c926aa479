#include "distributed/client.h"

#include <algorithm>

#include "base/error.h"

namespace emmex::distributed {

Client::Client(Job& job) : job_(job), links_(job.settings().servers) {
  for (int node = job.settings().workers; Link& link : links_) {
    link.node = node++;
    job.on_failure([&link] {
      link.unsent.close();
      const std::scoped_lock lock(link.mutex);
      link.unanswered.clear();
    });
    job.spawn([this, &link] { keep_sending(link); });
    job.spawn([this, &link] { keep_receiving(link); });
  }
}

void Client::submit(std::vector<Request> requests, const engine::Region& sequence, int priority) {
  engine::Access access = {{}, {sequence}};
  for (const Request& request : requests) {
    if (request.message.values.buffer) access.reads.push_back(request.message.values);
    if (request.destination.buffer) access.writes.push_back(request.destination);
  }
  submit_transfer(job_, std::move(access),
                  [this, priority, requests = std::move(requests)](const auto& turn) mutable {
                    for (Request& request : requests) {
                      Link& link = links_[request.server];
                      link.unsent.put({std::move(request), Promise(turn, job_)}, priority);
                    }
                  });
}

void Client::ask_all(const Message& message) {
  std::vector<Request> requests;
  requests.reserve(links_.size());
  for (int server = 0; server < server_count(); ++server) requests.push_back({server, message});
  const engine::Region sequence = new_sequence();
  submit(std::move(requests), sequence, std::numeric_limits<int>::min());
  wait_for(sequence);
}

int Client::place(std::size_t size_bytes) {
  const auto emptiest = std::ranges::min_element(links_, {}, &Link::held_bytes);
  emptiest->held_bytes += size_bytes;
  return static_cast<int>(emptiest - links_.begin());
}

void Client::keep_sending(Link& link) {
  for (std::uint64_t ticket = 1; auto errand = link.unsent.take(); ++ticket) {
    Message& message = errand->request.message;
    message.head.ticket = ticket;
    if (message.head.verb != Verb::kPush) {
      const std::scoped_lock lock(link.mutex);
      job_.check();
      // The reply may come before the send returns, so both sides hold the turn.
      link.unanswered.emplace(
          ticket, Errand{{.message = {message.head}, .destination = errand->request.destination},
                         errand->promise});
    }
    send_message(job_.mesh(), link.node, message);
    errand->promise.keep();
  }
}

void Client::keep_receiving(Link& link) {
  for (Verb answered = Verb::kInit; answered != Verb::kGoodbye;) {
    const Message reply = receive_message(job_.mesh(), link.node);
    auto entry = [&] {
      const std::scoped_lock lock(link.mutex);
      return link.unanswered.extract(reply.head.ticket);
    }();
    expect(!entry.empty(), "a reply has a request");
    auto& [request, promise] = entry.mapped();
    answered = request.message.head.verb;
    if (!reply.text.empty()) {
      promise.refuse(text("KVStore: {}: {}", job_.name_of(link.node), reply.text));
      continue;
    }
    const std::size_t size = request.destination.size_bytes;
    expect(reply.head.value_bytes == size, "a reply has the size that was asked for");
    if (size > 0) job_.mesh().receive(link.node, {request.destination.data(), size});
    promise.keep();
  }
}

}  // namespace emmex::distributed
