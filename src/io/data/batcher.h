#pragma once

// What the sources that read files share: one thread reads samples in order, and the pool turns
// them into the rows of a batch.

#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/function_ref.h"
#include "emmex/data/dataset.h"
#include "emmex/data/sources.h"

namespace emmex::data {

/// A line or a record, and where it stands.
struct Piece {
  std::string bytes;
  std::size_t file = 0;
  /// A line number or an offset.
  std::int64_t place = 0;
};

struct Sample {
  Piece data;
  Piece label;
  std::uint64_t index = 0;
  /// With the pass, it decides the sample's random draws.
  std::int64_t ordinal = 0;
  /// Why it cannot be used; empty if it can.
  std::string fault;
};

class SampleReader {
 public:
  virtual ~SampleReader() = default;

  virtual Provided provided() const = 0;
  /// The same pass has the same order.
  virtual void rewind(std::int64_t pass) = 0;
  /// Returns false at the end.
  virtual bool read(Sample& sample) = 0;
  /// Makes the arrays, with zeros after the last sample, and notes the samples' faults.
  virtual Batch assemble(std::span<Sample> samples, std::int64_t pass) const = 0;
};

enum class OnFault { kThrow, kSkip };

/// An iterator that batches the reader's samples.
Iterator batches_of(std::unique_ptr<SampleReader> reader, const Batching& batching,
                    OnFault on_fault = OnFault::kThrow);

void check(const Batching& batching);
/// A batch of samples of that shape. As in MXNet, labels of one element get no axis for it.
Provided provided_by(const Batching& batching, const Shape& data_shape, const Shape& label_shape,
                     DType data_dtype, DType label_dtype, std::string layout = {});

/// The files that a path means: itself, those of a folder, or several between semicolons.
std::vector<Path> files_at(const std::string& paths);

/// The bytes of one part, of files that stand end to end; MXNet cuts them at the same places.
struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};
ByteRange part_of(std::uint64_t total, const Batching& batching, std::uint64_t alignment);

/// A new array, to be filled row by row before anyone else sees it.
class Rows {
 public:
  /// The rows from `filled_count` on are zeros.
  Rows(const Description& description, std::size_t filled_count);

  std::span<std::byte> operator[](std::size_t row) const {
    return {first_ + row * row_bytes_, row_bytes_};
  }
  std::span<float> floats(std::size_t row) const {
    return {reinterpret_cast<float*>((*this)[row].data()), row_bytes_ / sizeof(float)};
  }
  const NDArray& array() const { return array_; }

 private:
  NDArray array_;
  std::byte* first_;
  std::size_t row_bytes_;
};

/// Joins items field by field, with a function for each field or one for all.
Item batchified(const std::vector<Item>& items, const std::vector<Batchify>& functions);

/// Calls `work(row)` on the pool, `grain` rows to a task. An Error becomes that sample's fault.
void for_each_sample(std::span<Sample> samples, std::size_t grain,
                     FunctionRef<void(std::size_t)> work);

}  // namespace emmex::data
