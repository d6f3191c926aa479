// Batches from arrays in memory, and of random noise.

#include "base/error.h"
#include "emmex/function.h"
#include "emmex/random.h"
#include "io/data/sampler.h"

namespace emmex::data {
namespace {

class Noise final : public Source {
 public:
  explicit Noise(Description description) : description_(std::move(description)) {}

  Provided provided() const override { return {{description_}}; }
  std::optional<Batch> next() override { return Batch{{random::normal(description_.shape)}}; }
  void reset() override {}

 private:
  Description description_;
};

std::vector<Description> described(const NamedArrays& named, std::int64_t sample_count,
                                   std::int64_t batch_size) {
  std::vector<Description> descriptions;
  for (const auto& [name, array] : named) {
    if (array.shape().rank() == 0 || array.shape()[0] != sample_count) {
      fail("'{}' is {}, but the first array has {} samples", name, array.shape(), sample_count);
    }
    descriptions.push_back({name, array.shape().with(0, batch_size), array.dtype()});
  }
  return descriptions;
}

std::vector<NDArray> rows_of(const NamedArrays& named, const NDArray& indices) {
  std::vector<NDArray> rows;
  for (const auto& [name, array] : named) {
    rows.push_back(invoke("take", {array, indices.to(array.context())})[0]);
  }
  return rows;
}

}  // namespace

Iterator arrays(ArrayOptions options) {
  if (options.data.empty() || options.data[0].second.shape().rank() == 0) {
    fail("the data must be at least one array with an axis of samples");
  }
  const std::int64_t count = options.data[0].second.shape()[0];
  return sampled({count, options.batch_size, options.shuffle, options.seed, options.last_batch},
                 {described(options.data, count, options.batch_size),
                  described(options.labels, count, options.batch_size)},
                 [options](const std::vector<std::int64_t>& indices) {
                   const NDArray rows = NDArray::from({std::ssize(indices)}, indices);
                   return Batch{rows_of(options.data, rows), rows_of(options.labels, rows)};
                 });
}

Iterator noise(const Shape& shape, std::string name) {
  return Iterator(std::make_unique<Noise>(Description{std::move(name), shape}));
}

}  // namespace emmex::data
