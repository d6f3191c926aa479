#include "distributed/job/job.h"

#include <algorithm>

#include "base/error.h"
#include "base/network.h"
#include "base/process.h"
#include "base/system.h"
#include "base/unicode.h"
#include "distributed/job/mesh.h"

namespace emmex::distributed {
namespace {

Path transport_file() { return library_folder() / "libemmex-gloo.so"; }

// A connection also breaks when its peer gives up over a third process. The scheduler knows which.
constexpr Seconds kVerdictTime{2};

}  // namespace

bool has_transport() { return is_file(transport_file()); }

NewMesh load_transport() {
  if (!has_transport())
    fail("a distributed KVStore needs Gloo, and this Emmex was built without it");
  return reinterpret_cast<NewMesh>(function_in_library(transport_file(), "emmex_new_mesh"));
}

Job& Job::join(const JobSettings& settings) {
  const auto new_mesh = load_transport();
  if (!settings.interface.empty()) address_of_interface(settings.interface);
  Job& job = *new Job(settings);
  if (settings.first_worker_schedules && settings.rank == 0) job.start_scheduler();
  job.greet_scheduler();
  job.spawn([&job] { job.run_heartbeat(); });
  job.spawn([&job, new_mesh] { job.connect(new_mesh); });
  Lock lock(job.mutex_);
  job.wait_until(lock, [&] { return job.is_connected_; });
  return job;
}

void Job::start_scheduler() {
  scheduler_ = std::make_unique<Scheduler>(settings_);
  scheduler_thread_ = std::thread([this] {
    block_signals_on_this_thread();
    try {
      scheduler_->run();
    } catch (const std::exception&) {
      scheduler_.reset();  // This worker hears of the failure as the others do.
    }
  });
}

std::string Job::scheduler_name() const {
  return text("the scheduler{} on {}, port {}",
              settings_.first_worker_schedules ? " in worker 0" : "", settings_.scheduler_host,
              settings_.scheduler_port);
}

void Job::greet_scheduler() {
  for (const auto end = Clock::now() + settings_.start_timeout; !connection_.is_open();) {
    try {
      const Endpoint endpoint = {address_of_host(settings_.scheduler_host),
                                 settings_.scheduler_port};
      connection_ = Connection(connect_to(endpoint, Seconds(5)));
    } catch (const Error& error) {
      if (Clock::now() > end) {
        emmex::fail("KVStore: {}, could not be reached for {} s: {}", scheduler_name(),
                    settings_.start_timeout.count(), error.what());
      }
      std::this_thread::sleep_for(kHeartbeatPeriod);
    }
  }
  if (!settings_.own_host.empty()) {
    settings_.own_host = address_of_host(settings_.own_host);
  } else {
    settings_.own_host = settings_.interface.empty() ? own_end(connection_.socket()).address
                                                     : address_of_interface(settings_.interface);
  }
  Json::Object greeting = {{"role", settings_.role == Role::kWorker ? "worker" : "server"},
                           {"workers", settings_.workers},
                           {"servers", settings_.servers},
                           {"host", text("{} ({})", host_name(), settings_.own_host)}};
  if (settings_.rank) greeting.emplace_back("rank", *settings_.rank);
  handshake_.greet(connection_, std::move(greeting));
}

// Each endpoint comes with a challenge, so that one who finds the port but lacks the token gets
// nowhere.
void Job::connect(NewMesh new_mesh) {
  Lock lock(mutex_);
  wait_until(lock, [&] { return view_.node >= 0; });
  mesh_.reset(new_mesh({.address = settings_.own_host,
                        .node = view_.node,
                        .node_count = settings_.node_count(),
                        .worker_count = settings_.workers,
                        .timeout = settings_.timeout,
                        .on_loss = [this](int peer, const auto& cause) { lose(peer, cause); }}));
  std::map<int, std::string> challenges;
  Json::Array own_endpoints(settings_.node_count());
  for (int peer = 0; peer < settings_.node_count(); ++peer) {
    if (peer == view_.node || std::min(peer, view_.node) >= settings_.workers) continue;
    challenges[peer] = random_secret();
    own_endpoints[peer] = Json::Array{mesh_->listen_for(peer), challenges[peer]};
  }
  connection_.send({{kEndpointsKey, std::move(own_endpoints)}});
  wait_until(lock, [&] { return !view_.endpoints.empty(); });
  failure_hooks_.emplace_back([this] { mesh_->abort(); });
  lock.unlock();

  for (const auto& [peer, challenge] : challenges) {
    const PeerEndpoint& endpoint = view_.endpoints[peer];
    const auto proof = [&](int from, int to, std::string_view over) {
      return proof_of(settings_.token, Prover::kPeer, text("{} {} {}", from, to, over));
    };
    const std::string own = proof(view_.node, peer, endpoint.challenge);
    mesh_->connect(peer, endpoint.address);
    std::string shown(own.size(), ' ');
    if (view_.node < peer) mesh_->send(peer, {bytes_of(own)});
    mesh_->receive(peer, std::as_writable_bytes(std::span(shown)));
    if (!is_same_proof(shown, proof(peer, view_.node, challenge)))
      emmex::fail("a stranger connected in the place of {}", name_of(peer));
    if (view_.node > peer) mesh_->send(peer, {bytes_of(own)});
  }
  lock.lock();
  is_connected_ = true;
  changed_.notify_all();
}

void Job::run_heartbeat() {
  Lock lock(mutex_);
  while (!failure_) {
    const Interest interest = connection_.interest();
    lock.unlock();
    wait_for_any({interest}, kHeartbeatPeriod / 2);
    lock.lock();
    for (const Json& message : connection_.receive()) handle(message);
    if (connection_.is_heartbeat_due()) connection_.send({});
    if (!connection_.is_open()) {
      note_failure(text("{}, has gone", scheduler_name()), {Json(kSchedulerNode)});
    } else if (connection_.silence() > settings_.timeout) {
      note_failure(
          text("{}, has been silent for {} s", scheduler_name(), settings_.timeout.count()),
          {Json(kSchedulerNode)});
    }
    changed_.notify_all();
  }
  connection_.close();
  const auto hooks = std::exchange(failure_hooks_, {});
  lock.unlock();
  for (const auto& hook : hooks) hook();
}

void Job::handle(const Json& message) try {
  if (const Json* const refusal = message.member("refused")) {
    note_failure(text("{}, refuses this process: {}", scheduler_name(), refusal->string()), {});
  } else if (!handshake_.is_done()) {
    handshake_.handle(message, connection_);
  } else if (const Json* const reason = message.member("failed")) {
    const std::vector<int> lost = lost_in(message, settings_.node_count());
    note_failure(reason->string(), Json::Array(lost.begin(), lost.end()));
  } else {
    view_.handle(message, settings_.node_count());
    check_round();
  }
} catch (const Error& error) {
  note_failure(text("{}, has sent a faulty message: {}", scheduler_name(), error.what()), {});
}

void Job::begin_round() {
  const Lock lock(mutex_);
  ++round_count_;
  check_round();
}

void Job::check_round() {
  for (const auto& [node, rounds] : view_.left) {
    if (node >= settings_.workers || rounds >= round_count_) continue;
    note_failure(
        text("{} has ended, but {} still waits for it", name_of(node), name_of(view_.node)), {});
  }
}

void Job::note_failure(const std::string& reason, const Json::Array& lost) {
  if (failure_) return;
  failure_ = "KVStore: " + printable(reason);
  for (const Json& node : lost) lost_.insert(static_cast<int>(node.integer()));
  connection_.send({{"failed", printable(reason)}, {"lost", lost}});
  changed_.notify_all();
}

void Job::fail(const std::string& reason) {
  const Lock lock(mutex_);
  note_failure(reason, {});
}

void Job::lose(int peer, const std::string& cause) {
  Lock lock(mutex_);
  changed_.wait_for(lock, kVerdictTime, [&] { return failure_.has_value(); });
  note_failure(
      text("{} has lost its connection to {}: {}", name_of(view_.node), name_of(peer), cause),
      {Json(peer)});
  throw Error(*failure_);
}

void Job::spawn(std::function<void()> body) {
  std::thread([this, body = std::move(body)] {
    block_signals_on_this_thread();
    try {
      body();
    } catch (const std::exception& error) {
      const Lock lock(mutex_);
      note_failure(
          view_.node < 0 ? error.what() : text("{}: {}", name_of(view_.node), error.what()), {});
    }
  }).detach();
}

std::optional<std::string> Job::failure() const {
  const Lock lock(mutex_);
  return failure_;
}

void Job::check() const {
  if (const auto reason = failure()) throw Error(*reason);
}

void Job::on_failure(std::function<void()> hook) {
  Lock lock(mutex_);
  if (!failure_) return failure_hooks_.push_back(std::move(hook));
  lock.unlock();
  hook();
}

void Job::wait_until(Lock& lock, const std::function<bool()>& is_done) {
  changed_.wait(lock, [&] { return failure_ || is_done(); });
  if (!is_done()) throw Error(*failure_);
}

void Job::leave(bool waits_for_workers) {
  Lock lock(mutex_);
  if (std::exchange(has_left_, true)) return;
  connection_.send({{"left_after", round_count_}});
  changed_.wait(lock, [&] {
    const auto workers_gone =
        std::distance(view_.left.begin(), view_.left.lower_bound(settings_.workers));
    return failure_ || (waits_for_workers ? workers_gone == settings_.workers
                                          : view_.left.contains(view_.node));
  });
  lock.unlock();
  if (scheduler_thread_.joinable()) scheduler_thread_.join();
}

int Job::dead_node_count(int nodes, Seconds silence) const {
  const Lock lock(mutex_);
  std::set<int> dead = lost_;
  if (!failure_ && connection_.silence() > std::max(silence, 4 * kHeartbeatPeriod))
    dead.insert(kSchedulerNode);
  for (const auto& [node, seconds] : view_.quiet) {
    if (seconds > silence.count()) dead.insert(node);
  }
  return static_cast<int>(std::ranges::count_if(dead, [&](int node) {
    if (node == kSchedulerNode) return nodes < 8 && (nodes & 1) != 0;
    const bool is_worker = node < settings_.workers;
    if (nodes < 8) return (nodes & (is_worker ? 4 : 2)) != 0;
    return nodes == (is_worker ? 9 + 2 * node : 8 + 2 * (node - settings_.workers));
  }));
}

}  // namespace emmex::distributed
