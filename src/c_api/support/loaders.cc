// The iterators of 2.0 that draw indices, and that load a data set's items for them.

#include <algorithm>

#include "base/generation.h"
#include "base/numpy_mode.h"
#include "base/thread_pool.h"
#include "c_api/support/datasets.h"
#include "c_api/support/iterators.h"
#include "emmex/random.h"
#include "io/data/batcher.h"
#include "io/data/read_ahead.h"
#include "io/data/sampler.h"

namespace emmex::c_api {
namespace {

using data::Batch;
using ops::param;
using ops::required;

struct Sampling {
  std::int64_t length = 0;
  std::int64_t start = 0;
  std::int64_t batch_size = 0;
  data::LastBatch last_batch = data::LastBatch::kPad;
};

template <bool kShuffles>
data::Iterator make_sampler(const void* options) {
  const Sampling& p = *static_cast<const Sampling*>(options);
  const auto seed =
      kShuffles ? random::uniform({1}, 0, 0x1p52, DType::kFloat64).item<std::int64_t>() : 0;
  const data::Provided provided = {{{"data", {p.batch_size}, DType::kInt64}}};
  return data::sampled({p.length, p.batch_size, kShuffles, seed, p.last_batch}, provided,
                       [=](std::vector<std::int64_t> indices) {
                         for (std::int64_t& index : indices) index += p.start;
                         return Batch{.data = {NDArray::from({p.batch_size}, indices)},
                                      .provided = provided};
                       });
}

std::int64_t sampled_batches(const void* options) {
  const Sampling& p = *static_cast<const Sampling*>(options);
  return p.length / p.batch_size +
         (p.last_batch == data::LastBatch::kPad && p.length % p.batch_size != 0 ? 1 : 0);
}

enum class Memory { kPlain, kPinned };

struct Loading {
  std::int64_t num_workers = 0;
  std::int64_t dataset = 0;
  std::int64_t sampler = 0;
  std::int64_t batchify_fn = 0;
  std::int64_t prefetch_buffer = 4;
  Memory ctx = Memory::kPlain;
  std::int64_t device_id = -1;
};

class Loader final : public data::Source {
 public:
  explicit Loader(const Loading& p)
      : options_(p),
        dataset_(object_at<data::Dataset>(p.dataset, "dataset")),
        sampler_(object_at<IteratorHandle>(p.sampler, "sampler").iterator()),
        batcher_(object_at<Batcher>(p.batchify_fn, "batchify_fn")),
        ahead_([this] { return produce(); }, p.prefetch_buffer) {
    sampler_.reset();
  }

  // Items may differ in shape, so each batch tells its own.
  data::Provided provided() const override { return {}; }
  std::optional<Batch> next() override { return ahead_.next(); }
  void reset() override {
    ahead_.stop();
    sampler_.reset();
  }

 private:
  std::optional<Batch> produce() const {
    const std::optional<Batch> drawn = sampler_.next();
    if (!drawn) return std::nullopt;
    std::vector<std::int64_t> indices = drawn->data[0].to_vector<std::int64_t>();
    indices.resize(indices.size() - drawn->pad);
    std::vector<data::Item> items(indices.size());
    const auto workers = std::clamp<std::int64_t>(options_.num_workers, 1, kMaxThreads);
    parallel_tasks(static_cast<int>(workers), [&](int worker) {
      const GenerationScope generation(follows_mxnet_2_);
      const NumpyShapeScope mode(has_numpy_shapes_);
      for (std::size_t i = worker; i < items.size(); i += workers) items[i] = dataset_[indices[i]];
    });
    Batch batch = {.data = data::batchified(items, batcher_.functions),
                   .indices = {indices.begin(), indices.end()}};
    for (NDArray& array : batch.data) {
      if (options_.ctx == Memory::kPinned)
        array = array.to({DeviceType::kCpuPinned,
                          static_cast<int>(std::max<std::int64_t>(options_.device_id, 0))});
    }
    if (batch.data.size() > 1) batch.labels.assign(batch.data.begin() + 1, batch.data.end());
    batch.data.resize(1);
    return batch;
  }

  Loading options_;
  data::Dataset dataset_;
  data::Iterator sampler_;
  Batcher batcher_;
  bool follows_mxnet_2_ = follows_mxnet_2();
  bool has_numpy_shapes_ = has_numpy_shapes();
  data::ReadAhead ahead_;
};

std::vector<data::SourceKind> make_kinds() {
  const data::Params batches = {
      required(&Sampling::length, "length", "The number of indices.").at_least(0),
      required(&Sampling::batch_size, "batch_size", "The indices in a batch.").at_least(1),
      param(&Sampling::last_batch, "last_batch", "What becomes of those that fill no batch.")
          .one_of({"keep", "discard", "rollover"})};
  const auto sampling = [] { return std::make_shared<Sampling>(); };
  return {
      {"SequentialSampler", "Batches of indices in their order.",
       data::joined({batches, {param(&Sampling::start, "start", "The first index.").at_least(0)}}),
       sampling, make_sampler<false>, sampled_batches},
      {"RandomSampler", "Batches of indices in a new order for each pass.", batches, sampling,
       make_sampler<true>, sampled_batches},
      {"ThreadedDataLoader",
       "Batches of a data set's items, made ahead of their use.",
       {param(&Loading::num_workers, "num_workers", "The most threads of the pool to use.")
            .at_least(0),
        required(&Loading::dataset, "dataset", "The data set's handle."),
        required(&Loading::sampler, "sampler", "The sampler's."),
        required(&Loading::batchify_fn, "batchify_fn", "The batchify function's."),
        param(&Loading::prefetch_buffer, "prefetch_buffer", "The batches to make ahead.")
            .at_least(0),
        param(&Loading::ctx, "ctx", "Where the batches live.").one_of({"cpu", "cpu_pinned"}),
        param(&Loading::device_id, "device_id", "The GPU that pinned memory is for.")
            .at_least(-1)
            .at_most(1 << 16)},
       [] { return std::make_shared<Loading>(); },
       [](const void* p) {
         return data::Iterator(std::make_unique<Loader>(*static_cast<const Loading*>(p)));
       },
       [](const void* p) {
         return object_at<IteratorHandle>(static_cast<const Loading*>(p)->sampler, "sampler")
             .batch_count();
       }}};
}

}  // namespace

const std::vector<data::SourceKind>& loader_kinds() {
  static const auto* const kinds = new std::vector<data::SourceKind>(make_kinds());
  return *kinds;
}

}  // namespace emmex::c_api
