// Values that the worker itself keeps.

#include "distributed/stored_value.h"

#include "array/sparse/entries.h"
#include "distributed/across_gpus.h"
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

}  // namespace emmex::distributed
