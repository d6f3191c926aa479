// Values that the worker itself keeps.

#include "distributed/stored_value.h"

#include "array/sparse/entries.h"
#include "array/state.h"
#include "distributed/across_gpus.h"
#include "distributed/client.h"
#include "distributed/collectives.h"
#include "distributed/compression.h"
#include "emmex/function.h"
#include "emmex/ops/sparse.h"

namespace emmex::distributed {
namespace {

class LocalValue : public StoredValue {
 public:
  LocalValue(Key key, const NDArray& first)
      : key_(std::move(key)),
        stored_(sparse::zeros(storage_of(first), first.shape(), first.dtype())) {
    first.copy_to(stored_);
  }

  // The updater may call back in, so it runs without the lock.
  void push(const Push& push) final {
    std::unique_lock lock(mutex_);
    const NDArray sum = total_of(push);
    if (std::exchange(is_new_, false) && push.stays_on_gpu && is_on_gpu(sum))
      stored_ = stored_.to(sum.context());
    const NDArray stored = stored_;
    lock.unlock();
    apply(push.updater, key_, sum, stored);
  }

  NDArray pull(int /*priority*/) final {
    const std::scoped_lock lock(mutex_);
    return stored_;
  }

  NDArray pull_rows(const NDArray& rows, int priority) final {
    return op::sparse_retain(pull(priority), rows);
  }

 protected:
  const NDArray& stored() const { return stored_; }

  NDArray& residual(std::size_t addend) {
    residuals_.resize(std::max(residuals_.size(), addend + 1));
    return residuals_[addend];
  }

 private:
  virtual NDArray total_of(const Push& push) {
    std::vector<NDArray> addends = push.addends;
    for (std::size_t i = 0; push.compression && i < addends.size(); ++i) {
      const NDArray packed = compressed(*push.compression, addends[i], residual(i));
      addends[i] = expanded(*push.compression, packed, stored_.shape());
    }
    return sum_of(addends);
  }

  Key key_;
  NDArray stored_;
  // It moves only before the first update, which puts an optimizer's state beside it.
  bool is_new_ = true;
  std::mutex mutex_;
  std::vector<NDArray> residuals_;
};

class SharedValue final : public LocalValue {
 public:
  SharedValue(const Key& key, const NDArray& first, Collectives& collectives, Channel channel)
      : LocalValue(key, first), collectives_(collectives), channel_(std::move(channel)) {}

 private:
  NDArray total_of(const Push& push) override {
    NDArray own =
        sparse::converted(sum_of(push.addends), Storage::kDense).as_type(stored().dtype());
    if (push.may_overwrite && !push.compression && !push.updater &&
        storage_of(stored()) == Storage::kDense) {
      collectives_.sum_in_place(channel_, own, stored(), push.priority);
      return own;
    }
    if (!push.compression) return collectives_.sum(channel_, own, push.priority);
    const NDArray packed = compressed(*push.compression, own, residual(0));
    return expanded(*push.compression, collectives_.gather(channel_, packed, push.priority),
                    own.shape());
  }

  Collectives& collectives_;
  Channel channel_;
};

// Values that the servers keep. Each lies whole on one server, since an optimizer there may need
// all of it, as LAMB and LARS do for its norm.

class ServedValue final : public StoredValue {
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
    Request request =
        carrying(MessageType::kPush, sum_of(push.addends).as_type(dtype_), push.compression);
    request.message.header.is_asynchronous = push.is_asynchronous;
    submit(std::move(request), push.priority);
  }

  NDArray pull(int priority) override {
    NDArray value = NDArray::empty(shape_, dtype_);
    Request request = request_for(MessageType::kPull);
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
    Request request = request_for(MessageType::kPull);
    request.message.header.form = Form::kRows;
    request.message.rows = rows;
    request.destination = region_of(values);
    submit(std::move(request), priority);
    return sparse::from_entries(Storage::kRowSparse, shape_, rows, values);
  }

 private:
  Request request_for(MessageType type) const {
    return {server_, {{.type = type, .subject = channel_.number}}};
  }

  void submit(Request request, int priority) {
    client_.submit({std::move(request)}, channel_.sequence, priority);
  }

  Request carrying(MessageType type, const NDArray& array,
                   const std::optional<Compression>& compression) {
    Request request = request_for(type);
    Message& message = request.message;
    if (storage_of(array) == Storage::kRowSparse) {
      const sparse::Entries entries = sparse::entries_of(array);
      message.header.form = Form::kRows;
      message.rows = *entries.keys;
      message.values = region_of(entries.values);
      return request;
    }
    const NDArray dense = sparse::converted(array, Storage::kDense);
    if (compression) {
      message.header.form = static_cast<Form>(compression->bits);
      message.header.threshold = compression->threshold;
    }
    message.values = region_of(compression ? compressed(*compression, dense, residual_) : dense);
    return request;
  }

  void send_first(const Key& key, const NDArray& first, int number) {
    Request request = carrying(MessageType::kInit, first, {});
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

std::unique_ptr<StoredValue> local_value(const Key& key, const NDArray& first) {
  return std::make_unique<LocalValue>(key, first);
}

std::unique_ptr<StoredValue> shared_value(const Key& key, const NDArray& first,
                                          Collectives& collectives, const Channel& channel) {
  const NDArray agreed = collectives.broadcast(channel, sparse::converted(first, Storage::kDense));
  return std::make_unique<SharedValue>(key, sparse::converted(agreed, storage_of(first)),
                                       collectives, channel);
}

NDArray sum_of(const std::vector<NDArray>& addends) {
  return addends.size() == 1 ? addends[0] : invoke("add_n", addends)[0];
}

void apply(const KVStore::Updater& updater, const Key& key, const NDArray& sum,
           const NDArray& stored) {
  updater ? updater(key, sum.to(stored.context()), stored) : sum.copy_to(stored);
}

std::unique_ptr<StoredValue> served_value(const Key& key, const NDArray& first,
                                          const Serving& serving) {
  return std::make_unique<ServedValue>(key, first, serving);
}

}  // namespace emmex::distributed
