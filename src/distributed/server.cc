#include "distributed/server.h"

#include <algorithm>
#include <deque>

#include "array/sparse/entries.h"
#include "array/state.h"
#include "base/parse.h"
#include "distributed/compression.h"
#include "distributed/messages.h"
#include "distributed/stored_value.h"
#include "distributed/transfer.h"
#include "engine/engine.h"

namespace emmex::distributed {
namespace {

// One key's value.
struct HeldPart {
  Key key;
  NDArray stored;
  /// Under multi-precision, what the updater changes in place of a float16 value.
  NDArray master{};
  /// For each worker, its pushes that wait for the others', and the pulls behind them.
  std::vector<std::deque<Message>> waiting{};
};

struct WorkerState {
  /// How many of its requests wait, over all keys.
  std::size_t waiting_count = 0;
  /// Its commands wait behind those, since a new optimizer is not for earlier pushes.
  std::deque<Message> commands{};
  bool has_ended = false;
};

struct Reply {
  Message message;
  bool is_last = false;
};

// What the threads share with the server, which may end before them.
struct Queues {
  explicit Queues(int worker_count) : replies(worker_count) {}

  /// A request of type kReply says that the last reply has been sent.
  Mailbox<std::pair<int, Message>> requests;
  std::deque<Mailbox<Reply>> replies;
};

void receive_loop(Job& job, Queues& queues, int worker) {
  for (MessageType type = MessageType::kInit; type != MessageType::kGoodbye;) {
    Message request = receive_message(job.mesh(), worker);
    request.values = engine::Region::allocate(request.header.value_bytes, cpu());
    job.mesh().receive(worker, {request.values.data(), request.values.size_bytes});
    type = request.header.type;
    queues.requests.put({worker, std::move(request)});
  }
}

void reply_loop(Job& job, Queues& queues, int worker) {
  while (const std::optional<Reply> reply = queues.replies[worker].take()) {
    const auto send = [&](const engine::Access& /*access*/) {
      send_message(job.mesh(), worker, reply->message);
    };
    const engine::Region& values = reply->message.values;
    values.buffer ? engine::run_now({{values}, {}}, send) : send({});
    if (reply->is_last) return queues.requests.put({worker, {}});
  }
}

void check_rows(const Message& message, const Shape& shape) {
  if (message.header.form != Form::kRows) return;
  sparse::check_rank(Storage::kRowSparse, shape);
  for (const std::int64_t row : message.rows) {
    if (row < 0 || row >= shape[0])
      fail("a request has row {} of an array of shape {}", row, shape);
  }
}

NDArray array_in(const Message& message, const Shape& shape, DType dtype) {
  const auto over_values = [&](const ir::Type& type) {
    expect(type.size_bytes() == message.values.size_bytes, "a request has its key's size");
    return array_over(message.values, type);
  };
  if (message.header.form == Form::kDense) return over_values({dtype, shape});
  if (message.header.form == Form::kRows) {
    return sparse::from_entries(Storage::kRowSparse, shape, message.rows,
                                over_values({dtype, shape.with(0, std::ssize(message.rows))}));
  }
  const Shape packed = {static_cast<std::int64_t>(message.values.size_bytes)};
  return expanded({static_cast<int>(message.header.form), message.header.threshold},
                  over_values({DType::kUint8, packed}), shape);
}

class Server {
 public:
  Server(Job& job, const ServerHooks& hooks)
      : job_(job),
        hooks_(hooks),
        queues_(std::make_shared<Queues>(job.settings().workers)),
        workers_(job.settings().workers) {
    job.on_failure([queues = queues_] {
      queues->requests.close();
      for (Mailbox<Reply>& replies : queues->replies) replies.close();
    });
    for (int worker = 0; worker < job.settings().workers; ++worker) {
      job.spawn([&job, queues = queues_, worker] { receive_loop(job, *queues, worker); });
      job.spawn([&job, queues = queues_, worker] { reply_loop(job, *queues, worker); });
    }
  }

  void run() {
    for (int working = job_.settings().workers; working > 0;) {
      auto arrival = queues_->requests.take();
      job_.check();
      auto& [worker, request] = *arrival;
      if (request.header.type == MessageType::kReply) {
        --working;
      } else {
        take(worker, std::move(request));
        run_ready_commands();
      }
    }
  }

 private:
  void take(int worker, Message request) {
    const Header header = request.header;
    if (header.type == MessageType::kPush || header.type == MessageType::kPull) {
      const auto found = parts_.find(header.subject);
      if (found == parts_.end()) fail("a request is for a key that was never initialized");
      HeldPart& part = found->second;
      check_rows(request, part.stored.shape());
      part.waiting[worker].push_back(std::move(request));
      ++workers_[worker].waiting_count;
      return advance(part);
    }
    if (header.type == MessageType::kCommand)
      return workers_[worker].commands.push_back(std::move(request));
    Reply reply = {{{.request_id = header.request_id}}, header.type == MessageType::kGoodbye};
    if (header.type == MessageType::kInit) init(request);
    if (header.type == MessageType::kGoodbye) {
      workers_[worker].has_ended = true;
      for (auto& [channel, part] : parts_) advance(part);
    }
    queues_->replies[worker].put(std::move(reply));
  }

