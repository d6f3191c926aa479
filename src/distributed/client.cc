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
    job.spawn([this, &link] { send_loop(link); });
    job.spawn([this, &link] { receive_loop(link); });
  }
}

void Client::submit(std::vector<Request> requests, const engine::Region& sequence, int priority) {
  engine::Access access = {{transfers_}, {sequence}};
  for (const Request& request : requests) {
    if (request.message.values.buffer) access.reads.push_back(request.message.values);
    if (request.destination.buffer) access.writes.push_back(request.destination);
  }
  submit_transfer(job_, std::move(access),
                  [this, priority, requests = std::move(requests)](const auto& task) mutable {
                    for (Request& request : requests) {
                      Link& link = links_[request.server];
                      link.unsent.put({std::move(request), CompletionToken(task, job_)}, priority);
                    }
                  });
}

void Client::ask_all(const Message& message) {
  // A push may still wait for its gradient, and a new optimizer must not overtake it.
  engine::run_now({{}, {transfers_}}, [](const engine::Access&) {});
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

void Client::send_loop(Link& link) {
  for (std::uint64_t request_id = 1; auto pending = link.unsent.take(); ++request_id) {
    Message& message = pending->request.message;
    message.header.request_id = request_id;
    if (message.header.type != MessageType::kPush) {
      const std::scoped_lock lock(link.mutex);
      job_.check();
      // The reply may come before the send returns, so both threads hold a token.
      link.unanswered.emplace(
          request_id,
          PendingRequest{{.message = {message.header}, .destination = pending->request.destination},
                         pending->token});
    }
    send_message(job_.mesh(), link.node, message);
    pending->token.complete();
  }
}

void Client::receive_loop(Link& link) {
  for (MessageType answered = MessageType::kInit; answered != MessageType::kGoodbye;) {
    const Message reply = receive_message(job_.mesh(), link.node);
    auto entry = [&] {
      const std::scoped_lock lock(link.mutex);
      return link.unanswered.extract(reply.header.request_id);
    }();
    expect(!entry.empty(), "a reply has a request");
    auto& [request, token] = entry.mapped();
    answered = request.message.header.type;
    if (!reply.text.empty()) {
      token.fail(text("KVStore: {}: {}", job_.name_of(link.node), reply.text));
      continue;
    }
    const std::size_t size = request.destination.size_bytes;
    expect(reply.header.value_bytes == size, "a reply has the size that was asked for");
    if (size > 0) job_.mesh().receive(link.node, {request.destination.data(), size});
    token.complete();
  }
}

}  // namespace emmex::distributed
