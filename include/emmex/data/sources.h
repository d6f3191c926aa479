#pragma once

// A path to a text or record file may also be a folder of them, or several joined by `;`.

#include <string>
#include <string_view>
#include <utility>

#include "emmex/attrs.h"
#include "emmex/data/iterator.h"

namespace emmex::data {

/// What all sources that read files share.
struct Batching {
  std::int64_t batch_size = 1;
  /// Fill the last batch from the start of the next pass, which then goes on after those samples.
  /// Otherwise it is filled with zeros.
  bool round_batch = true;
  /// Batches that a thread reads ahead; with 0 they are read when they are asked for.
  std::int64_t prefetch_buffer = 4;
  std::int64_t num_parts = 1;
  std::int64_t part_index = 0;
  std::optional<DType> dtype{};
  std::string data_name = "data";
  std::string label_name = "softmax_label";
};

/// CSV or LibSVM files, with a sample on each line.
struct TextOptions {
  std::string data{};
  Shape data_shape{};
  /// "NULL" is MXNet's word for no file.
  std::string labels = "NULL";
  Shape label_shape{1};
  Batching batching{};
};

/// Without a file of labels, they are zeros.
Iterator csv(const TextOptions& options);
/// Returns CSR batches. Without a file of labels, they are the first number of each line.
Iterator libsvm(const TextOptions& options);

struct MnistOptions {
  std::string image = "./train-images-idx3-ubyte";
  std::string label = "./train-labels-idx1-ubyte";
  /// Shuffles once, so that all passes have the same order.
  bool shuffle = true;
  bool flat = false;
  std::int64_t seed = 0;
  Batching batching{.batch_size = 128};
};

/// Divides the pixels by 256, and leaves out a last batch that isn't full, as MXNet does.
Iterator mnist(const MnistOptions& options);

/// What becomes of samples that don't fill a batch.
enum class LastBatch {
  /// It is filled from the start of the pass.
  kPad,
  kDiscard,
  /// They open the next pass.
  kRollOver,
};

using NamedArrays = std::vector<std::pair<std::string, NDArray>>;

struct ArrayOptions {
  NamedArrays data{};
  NamedArrays labels{};
  std::int64_t batch_size = 1;
  bool shuffle = false;
  std::int64_t seed = 0;
  LastBatch last_batch = LastBatch::kPad;
};

/// Batches along the first axis of arrays in memory.
Iterator arrays(ArrayOptions options);

/// Endless batches of standard normal noise, which emmex::seed decides.
Iterator noise(const Shape& shape, std::string name = "rand");

/// A source by MXNet's name, such as "CSVIter", with its parameters as text.
Iterator make_iterator(std::string_view name, const Attrs& params);
Pack make_pack(std::string name, Attrs params);

}  // namespace emmex::data
