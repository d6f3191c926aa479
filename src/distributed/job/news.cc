#include "distributed/job/news.h"

#include <algorithm>

#include "base/error.h"

namespace emmex::distributed {
namespace {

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

// Two servers have no door for each other, and no node has one for itself.
Door door_in(const Json& entry) {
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

// Other threads read the names and the doors without a lock, so those never change once they came.
void News::hear(const Json& message, int node_count) {
  if (const Json* const own = message.member("node")) {
    if (node >= 0) fail("the job has already formed");
    std::vector<std::string> all(node_count);
    std::ranges::transform(list_in(message.at("names"), node_count), all.begin(), &Json::string);
    node = node_in(*own, node_count);
    names = std::move(all);
  } else if (const Json* const given = message.member("doors")) {
    if (node < 0 || !doors.empty()) fail("the doors come out of turn");
    std::vector<Door> all(node_count);
    std::ranges::transform(list_in(*given, node_count), all.begin(), door_in);
    doors = std::move(all);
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
