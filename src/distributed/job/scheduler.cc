#include "distributed/job/scheduler.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/network.h"
#include "distributed/job/news.h"
#include "distributed/job/token.h"

namespace emmex::distributed {
namespace {

// Those that have not proved the token get little room and time.
constexpr std::size_t kMaxStrangers = 256;
constexpr std::size_t kMaxGreetingBytes = 4096;
constexpr Seconds kGreetingTime{10};

constexpr Seconds kFarewellTime{2};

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
      wait_for_news();
    } while (!is_stopped_ && step());
  } catch (const Error&) {
    wait_for_farewells();
    throw;
  }
}

bool Scheduler::step() {
  hear_strangers();
  has_formed_ ? watch() : gather();
  return !has_formed_ || !std::ranges::all_of(members_, &Member::has_left);
}

void Scheduler::wait_for_news() {
  std::vector<Interest> interests = {{listener_.number()}};
  for (const Stranger& stranger : strangers_) interests.push_back(stranger.line.interest());
  for (const Member& member : members_) interests.push_back(member.line.interest());
  wait_for_any(interests, kBeatPeriod / 2);
}

void Scheduler::hear_strangers() {
  if (Descriptor socket = accept_from(listener_); socket.is_open()) meet(std::move(socket));
  for (Stranger& stranger : strangers_) {
    try {
      for (const Json& message : stranger.line.receive(kMaxGreetingBytes)) {
        if (stranger.line.is_open() && !message.members().empty()) hear_stranger(stranger, message);
      }
    } catch (const Error& error) {
      stranger.line.send({{"refused", error.what()}});
      stranger.line.close();
    }
  }
  std::erase_if(strangers_, [](const Stranger& stranger) {
    return !stranger.line.is_open() || Clock::now() - stranger.arrival > kGreetingTime;
  });
  // All of the job's own processes may be waiting for their challenges at once.
  if (strangers_.size() > kMaxStrangers + settings_.node_count()) strangers_.pop_front();
}

// The other side of Handshake.
void Scheduler::hear_stranger(Stranger& stranger, const Json& message) {
  if (stranger.challenges.empty()) {
    if (message.at("emmex").integer() != kProtocol) fail("it runs another release of Emmex");
    const std::string challenge = random_secret();
    stranger.challenges = message.at("challenge").string() + challenge;
    stranger.greeting = message;
    return stranger.line.send({{"challenge", challenge}});
  }
  if (!is_same_proof(message.at("proof").string(),
                     proof_of(settings_.token, Prover::kMember, stranger.challenges))) {
    has_refused_token_ = true;
    fail("it has another token; {}", kTokenAdvice);
  }
  stranger.line.send(
      {{"proof", proof_of(settings_.token, Prover::kScheduler, stranger.challenges)}});
  admit(stranger.line, stranger.greeting);
}

int Scheduler::count_of(bool workers) const {
  return static_cast<int>(std::ranges::count(members_, workers, &Member::is_worker));
}

void Scheduler::admit(Line& line, const Json& greeting) {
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
  members_.push_back({std::move(line), is_worker, rank, host});
  if (!first_arrival_) first_arrival_ = Clock::now();
}

// Until the job has formed, one that goes only frees its place.
void Scheduler::gather() {
  for (Member& member : members_) {
    member.line.receive();
    if (member.line.is_beat_due()) member.line.send({});
  }
  std::erase_if(members_, [&](const Member& member) {
    return !member.line.is_open() || member.line.silence() > settings_.timeout;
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
    member.line.send({{"node", node++}, {"names", names}});
  has_formed_ = true;
}

// A message that all are told of is taken only once, so that no member can flood the others.
void Scheduler::hear(int node, const Json& message) {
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
        tell_all({{"left", node}, {"after", rounds->integer()}});
      } else if (const Json* const doors = message.member("doors")) {
        take_doors(member, doors->elements());
      }
      return;
    }
  } catch (const Error& error) {
    reason = text("{} has sent a faulty message: {}", member.name, error.what());
    lost = {node};
  }
  give_up(reason, Json::Array(lost.begin(), lost.end()));
}

void Scheduler::take_doors(Member& member, const Json::Array& doors) {
  if (!member.doors.empty()) fail("it has already told its doors");
  if (doors.size() != members_.size())
    fail("it has {} doors for {} nodes", doors.size(), members_.size());
  for (const Json& door : doors) door_in(door);
  member.doors = doors;
  if (std::ranges::any_of(members_, [](const Member& each) { return each.doors.empty(); })) return;
  for (std::size_t visitor = 0; visitor < members_.size(); ++visitor) {
    Json::Array its_doors;
    for (const Member& host : members_) its_doors.push_back(host.doors[visitor]);
    members_[visitor].line.send({{"doors", std::move(its_doors)}});
  }
}

void Scheduler::watch() {
  Json::Array quiet;
  for (int node = 0; node < std::ssize(members_); ++node) {
    Member& member = members_[node];
    for (const Json& message : member.line.receive()) hear(node, message);
    if (member.has_left) continue;
    const Seconds silence = member.line.silence();
    if (!member.line.is_open()) give_up(text("{} has died", member.name), {Json(node)});
    if (silence > settings_.timeout) {
      give_up(text("{} has been silent for {} s", member.name, settings_.timeout.count()),
              {Json(node)});
    }
    if (silence > 4 * kBeatPeriod) quiet.emplace_back(Json::Array{node, silence.count()});
  }
  for (Member& member : members_) {
    if (member.line.is_beat_due()) member.line.send({{"quiet", quiet}});
  }
}

void Scheduler::tell_all(const Json::Object& message) {
  for (Member& member : members_) member.line.send(message);
}

void Scheduler::give_up(const std::string& reason, Json::Array lost) {
  tell_all({{"failed", reason}, {"lost", std::move(lost)}});
  fail("KVStore: {}", reason);
}

void Scheduler::wait_for_farewells() {
  listener_ = Descriptor();
  strangers_.clear();
  const auto is_listening = [](const Member& member) {
    return member.line.is_open() && member.line.silence() < kFarewellTime;
  };
  for (const auto end = Clock::now() + kFarewellTime;
       Clock::now() < end && std::ranges::any_of(members_, is_listening);) {
    wait_for_news();
    for (Member& member : members_) member.line.receive();
  }
}

}  // namespace emmex::distributed
