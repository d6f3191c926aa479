// Values that the servers keep. Each lies whole on one server, since an optimizer there may need
// all of it, as LAMB and LARS do for its norm.

#include "array/sparse/entries.h"
#include "array/state.h"
#include "distributed/client.h"
#include "distributed/collectives.h"
#include "distributed/compression.h"
#include "distributed/value.h"

namespace emmex::distributed {
namespace {

class ServedValue final : public Value {
 public:
  ServedValue(const Key& key, const NDArray& first, const Serving& serving)
      : client_(serving.client),
        channel_(serving.channel),
        shape_(first.shape()),
        dtype_(first.dtype()),
        server_(client_.place(first.size_bytes())) {
    if (serving.is_source) send_first(key, first, serving.number);
  }

  void push(const Push& push) override {
    const std::scoped_lock lock(mutex_);
    Request request = carrying(Verb::kPush, sum_of(push.addends).as_type(dtype_), push.compression);
    request.message.head.is_asynchronous = push.is_asynchronous;
    submit(std::move(request), push.priority);
  }

  NDArray pull(int priority) override {
    NDArray value = NDArray::empty(shape_, dtype_);
    Request request = request_for(Verb::kPull);
    request.destination = region_of(value);
    submit(std::move(request), priority);
    return value;
  }

  NDArray pull_rows(const NDArray& wanted, int priority) override {
    const sparse::Positions rows = sparse::grouped(wanted.to_vector<std::int64_t>()).keys;
    for (const std::int64_t row : rows) {
      if (row < 0 || row >= shape_[0]) fail("row {} is out of range for shape {}", row, shape_);
    }
    const NDArray values = NDArray::empty(shape_.with(0, std::ssize(rows)), dtype_);
    Request request = request_for(Verb::kPull);
    request.message.head.form = Form::kRows;
    request.message.rows = rows;
    request.destination = region_of(values);
    submit(std::move(request), priority);
    return sparse::from_entries(Storage::kRowSparse, shape_, rows, values);
  }

 private:
  Request request_for(Verb verb) const {
    return {server_, {{.verb = verb, .subject = channel_.number}}};
  }

  void submit(Request request, int priority) {
    client_.submit({std::move(request)}, channel_.sequence, priority);
  }

  Request carrying(Verb verb, const NDArray& array, const std::optional<Compression>& compression) {
    Request request = request_for(verb);
    Message& message = request.message;
    if (storage_of(array) == Storage::kRowSparse) {
      const sparse::Entries entries = sparse::entries_of(array);
      message.head.form = Form::kRows;
      message.rows = *entries.keys;
      message.values = region_of(entries.values);
      return request;
    }
    const NDArray dense = sparse::converted(array, Storage::kDense);
    if (compression) {
      message.head.form = static_cast<Form>(compression->bits);
      message.head.threshold = compression->threshold;
    }
    message.values = region_of(compression ? compressed(*compression, dense, residual_) : dense);
    return request;
  }

  void send_first(const Key& key, const NDArray& first, int number) {
    Request request = carrying(Verb::kInit, first, {});
    request.message.text = dump_json(
        Json::Object{{"key", std::visit([](const auto& name) { return Json(name); }, key)},
                     {"number", number},
                     {"shape", to_string(shape_)},
                     {"dtype", emmex::name_of(dtype_)}});
    submit(std::move(request), 0);
    wait_for(channel_.sequence);
  }

  Client& client_;
  Channel channel_;
  Shape shape_;
  DType dtype_;
  int server_;
  std::mutex mutex_;
  /// What compression has left out so far.
  NDArray residual_;
};

}  // namespace

std::unique_ptr<Value> served_value(const Key& key, const NDArray& first, const Serving& serving) {
  return std::make_unique<ServedValue>(key, first, serving);
}

}  // namespace emmex::distributed
