// The public Iterator, and the sources that prefetch and resize others.

#include "emmex/data/iterator.h"

#include <list>

#include "base/error.h"
#include "io/data/read_ahead.h"

namespace emmex::data {
namespace {

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

void append(Provided& provided, const Provided& more) {
  append(provided.data, more.data);
  append(provided.labels, more.labels);
}

class Prefetched final : public Source {
 public:
  Prefetched(std::vector<Iterator> iterators, std::int64_t depth) : inner_(std::move(iterators)) {
    if (inner_.empty()) fail("prefetch needs at least one iterator");
    for (const Iterator& inner : inner_) ahead_.emplace_back([=] { return inner.next(); }, depth);
  }

  Provided provided() const override {
    Provided all;
    for (const Iterator& inner : inner_) append(all, inner.provided());
    return all;
  }

  std::optional<Batch> next() override {
    std::optional<Batch> joined = ahead_.front().next();
    for (ReadAhead& other : ahead_ | std::views::drop(1)) {
      const std::optional<Batch> batch = other.next();
      if (batch.has_value() != joined.has_value() || (batch && batch->pad != joined->pad)) {
        fail("iterators that are read side by side must have the same number of samples");
      }
      if (!batch) continue;
      append(joined->data, batch->data);
      append(joined->labels, batch->labels);
      append(joined->provided, batch->provided);
      append(joined->skipped, batch->skipped);
    }
    return joined;
  }

  void reset() override {
    for (ReadAhead& ahead : ahead_) ahead.stop();
    for (const Iterator& inner : inner_) inner.reset();
  }

 private:
  std::vector<Iterator> inner_;
  std::list<ReadAhead> ahead_;
};

class Resized final : public Source {
 public:
  Resized(Iterator inner, std::int64_t batch_count, bool resets_inner)
      : inner_(std::move(inner)), batch_count_(batch_count), resets_inner_(resets_inner) {
    if (batch_count < 0) fail("a pass cannot have {} batches", batch_count);
  }

  Provided provided() const override { return inner_.provided(); }

  std::optional<Batch> next() override {
    if (given_ == batch_count_) return std::nullopt;
    ++given_;
    if (std::optional<Batch> batch = inner_.next()) return batch;
    inner_.reset();
    if (std::optional<Batch> batch = inner_.next()) return batch;
    fail("an iterator without batches cannot be resized to {}", batch_count_);
  }

  void reset() override {
    given_ = 0;
    if (resets_inner_) inner_.reset();
  }

 private:
  Iterator inner_;
  std::int64_t batch_count_;
  bool resets_inner_;
  std::int64_t given_ = 0;
};

}  // namespace

struct Iterator::State {
  std::unique_ptr<Source> source;
  Provided provided;
  bool is_started = false;
};

Iterator::Iterator(std::unique_ptr<Source> source) : state_(std::make_shared<State>()) {
  if (!source) fail("an iterator needs a source");
  state_->provided = source->provided();
  state_->source = std::move(source);
}

const Provided& Iterator::provided() const { return state_->provided; }

std::optional<Batch> Iterator::next() const {
  state_->is_started = true;
  std::optional<Batch> batch = state_->source->next();
  if (batch && batch->provided.data.empty()) batch->provided = state_->provided;
  return batch;
}

void Iterator::reset() const {
  state_->source->reset();
  state_->is_started = false;
}

Iterator::Cursor Iterator::begin() const {
  if (state_->is_started) reset();
  return Cursor(*this);
}

Iterator prefetch(std::vector<Iterator> iterators, std::int64_t depth) {
  return Iterator(std::make_unique<Prefetched>(std::move(iterators), depth));
}

Iterator resize(Iterator inner, std::int64_t batch_count, bool resets_inner) {
  return Iterator(std::make_unique<Resized>(std::move(inner), batch_count, resets_inner));
}

}  // namespace emmex::data
