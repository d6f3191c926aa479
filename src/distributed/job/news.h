#pragma once

// What a worker or a server has heard from its scheduler.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "distributed/job/connection.h"

namespace emmex::distributed {

inline constexpr int kSchedulerNode = -1;

/// Where a peer listens, and the challenge over which a visitor proves the token there.
struct PeerEndpoint {
  std::string address;
  std::string challenge;
};

/// The same from a message; throws for anything else.
PeerEndpoint endpoint_in(const Json& entry);
/// The nodes that a failure's message names as lost; throws for numbers that no node has.
std::vector<int> lost_in(const Json& message, int node_count);

struct JobView {
  /// Takes in any message but a refusal or a failure. Throws for one that doesn't fit the job.
  void handle(const Json& message, int node_count);

  /// This process's, or -1 before the job has formed.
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
