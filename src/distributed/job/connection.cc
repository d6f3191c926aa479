#include "distributed/job/connection.h"

#include "base/collections.h"
#include "base/error.h"

namespace emmex::distributed {
namespace {

// For a peer that has stopped reading.
constexpr std::size_t kMostUnsentBytes = std::size_t{64} << 20;

int node_in(const Json& number, int node_count, int first = 0) {
  const std::int64_t node = number.integer();
  if (node < first || node >= node_count) fail("a job of {} has no node {}", node_count, node);
  return static_cast<int>(node);
}

const Json::Array& list_in(const Json& list, int count) {
  if (std::ssize(list.elements()) != count)
    fail("expected a list of {}, but found one of {}", count, list.elements().size());
  return list.elements();
}

}  // namespace

void Connection::send(Json::Object message) {
  if (!is_open()) return;
  unsent_ += dump_json(std::move(message)) + "\n";
  last_sent_ = Clock::now();
  socket_.write_some(unsent_);  // A closed socket may still have a last message to read.
  if (unsent_.size() > kMostUnsentBytes) close();
}

std::vector<Json> Connection::receive(std::size_t limit_bytes) {
  std::vector<Json> messages;
  if (!is_open()) return messages;
  socket_.write_some(unsent_);
  if (!socket_.read_some(unread_)) close();
  try {
    for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
      Json message = formats::parse_json(std::string_view(unread_).substr(0, end));
      if (!message.is_object() || end > limit_bytes) fail("this is no message");
      messages.push_back(std::move(message));
      unread_.erase(0, end + 1);
      last_heard_ = Clock::now();
    }
    if (unread_.size() > limit_bytes) close();
  } catch (const Error&) {
    close();
  }
  return messages;
}

// Two servers have no endpoint for each other, and no node has one for itself.
PeerEndpoint endpoint_in(const Json& entry) {
  if (entry.is_null()) return {};
  const Json::Array& parts = list_in(entry, 2);
  return {parts[0].string(), parts[1].string()};
}

std::vector<int> lost_in(const Json& message, int node_count) {
  std::vector<int> nodes;
  for (const Json& node : message.at("lost").elements())
    nodes.push_back(node_in(node, node_count, kSchedulerNode));
  return nodes;
}

// Other threads read the names and the endpoints without a lock, so those never change once they
// came.
void JobView::handle(const Json& message, int node_count) {
  if (const Json* const own = message.member("node")) {
    if (node >= 0) fail("the job has already formed");
    std::vector<std::string> all =
        map_to_vector(list_in(message.at("names"), node_count), &Json::string);
    node = node_in(*own, node_count);
    names = std::move(all);
  } else if (const Json* const given = message.member(kEndpointsKey)) {
    if (node < 0 || !endpoints.empty()) fail("the endpoints come out of turn");
    endpoints = map_to_vector(list_in(*given, node_count), endpoint_in);
  } else if (const Json* const silent = message.member("quiet")) {
    quiet.clear();
    for (const Json& entry : silent->elements()) {
      const Json::Array& parts = list_in(entry, 2);
      quiet[node_in(parts[0], node_count)] = parts[1].number();
    }
  } else if (const Json* const gone = message.member("left")) {
    if (node < 0) fail("a node has left before the job has formed");
    left[node_in(*gone, node_count)] = message.at("after").integer();
  }
}

}  // namespace emmex::distributed