  void init(const Message& request) {
    const Json facts = formats::parse_json(request.text);
    const Json& name = facts.at("key");
    const Key key = name.is_string() ? Key(name.string()) : Key(static_cast<int>(name.integer()));
    const Shape shape = parse_shape(facts.at("shape").string());
    if (!shape.is_known()) fail("no array can have the shape {}", shape);
    check_rows(request, shape);
    const NDArray value = array_in(request, shape, dtype_named(facts.at("dtype").string()));
    parts_[request.header.subject] = {
        key, value, {}, std::vector<std::deque<Message>>(workers_.size())};
    hooks_.on_key(key, static_cast<int>(facts.at("number").integer()));
  }

  void run_ready_commands() {
    for (int worker = 0; worker < std::ssize(workers_); ++worker) {
      if (workers_[worker].waiting_count > 0) continue;
      for (auto& commands = workers_[worker].commands; !commands.empty(); commands.pop_front()) {
        const Message& command = commands.front();
        queues_->replies[worker].put(
            {{{.request_id = command.header.request_id}, error_of_command(command)}});
      }
    }
  }

  std::string error_of_command(const Message& request) {
    try {
      if (request.header.subject == kMultiPrecisionCommand) {
        is_multi_precision_ = true;
      } else {
        if (!hooks_.controller) fail("it has no controller");
        hooks_.controller(static_cast<int>(request.header.subject), request.text);
      }
      return "";
    } catch (const std::exception& error) {
      return text("command {}: {}", request.header.subject, error.what());
    }
  }

  void advance(HeldPart& part) {
    const auto is_empty = [](const auto& queue) { return queue.empty(); };
    for (;;) {
      for (int worker = 0; worker < std::ssize(part.waiting); ++worker) serve_alone(part, worker);
      if (std::ranges::any_of(part.waiting, is_empty)) break;
      std::vector<Message> round;
      for (int worker = 0; worker < std::ssize(part.waiting); ++worker) {
        round.push_back(std::move(part.waiting[worker].front()));
        pop_waiting(part, worker);
      }
      update(part, round);
    }
    if (std::ranges::all_of(part.waiting, is_empty)) return;
    for (int worker = 0; worker < std::ssize(part.waiting); ++worker) {
      if (!workers_[worker].has_ended || !part.waiting[worker].empty()) continue;
      job_.fail(text("{} has ended, but {} still waits for its push", job_.name_of(worker),
                     name_of(part.key)));
    }
  }

  void pop_waiting(HeldPart& part, int worker) {
    part.waiting[worker].pop_front();
    --workers_[worker].waiting_count;
  }

  // Serves one worker's requests, up to its first push that needs the other workers.
  void serve_alone(HeldPart& part, int worker) {
    for (; !part.waiting[worker].empty(); pop_waiting(part, worker)) {
      const Message& request = part.waiting[worker].front();
      if (request.header.type == MessageType::kPull) {
        const NDArray values = request.header.form == Form::kRows
                                   ? sparse::read_rows(part.stored, request.rows)
                                   : sparse::converted(part.stored, Storage::kDense).copy();
        queues_->replies[worker].put(
            {{.header = {.request_id = request.header.request_id}, .values = region_of(values)}});
      } else if (request.header.is_asynchronous != 0) {
        update(part, {request});
      } else {
        return;
      }
    }
  }

  void update(HeldPart& part, const std::vector<Message>& pushes) {
    const DType dtype = part.stored.dtype();
    const bool has_master = is_multi_precision_ && dtype == DType::kFloat16;
    if (has_master && part.master.is_none()) part.master = part.stored.as_type(DType::kFloat32);
    const NDArray& target = has_master ? part.master : part.stored;
    std::vector<NDArray> addends;
    addends.reserve(pushes.size());
    for (const Message& push : pushes)
      addends.push_back(array_in(push, target.shape(), dtype).as_type(target.dtype()));
    apply(hooks_.updater(), part.key, sum_of(addends), target);
    if (has_master) part.master.copy_to(part.stored);
  }

  Job& job_;
  const ServerHooks& hooks_;
  std::shared_ptr<Queues> queues_;
  std::vector<WorkerState> workers_;
  std::map<std::int64_t, HeldPart> parts_;
  bool is_multi_precision_ = false;
};

}  // namespace

void serve(Job& job, const ServerHooks& hooks) {
  try {
    Server(job, hooks).run();
  } catch (const std::exception& error) {
    job.fail(text("{}: {}", job.name_of(job.node()), error.what()));
    throw;
  }
  job.leave(false);
}

}  // namespace emmex::distributed
