// Values that the servers keep.

#include <algorithm>

#include "array/sparse/entries.h"
#include "array/state.h"
#include "kvstore/client.h"
#include "kvstore/collectives.h"
#include "kvstore/compression.h"
#include "kvstore/value.h"

namespace emmex::kvstore {
namespace {

// The rows that one server has.
struct Part {
  int server = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  NDArray residual{};
};

class ServedValue final : public Value {
 public:
  ServedValue(const Key& key, const NDArray& first, const Serving& serving)
      : client_(serving.client),
        channel_(serving.channel),
        shape_(first.shape()),
        dtype_(first.dtype()) {
    const std::int64_t rows = shape_.rank() > 0 ? shape_[0] : 1;
    const std::int64_t count = first.size() < serving.split_size
                                   ? 1
                                   : std::clamp<std::int64_t>(rows, 1, client_.server_count());
    const int first_server = client_.place(count == 1 ? first.size_bytes() : 0);
    for (std::int64_t i = 0; i < count; ++i) {
      parts_.push_back({static_cast<int>((first_server + i) % client_.server_count()),
                        rows * i / count, rows * (i + 1) / count});
    }
    if (serving.is_source) send_first(key, first, serving.number);
  }

  void push(const Push& push) override {
    const std::scoped_lock lock(mutex_);
    const NDArray sum = sum_of(push.addends).as_type(dtype_);
    std::vector<Request> requests = carrying(Verb::kPush, sum, push.compression);
    for (Request& request : requests) request.message.head.is_asynchronous = push.is_asynchronous;
    client_.submit(std::move(requests), channel_.sequence, push.priority);
  }

  NDArray pull(int priority) override {
    NDArray value = NDArray::empty(shape_, dtype_);
    std::vector<Request> requests;
    for (const Part& part : parts_) {
      requests.push_back(request_to(part, Verb::kPull));
      requests.back().destination = region_of(piece_of(value, part));
    }
    client_.submit(std::move(requests), channel_.sequence, priority);
    return value;
  }

  NDArray pull_rows(const NDArray& wanted, int priority) override {
    const sparse::Positions rows = sparse::grouped(wanted.to_vector<std::int64_t>()).keys;
    for (const std::int64_t row : rows) {
      if (row < 0 || row >= shape_[0]) fail("row {} is out of range for shape {}", row, shape_);
    }
    const NDArray values = NDArray::empty(shape_.with(0, std::ssize(rows)), dtype_);
    std::vector<Request> requests;
    for (const Part& part : parts_) {
      requests.push_back(request_to(part, Verb::kPull));
      requests.back().destination = name_rows(requests.back().message, part, rows, values);
    }
    client_.submit(std::move(requests), channel_.sequence, priority);
    return sparse::from_entries(Storage::kRowSparse, shape_, rows, values);
  }

 private:
  Request request_to(const Part& part, Verb verb) const {
    return {part.server, {{.verb = verb, .subject = channel_.number}}};
  }

  NDArray piece_of(const NDArray& array, const Part& part) const {
    return parts_.size() == 1 ? array : array.slice(part.begin, part.end);
  }

  // Lists those of the ascending rows that lie in the part, and gives the place of their values.
  static engine::Region name_rows(Message& message, const Part& part, const sparse::Positions& rows,
                                  const NDArray& values) {
    const auto begin = std::ranges::lower_bound(rows, part.begin);
    const auto end = std::ranges::lower_bound(rows, part.end);
    message.head.form = Form::kRows;
    for (auto row = begin; row != end; ++row) message.rows.push_back(*row - part.begin);
    return region_of(values.slice(begin - rows.begin(), end - rows.begin()));
  }

  std::vector<Request> carrying(Verb verb, const NDArray& array,
                                const std::optional<Compression>& compression) {
    const bool has_rows = storage_of(array) == Storage::kRowSparse;
    const sparse::Entries entries =
        has_rows ? sparse::entries_of(array)
                 : sparse::Entries{nullptr, sparse::converted(array, Storage::kDense)};
    std::vector<Request> requests;
    for (Part& part : parts_) {
      Message& message = requests.emplace_back(request_to(part, verb)).message;
      if (has_rows) {
        message.values = name_rows(message, part, *entries.keys, entries.values);
      } else if (compression) {
        message.head.form = static_cast<Form>(compression->bits);
        message.head.threshold = compression->threshold;
        message.values =
            region_of(compressed(*compression, piece_of(entries.values, part), part.residual));
      } else {
        message.values = region_of(piece_of(entries.values, part));
      }
    }
    return requests;
  }

  void send_first(const Key& key, const NDArray& first, int number) {
    std::vector<Request> requests = carrying(Verb::kInit, first, {});
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Shape shape =
          parts_.size() == 1 ? shape_ : shape_.with(0, parts_[i].end - parts_[i].begin);
      requests[i].message.text =
          Json(Json::Object{{"key", std::visit([](const auto& name) { return Json(name); }, key)},
                            {"number", number},
                            {"shape", to_string(shape)},
                            {"dtype", emmex::name_of(dtype_)}})
              .dump();
    }
    client_.submit(std::move(requests), channel_.sequence, 0);
    wait_for(channel_.sequence);
  }

  Client& client_;
  Channel channel_;
  Shape shape_;
  DType dtype_;
  std::mutex mutex_;
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Value> served_value(const Key& key, const NDArray& first, const Serving& serving) {
  return std::make_unique<ServedValue>(key, first, serving);
}

}  // namespace emmex::kvstore
