// Data sets, batchify functions and the data loader.

#include "emmex/data/dataset.h"

#include <algorithm>
#include <cstring>

#include "array/state.h"
#include "base/element.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "io/data/batcher.h"
#include "io/data/decode.h"
#include "io/data/sampler.h"
#include "io/formats/recordio.h"

namespace emmex::data {
namespace {

using Indices = std::vector<std::int64_t>;

Dataset over_records(const Path& records, const Path& index,
                     std::function<Item(std::string_view)> item_of) {
  const auto offsets =
      std::make_shared<const std::vector<std::uint64_t>>(formats::load_record_offsets(index));
  return {std::ssize(*offsets), [=, file = formats::RecordReader(records)](std::int64_t i) {
            return file.parse_at((*offsets)[i], item_of);
          }};
}

// Copies an array into the corner of a larger one of the same rank.
void place(const NDArray& array, const Shape& larger, std::span<std::byte> target) {
  const Shape& shape = array.shape();
  if (shape == larger) return array.read_bytes(target);
  const Bytes bytes = bytes_of(array);
  const std::size_t line_bytes = shape.back() * size_of(array.dtype());
  for (std::size_t line = 0; line * line_bytes < bytes.size(); ++line) {
    std::size_t offset = 0;
    std::size_t stride = larger.back() * size_of(array.dtype());
    for (std::size_t axis = shape.rank() - 1, rest = line; axis-- > 0;) {
      offset += rest % shape[axis] * stride;
      rest /= shape[axis];
      stride *= larger[axis];
    }
    std::memcpy(&target[offset], &bytes[line * line_bytes], line_bytes);
  }
}

NDArray stacked(const std::vector<NDArray>& arrays, std::optional<double> padding,
                std::int64_t round_to) {
  if (arrays.empty()) fail("a batch needs at least one item");
  const DType dtype = arrays[0].dtype();
  Shape shape = arrays[0].shape();
  for (const NDArray& array : arrays) {
    if (array.dtype() != dtype ||
        (padding ? array.shape().rank() != shape.rank() : array.shape() != shape)) {
      fail("{} {} and {} {} cannot be in one batch", dtype, arrays[0].shape(), array.dtype(),
           array.shape());
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = std::max(shape[axis], rounded_up(array.shape()[axis], round_to));
    }
  }
  const Rows rows({"", shape.with_inserted(0, std::ssize(arrays)), dtype}, arrays.size());
  for (std::size_t row = 0; row < arrays.size(); ++row) {
    for (std::size_t at = 0; padding && at < rows[row].size(); at += size_of(dtype)) {
      store_real(dtype, *padding, &rows[row][at]);
    }
    place(arrays[row], shape, rows[row]);
  }
  return rows.array();
}

Batch batch_of(const std::vector<Item>& items, const LoaderOptions& options) {
  const std::int64_t field_count = std::ssize(items[0]);
  if (options.label_count < 0 || options.label_count >= field_count) {
    fail("label_count is {}, but an item has {} fields", options.label_count, field_count);
  }
  Batch batch;
  for (std::int64_t field = 0; const NDArray& array : batchified(items, options.batchify)) {
    const bool is_label = field++ >= field_count - options.label_count;
    std::vector<NDArray>& arrays = is_label ? batch.labels : batch.data;
    (is_label ? batch.provided.labels : batch.provided.data)
        .push_back({text("{}{}", is_label ? "label" : "data", arrays.size()), array.shape(),
                    array.dtype()});
    arrays.push_back(array);
  }
  return batch;
}

}  // namespace

Item batchified(const std::vector<Item>& items, const std::vector<Batchify>& functions) {
  if (items.empty()) fail("a batch needs at least one item");
  const std::size_t count = items[0].size();
  if (functions.size() != 1 && functions.size() != count)
    fail("there are {} batchify functions for {} fields", functions.size(), count);
  Item batch;
  for (std::size_t field = 0; field < count; ++field) {
    Item column;
    for (const Item& item : items) {
      if (item.size() != count) fail("items have {} and {} fields", count, item.size());
      column.push_back(item[field]);
    }
    batch.push_back(functions[field % functions.size()](column));
  }
  return batch;
}

Item Dataset::operator[](std::int64_t index) const {
  if (index >= 0 && index < size_) return get_(index);
  fail(ErrorKind::kIndex, "index {} is out of range for {} items", index, size_);
}

Dataset Dataset::select(Indices indices) const {
  const auto shared = std::make_shared<const Indices>(std::move(indices));
  return {std::ssize(*shared), [shared, all = *this](std::int64_t i) { return all[(*shared)[i]]; }};
}

Dataset Dataset::transform(std::function<Item(Item)> change) const {
  return {size_, [change, inner = *this](std::int64_t i) { return change(inner[i]); }};
}

Dataset array_dataset(NDArray array) {
  if (array.shape().rank() == 0) fail("a scalar has no axis of samples");
  return {array.shape()[0], [array](std::int64_t i) {
            return Item{array.slice(i, i + 1).view(array.shape().without(0))};
          }};
}

Dataset group(std::vector<Dataset> datasets) {
  if (datasets.empty()) fail("a group needs at least one data set");
  const std::int64_t size = datasets[0].size();
  for (const Dataset& dataset : datasets) {
    if (dataset.size() != size)
      fail("data sets of {} and {} items form no group", size, dataset.size());
  }
  return {size, [datasets](std::int64_t i) {
            Item fields;
            for (const Dataset& dataset : datasets) {
              std::ranges::move(dataset[i], std::back_inserter(fields));
            }
            return fields;
          }};
}

Dataset record_dataset(const Path& records, const Path& index) {
  return over_records(records, index, [](std::string_view payload) {
    return Item{NDArray::from_bytes({std::ssize(payload)}, DType::kUint8, bytes_of(payload))};
  });
}

Dataset image_record_dataset(const Path& records, const Path& index, std::int64_t channels) {
  return over_records(records, index, [channels](std::string_view payload) {
    const formats::ImageRecord record = formats::parse_image_record(payload);
    const std::int64_t count = std::ssize(record.labels);
    return Item{array_of(decode_image(bytes_of(record.image), channels, Orientation::kAsIterators)),
                NDArray::from(count == 1 ? Shape{} : Shape{count}, record.labels)};
  });
}

Dataset image_file_dataset(std::vector<Path> files, std::int64_t channels) {
  const auto shared = std::make_shared<const std::vector<Path>>(std::move(files));
  return {std::ssize(*shared), [=](std::int64_t i) {
            return Item{array_of(load_image((*shared)[i], channels, Orientation::kAsIterators))};
          }};
}

Batchify stack() {
  return [](const std::vector<NDArray>& arrays) { return stacked(arrays, std::nullopt, 1); };
}

Batchify pad(double value, std::int64_t round_to) {
  if (round_to < 1) fail("round_to must be at least 1, not {}", round_to);
  return [=](const std::vector<NDArray>& arrays) { return stacked(arrays, value, round_to); };
}

Iterator loader(Dataset dataset, LoaderOptions options) {
  check({.batch_size = options.batch_size});
  return sampled({dataset.size(), options.batch_size, options.shuffle, options.seed,
                  options.last_batch, options.prefetch_buffer},
                 batch_of(std::vector(options.batch_size, dataset[0]), options).provided,
                 [=](const Indices& indices) {
                   std::vector<Item> items(indices.size());
                   parallel_tasks(static_cast<int>(items.size()),
                                  [&](int i) { items[i] = dataset[indices[i]]; });
                   return batch_of(items, options);
                 });
}

}  // namespace emmex::data
