#pragma once

// MXNet's `.rec` files, their `.idx` files, and the header of a record that holds an image.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/stream.h"

namespace emmex::formats {

class RecordWriter {
 public:
  explicit RecordWriter(Path path, Visibility visibility = Visibility::kEarly)
      : file_(std::move(path), visibility) {}

  /// The offset of the next record.
  std::uint64_t tell() const { return file_.size_bytes(); }
  void write(std::string_view payload);
  /// Commits the file. Until then, an earlier file at the path stays intact.
  void close() { file_.close(); }

 private:
  OutputFile file_;
};

/// A copy reads the same open file, from a position of its own.
class RecordReader {
 public:
  explicit RecordReader(Path path) : file_(std::make_shared<InputFile>(std::move(path))) {}

  const InputFile& file() const { return *file_; }
  std::uint64_t tell() const { return offset_; }
  void seek(std::uint64_t offset_bytes) { offset_ = offset_bytes; }
  /// Moves to the first record that starts at or after an offset, or else to the end.
  void seek_record_from(std::uint64_t offset_bytes);

  /// Returns false at the end of the file. After an error the position is as it was.
  bool read(std::string& payload) { return advance(&payload); }
  /// The same, without reading the payload.
  bool skip() { return advance(nullptr); }
  /// What `parse` makes of the payload at an offset; its errors gain the place. Any thread may
  /// call.
  template <class Parse>
  auto parse_at(std::uint64_t offset_bytes, const Parse& parse) const {
    RecordReader reader = *this;
    reader.seek(offset_bytes);
    std::string payload;
    const bool is_there = reader.read(payload);
    try {
      if (!is_there) fail("the file ends where the index has a record");
      return parse(payload);
    } catch (const Error& error) {
      rethrow_at(place_of(offset_bytes), error);
    }
  }
  /// "PATH: the record at byte N".
  std::string place_of(std::uint64_t offset_bytes) const {
    return text("{}: the record at byte {}", file_->path().string(), offset_bytes);
  }
  /// After an error: the last frame of that record whose header was valid, or else its start.
  std::uint64_t last_frame_offset() const { return last_frame_offset_; }

 private:
  bool advance(std::string* payload);

  std::shared_ptr<const InputFile> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t last_frame_offset_ = 0;
};

/// The offsets in an `.idx` file, in its order.
std::vector<std::uint64_t> load_record_offsets(const Path& path);

struct ImageRecord {
  std::uint64_t id = 0;
  std::vector<float> labels{};
  /// The image file, inside the payload.
  std::string_view image{};
};

ImageRecord parse_image_record(std::string_view payload);
std::string payload_of(const ImageRecord& record);

}  // namespace emmex::formats
