#include "io/data/sampler.h"

#include "base/error.h"
#include "io/data/draws.h"
#include "io/data/read_ahead.h"

namespace emmex::data {
namespace {

using Indices = std::vector<std::int64_t>;

class Sampler final : public Source {
 public:
  Sampler(const Sampling& sampling, Provided provided, std::function<Batch(const Indices&)> gather)
      : sampling_(sampling),
        provided_(std::move(provided)),
        gather_(std::move(gather)),
        ahead_([this] { return produce(); }, sampling.prefetch_buffer) {
    if (sampling.batch_size < 1) fail("batch_size must be at least 1, not {}", sampling.batch_size);
    start_pass({});
  }

  Provided provided() const override { return provided_; }

  std::optional<Batch> next() override {
    std::optional<Batch> batch = ahead_.next();
    if (batch) given_ += sampling_.batch_size;
    return batch;
  }

  void reset() override {
    ahead_.stop();
    const bool rolls_over = sampling_.last_batch == LastBatch::kRollOver &&
                            given_ + sampling_.batch_size > std::ssize(order_);
    start_pass(rolls_over ? Indices(order_.begin() + given_, order_.end()) : Indices{});
  }

 private:
  void start_pass(const Indices& left_over) {
    order_ = Draws{sampling_.seed, pass_++}.order(sampling_.sample_count, sampling_.shuffle);
    order_.insert(order_.begin(), left_over.begin(), left_over.end());
    position_ = given_ = 0;
  }

  std::optional<Batch> produce() {
    const std::int64_t left = std::ssize(order_) - position_;
    if (left < (sampling_.last_batch == LastBatch::kPad ? 1 : sampling_.batch_size)) return {};
    Indices indices(sampling_.batch_size);
    for (std::int64_t& index : indices) index = order_[position_++ % std::ssize(order_)];
    Batch batch = gather_(indices);
    batch.indices.assign(indices.begin(), indices.end());
    batch.pad = std::max<std::int64_t>(sampling_.batch_size - left, 0);
    return batch;
  }

  Sampling sampling_;
  Provided provided_;
  std::function<Batch(const Indices&)> gather_;
  Indices order_;
  std::int64_t pass_ = 0;
  std::int64_t position_ = 0;
  std::int64_t given_ = 0;
  ReadAhead ahead_;
};

}  // namespace

Iterator sampled(const Sampling& sampling, Provided provided,
                 std::function<Batch(const Indices&)> gather) {
  return Iterator(std::make_unique<Sampler>(sampling, std::move(provided), std::move(gather)));
}

}  // namespace emmex::data
