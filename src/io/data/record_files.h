#pragma once

// Reads the samples of RecordIO files.

#include <vector>

#include "emmex/data/image_records.h"
#include "io/data/batcher.h"
#include "io/formats/recordio.h"

namespace emmex::data {

/// One part of the records of files that stand end to end, in their order or shuffled.
class RecordFiles {
 public:
  RecordFiles(const RecordOptions& options, const Batching& batching);

  void rewind(std::int64_t pass);
  /// A damaged record comes as a sample with a fault.
  bool read(Sample& sample);
  /// "PATH: the record at byte N".
  std::string place_of(const Piece& piece) const;

 private:
  /// Returns the offset of what follows the record; `payload` may be null.
  std::uint64_t read_at(std::uint64_t offset, Sample& sample, std::string* payload);
  std::uint64_t first_record_from(std::uint64_t offset);
  std::size_t file_at(std::uint64_t offset) const;

  std::vector<formats::RecordReader> readers_;
  std::vector<std::uint64_t> starts_{0};
  bool shuffles_;
  std::int64_t seed_;
  ByteRange part_;
  /// None if the part is simply read through.
  std::optional<std::vector<std::uint64_t>> offsets_;
  std::vector<std::int64_t> order_;
  /// In `order_`, or else an offset.
  std::uint64_t position_ = 0;
};

}  // namespace emmex::data
