#pragma once

// Samples by index, and a loader that makes batches of them: the data objects of MXNet 2.0.

#include <filesystem>
#include <functional>
#include <vector>

#include "emmex/data/sources.h"

namespace emmex::data {

/// The fields of one sample, such as an image and its label.
using Item = std::vector<NDArray>;

class Dataset {
 public:
  /// `get` may be called from several threads at once.
  Dataset(std::int64_t size, std::function<Item(std::int64_t)> get)
      : size_(size), get_(std::move(get)) {}

  std::int64_t size() const { return size_; }
  Item operator[](std::int64_t index) const;

  /// The items at these indices.
  Dataset select(std::vector<std::int64_t> indices) const;
  /// Changes each item when it is asked for.
  Dataset transform(std::function<Item(Item)> change) const;

 private:
  std::int64_t size_;
  std::function<Item(std::int64_t)> get_;
};

/// The slices of an array's first axis.
Dataset array_dataset(NDArray array);
/// The fields of data sets of one size, side by side.
Dataset group(std::vector<Dataset> datasets);
/// Each record's bytes, as uint8.
Dataset record_dataset(const std::filesystem::path& records, const std::filesystem::path& index);
/// Each record's image, as uint8 with the channels last, and its labels.
Dataset image_record_dataset(const std::filesystem::path& records,
                             const std::filesystem::path& index, std::int64_t channels = 3);
/// Each file's image, as uint8 with the channels last.
Dataset image_file_dataset(std::vector<std::filesystem::path> files, std::int64_t channels = 3);

/// Makes one field of a batch from that field of its items.
using Batchify = std::function<NDArray(const std::vector<NDArray>&)>;

/// Stacks arrays of one shape.
Batchify stack();
/// Pads each axis to its largest size, rounded up to a multiple of `round_to`, and stacks.
Batchify pad(double value = 0, std::int64_t round_to = 1);

struct LoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  std::int64_t seed = 0;
  LastBatch last_batch = LastBatch::kPad;
  /// One for each field, or one for all.
  std::vector<Batchify> batchify{stack()};
  /// How many fields at the end are labels.
  std::int64_t label_count = 0;
  std::int64_t prefetch_buffer = 2;
};

/// Gets items on the thread pool, ahead of their use. It provides the shapes of a batch of the
/// first item; each batch tells its own.
Iterator loader(Dataset dataset, LoaderOptions options);

}  // namespace emmex::data
