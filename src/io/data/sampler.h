#pragma once

// Batches of samples that can be read by index.

#include <functional>
#include <span>

#include "emmex/data/sources.h"

namespace emmex::data {

struct Sampling {
  std::int64_t sample_count;
  std::int64_t batch_size;
  bool shuffle;
  std::int64_t seed;
  LastBatch last_batch;
  std::int64_t prefetch_buffer = 0;
};

/// Batches of samples that can be had by index. `gather` makes the arrays for some indices.
Iterator sampled(const Sampling& sampling, Provided provided,
                 std::function<Batch(const std::vector<std::int64_t>&)> gather);

}  // namespace emmex::data
