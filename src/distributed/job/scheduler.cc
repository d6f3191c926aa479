#include "distributed/job/scheduler.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/network.h"
#include "distributed/job/connection.h"
#include "distributed/job/token.h"

namespace emmex::distributed {
namespace {

// Peers that have not proved the token get little memory and time.
constexpr std::size_t kMaxPendingPeers = 256;
constexpr std::size_t kMaxGreetingBytes = 4096;
constexpr Seconds kGreetingTime{10};

constexpr Seconds kDisconnectTime{2};

std::string listening_address(const JobSettings& job) {
  std::string address = address_of_host(job.scheduler_host);
  // Many systems resolve their own name to 127.0.1.1, which other machines can't reach.
  const bool is_accident =
      is_loopback(address) && address != job.scheduler_host && job.scheduler_host != "localhost";
  if (!job.interface.empty() && (is_accident || !is_own_address(address)))
    return address_of_interface(job.interface);
  return address;
}

}  // namespace

Scheduler::Scheduler(JobSettings settings)
    : settings_(std::move(settings)),
      listener_(listen_on({listening_address(settings_), settings_.scheduler_port})) {
  expect(!settings_.token.empty(), "every job has a token");
  if (settings_.role == Role::kScheduler) first_arrival_ = Clock::now();
}

int Scheduler::port() const { return own_end(listener_).port; }

void Scheduler::run() {
  try {
    do {
      wait_for_messages();
    } while (!is_stopped_ && step());
  } catch (const Error&) {
    wait_for_disconnects();
    throw;
  }
}

bool Scheduler::step() {
  poll_pending_peers();
  has_formed_ ? watch() : gather();
  return !has_formed_ || !std::ranges::all_of(members_, &Member::has_left);
}

void Scheduler::wait_for_messages() {
  std::vector<Interest> interests = {{listener_.number()}};
  for (const PendingPeer& peer : pending_peers_) interests.push_back(peer.connection.interest());
  for (const Member& member : members_) interests.push_back(member.connection.interest());
  wait_for_any(interests, kHeartbeatPeriod / 2);
}

void Scheduler::poll_pending_peers() {
  if (Descriptor socket = accept_from(listener_); socket.is_open())
    add_connection(std::move(socket));
  for (PendingPeer& peer : pending_peers_) {
    try {
      for (const Json& message : peer.connection.receive(kMaxGreetingBytes)) {
        if (peer.connection.is_open() && !message.members().empty()) authenticate(peer, message);
      }
    } catch (const Error& error) {
      peer.connection.send({{"refused", error.what()}});
      peer.connection.close();
    }
  }
  std::erase_if(pending_peers_, [](const PendingPeer& peer) {
    return !peer.connection.is_open() || Clock::now() - peer.arrival > kGreetingTime;
  });
  // All of the job's own processes may be waiting for their challenges at once.
  if (pending_peers_.size() > kMaxPendingPeers + settings_.node_count()) pending_peers_.pop_front();
}

// The other side of Handshake.
void Scheduler::authenticate(PendingPeer& peer, const Json& message) {
  if (peer.challenges.empty()) {
    if (message.at("emmex").integer() != kProtocol) fail("it runs another release of Emmex");
    const std::string challenge = random_secret();
    peer.challenges = message.at("challenge").string() + challenge;
    peer.greeting = message;
    return peer.connection.send({{"challenge", challenge}});
  }
  if (!is_same_proof(message.at("proof").string(),
                     proof_of(settings_.token, Prover::kMember, peer.challenges))) {
    has_refused_token_ = true;
    fail("it has another token; {}", kTokenAdvice);
  }
  peer.connection.send({{"proof", proof_of(settings_.token, Prover::kScheduler, peer.challenges)}});
  admit(peer.connection, peer.greeting);
}

int Scheduler::count_of(bool workers) const {
  return static_cast<int>(std::ranges::count(members_, workers, &Member::is_worker));
}

void Scheduler::admit(Connection& connection, const Json& greeting) {
  if (greeting.at("workers").integer() != settings_.workers ||
      greeting.at("servers").integer() != settings_.servers) {
    fail("its job has {} workers and {} servers", settings_.workers, settings_.servers);
  }
  const bool is_worker = greeting.at("role").string() == "worker";
  const char* const role = is_worker ? "worker" : "server";
  const int places = is_worker ? settings_.workers : settings_.servers;
  if (count_of(is_worker) == places) fail("its job has all its {}s", role);
  std::optional<int> rank;
  if (const Json* const wish = greeting.member("rank")) {
    const bool is_taken = std::ranges::any_of(members_, [&](const Member& other) {
      return other.is_worker == is_worker && other.rank == wish->integer();
    });
    if (is_taken || wish->integer() < 0 || wish->integer() >= places)
      fail("its job has no free place for {} {}", role, wish->integer());
    rank = wish->integer();
  }
  const std::string& host = greeting.at("host").string();
  members_.push_back({std::move(connection), is_worker, rank, host});
  if (!first_arrival_) first_arrival_ = Clock::now();
}

// Until the job has formed, one that goes only frees its place.
void Scheduler::gather() {
  for (Member& member : members_) {
    member.connection.receive();
    if (member.connection.is_heartbeat_due()) member.connection.send({});
  }
  std::erase_if(members_, [&](const Member& member) {
    return !member.connection.is_open() || member.connection.silence() > settings_.timeout;
  });
  if (std::ssize(members_) == settings_.node_count()) return form();
  if (first_arrival_ && Clock::now() - *first_arrival_ > settings_.start_timeout) {
    give_up(text(
        "only {} of {} workers and {} of {} servers have joined after {} s{}", count_of(true),
        settings_.workers, count_of(false), settings_.servers, settings_.start_timeout.count(),
        has_refused_token_ ? text(", and a process had another token; {}", kTokenAdvice) : ""));
  }
}

void Scheduler::form() {
  // Neighbours in the ring of an all-reduce then share a machine where they can.
  std::ranges::stable_sort(members_, {}, &Member::host);
  std::set<std::pair<bool, int>> taken;
  for (const Member& member : members_) {
    if (member.rank) taken.emplace(member.is_worker, *member.rank);
  }
  for (Member& member : members_) {
    for (int rank = 0; !member.rank; ++rank) {
      if (taken.emplace(member.is_worker, rank).second) member.rank = rank;
    }
    member.name =
        text("{} {} on {}", member.is_worker ? "worker" : "server", *member.rank, member.host);
  }
  std::ranges::sort(members_, {},
                    [](const Member& each) { return std::pair(!each.is_worker, *each.rank); });
  Json::Array names;
  for (const Member& member : members_) names.emplace_back(member.name);
  for (int node = 0; Member& member : members_)
    member.connection.send({{"node", node++}, {"names", names}});
  has_formed_ = true;
}

// A message that all are told of is taken only once, so that no member can flood the others.
void Scheduler::handle(int node, const Json& message) {
  Member& member = members_[node];
  std::string reason;
  std::vector<int> lost;
  try {
    if (const Json* const given = message.member("failed")) {
      lost = lost_in(message, settings_.node_count());
      reason = given->string();
    } else {
      if (const Json* const rounds = message.member("left_after")) {
        if (std::exchange(member.has_left, true)) fail("it has already left");
        broadcast({{"left", node}, {"after", rounds->integer()}});
      } else if (const Json* const endpoints = message.member(kEndpointsKey)) {
        take_endpoints(member, endpoints->elements());
      }
      return;
    }
  } catch (const Error& error) {
    reason = text("{} has sent a faulty message: {}", member.name, error.what());
    lost = {node};
  }
  give_up(reason, Json::Array(lost.begin(), lost.end()));
}

void Scheduler::take_endpoints(Member& member, const Json::Array& endpoints) {
  if (!member.endpoints.empty()) fail("it has already sent its endpoints");
  if (endpoints.size() != members_.size())
    fail("it has {} endpoints for {} nodes", endpoints.size(), members_.size());
  for (const Json& endpoint : endpoints) endpoint_in(endpoint);
  member.endpoints = endpoints;
  if (std::ranges::any_of(members_, [](const Member& each) { return each.endpoints.empty(); }))
    return;
  for (std::size_t visitor = 0; visitor < members_.size(); ++visitor) {
    Json::Array its_endpoints;
    for (const Member& host : members_) its_endpoints.push_back(host.endpoints[visitor]);
    members_[visitor].connection.send({{kEndpointsKey, std::move(its_endpoints)}});
  }
}

void Scheduler::watch() {
  Json::Array quiet;
  for (int node = 0; node < std::ssize(members_); ++node) {
    Member& member = members_[node];
    for (const Json& message : member.connection.receive()) handle(node, message);
    if (member.has_left) continue;
    const Seconds silence = member.connection.silence();
    if (!member.connection.is_open()) give_up(text("{} has died", member.name), {Json(node)});
    if (silence > settings_.timeout) {
      give_up(text("{} has been silent for {} s", member.name, settings_.timeout.count()),
              {Json(node)});
    }
    if (silence > 4 * kHeartbeatPeriod) quiet.emplace_back(Json::Array{node, silence.count()});
  }
  for (Member& member : members_) {
    if (member.connection.is_heartbeat_due()) member.connection.send({{"quiet", quiet}});
  }
}

void Scheduler::broadcast(const Json::Object& message) {
  for (Member& member : members_) member.connection.send(message);
}

void Scheduler::give_up(const std::string& reason, Json::Array lost) {
  broadcast({{"failed", reason}, {"lost", std::move(lost)}});
  fail("KVStore: {}", reason);
}

void Scheduler::wait_for_disconnects() {
  listener_ = Descriptor();
  pending_peers_.clear();
  const auto is_listening = [](const Member& member) {
    return member.connection.is_open() && member.connection.silence() < kDisconnectTime;
  };
  for (const auto end = Clock::now() + kDisconnectTime;
       Clock::now() < end && std::ranges::any_of(members_, is_listening);) {
    wait_for_messages();
    for (Member& member : members_) member.connection.receive();
  }
}

}  // namespace emmex::distributed
