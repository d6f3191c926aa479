// The lines between a scheduler and its members, over pairs of sockets, and a job's settings.

#include <sys/socket.h>

#include "base/network.h"
#include "distributed/job/connection.h"
#include "distributed/job/scheduler.h"
#include "distributed/job/token.h"
#include "distributed/messages.h"
#include "suites/fuzz/json_mutation.h"

namespace emmex::fuzz {
namespace {

using distributed::Json;

constexpr int kNodeCount = 3;

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2] = {};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0,
          "a pair of sockets opens");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void handle(distributed::JobView& view, const Json& message) {
  if (message.member("failed") != nullptr) distributed::lost_in(message, kNodeCount);
  view.handle(message, kNodeCount);
}

// The parts are sent in turn by the job's three members and by one process too many. One that is
// "close" ends that connection.
bool run_scheduler(const Texts& parts) {
  distributed::Scheduler scheduler({.role = distributed::Role::kScheduler,
                                    .workers = 2,
                                    .servers = 1,
                                    .scheduler_host = "127.0.0.1",
                                    .token = "t"});
  std::vector<distributed::Connection> connections;
  while (connections.size() <= kNodeCount) {
    auto [own, other] = socket_pair();
    connections.emplace_back(std::move(own));
    scheduler.add_connection(std::move(other));
  }
  std::vector<distributed::JobView> view(connections.size());
  return accepts([&] {
    for (std::size_t turn = 0; turn < parts.size(); ++turn) {
      distributed::Connection& connection = connections[turn % connections.size()];
      std::string bytes = parts[turn] + "\n";
      if (parts[turn] == "close") connection.close();
      if (connection.is_open() && !parts[turn].empty()) connection.socket().write_some(bytes);
      if (!scheduler.step()) return;
      for (std::size_t i = 0; i < connections.size(); ++i) {
        for (const Json& message : connections[i].receive()) {
          require(accepts([&] { handle(view[i], message); }), "members understand their scheduler");
          if (const Json* const challenge = message.member("challenge")) {
            connections[i].send({{"proof", distributed::proof_of("t", distributed::Prover::kMember,
                                                                 "c" + challenge->string())}});
          }
        }
      }
    }
  });
}

bool run_member(const Texts& parts) {
  auto [own, other] = socket_pair();
  distributed::Connection connection(std::move(own));
  distributed::JobView view;
  return accepts([&, &scheduler = other] {
    for (const std::string& part : parts) {
      std::string bytes = part + "\n";
      scheduler.write_some(bytes);
      for (const Json& message : connection.receive()) handle(view, message);
      // A job reads these without a check.
      if (view.node >= 0)
        require(view.names.size() == kNodeCount && view.node < kNodeCount, "each node has a name");
      require(view.endpoints.empty() || view.endpoints.size() == kNodeCount,
              "each node has an endpoint");
    }
  });
}

void read_settings(const std::string& json) {
  const Json given = formats::parse_json(json);
  Variables variables;
  for (const auto& [name, value] : given.members()) variables[name] = value.string();
  const distributed::JobSettings job = distributed::settings_from(variables);
  require(job.workers >= 1 && job.servers >= 0 && job.rank.value_or(0) < job.node_count(),
          "the settings make a job");
}

// The first part tells who gets the others.
bool run_rendezvous(std::string_view input) {
  Texts parts = parts_of(input, 2);
  const std::string receiver = parts[0];
  parts.erase(parts.begin());
  if (receiver == "member") return run_member(parts);
  if (receiver == "settings") return accepts([&] { read_settings(parts[0]); });
  if (receiver != "server") return run_scheduler(parts);
  distributed::Header header;
  parts[0].copy(reinterpret_cast<char*>(&header), sizeof(header));
  return accepts([&] { distributed::check(header); });
}

std::string greeting(const char* role, std::optional<int> rank = {}) {
  Json::Object members = {{"emmex", distributed::kProtocol},
                          {"challenge", "c"},
                          {"role", role},
                          {"workers", 2},
                          {"servers", 1},
                          {"host", role}};
  if (rank) members.emplace_back("rank", *rank);
  return dump_json(std::move(members));
}

Texts rendezvous_seeds() {
  const std::string endpoints = R"({"endpoints": [["a", "s"], null, ["b", "t"]]})";
  const std::string leaving = R"({"left_after": 2})";
  const auto session = [&](const Texts& more) {
    Texts parts = {"scheduler",
                   greeting("worker", 1),
                   greeting("server"),
                   greeting("worker"),
                   greeting("worker"),
                   endpoints,
                   endpoints,
                   endpoints,
                   "{}"};
    parts.insert(parts.end(), more.begin(), more.end());
    return joined_parts(parts);
  };
  return {
      session({leaving, leaving, leaving}),
      session({"{}", leaving, "", "", "{}", "close"}),
      session({R"({"failed": "why", "lost": [-1, 2]})"}),
      joined_parts({"member", R"({"node": 1, "names": ["a", "b", "c"]})", endpoints,
                    R"({"quiet": [[2, 1.5]]})", R"({"left": 0, "after": 3})",
                    R"({"failed": "why", "lost": [0]})"}),
      joined_parts(
          {"settings",
           R"({"DMLC_ROLE": "server", "DMLC_NUM_WORKER": "2", "DMLC_NUM_SERVER": "1", "DMLC_RANK": "0",
"DMLC_PS_ROOT_URI": "h", "DMLC_PS_ROOT_PORT": "9", "EMMEX_JOB_TIMEOUT": "5"})"}),
      joined_parts(
          {"settings",
           R"({"SLURM_PROCID": "1", "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n[03-07,09],m"})"}),
      joined_parts(
          {"settings",
           R"({"RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_PORT": "80"})"}),
      joined_parts({"server", std::string(sizeof(distributed::Header), '\0')})};
}

}  // namespace

Target rendezvous_target() {
  return {"rendezvous", rendezvous_seeds, run_rendezvous,
          [] {
            return words_in(
                "close failed lost left_after endpoints rank proof node names quiet left after");
          },
          mutated_json};
}

}  // namespace emmex::fuzz
